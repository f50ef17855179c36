/* What the files of Ruby's user-space half share. */
#pragma once
#include "bpf/runtimes/ruby_types.h"
#include "runtime/ruby/reader.h"

/* Completes the reader's layout. 0, -EAGAIN, or what attach_refuse() returns. */
int ruby_find_landmarks(struct ruby_reader *reader, struct attach_request *request,
			const char *version);

/* The line of a frame's position in @body, or 0. */
uint32_t ruby_line_at(struct target_memory *memory, const struct ruby_offsets *at,
		      const struct ruby_body *body, uint32_t position);
uint32_t ruby_first_line(const struct ruby_offsets *at, const struct ruby_body *body);

void *ruby_new_state(void);
void ruby_free_state(void *state);
bool ruby_describe(const struct attachment *attachment, struct target_memory *memory,
		   struct frame frame, struct buffer *out);
