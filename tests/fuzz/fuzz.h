/* Each *_fuzzer.c is one libFuzzer program. */
#pragma once
#include <stdint.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "binary/indexer/protocol.h"

#define FUZZ(data, size)                                              \
	int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); \
	int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)

static inline void require(int condition)
{
	if (!condition)
		abort();
}

/* Does an indexer's task in this process, and checks that what it writes can be read. */
void fuzz_task(struct indexer_request request, const void *input, size_t size);
/* The same for the lines of a range of code. */
void fuzz_lines(const void *input, size_t size, uint64_t code_base, uint32_t start, uint32_t end);
/* Asks all that the agent would of an index. False if it is refused outright. */
int fuzz_index(const void *bytes, size_t size);
