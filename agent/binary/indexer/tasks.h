/* What the indexer child can do. Each task returns NULL, or why it failed. */
#pragma once
#include "binary/index/writer.h"
#include "binary/indexer/protocol.h"

const char *task_index_elf(const struct indexer_request *request, struct index_writer *writer);
const char *task_index_kernel(const struct indexer_request *request, struct index_writer *writer);
const char *task_demangle(const struct indexer_request *request, struct index_writer *writer);
const char *task_read_lines(const struct indexer_request *request, struct index_writer *writer);
const char *task_find_allocator(const struct indexer_request *request, struct index_writer *writer);

/* Does the task that @request names, and writes the index to @output. */
const char *task_run(const struct indexer_request *request, int output);
