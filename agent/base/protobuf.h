#pragma once
#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

/*
 * Appends a packed message. Messages that follow each other read as one, with repeated fields
 * joined, so a large one can be written a piece at a time.
 */
static inline void protobuf_append(struct buffer *out, const ProtobufCMessage *message)
{
	size_t len = protobuf_c_message_get_packed_size(message);
	protobuf_c_message_pack(message, (uint8_t *)buffer_reserve(out, len));
	buffer_truncate(out, out->len + len);
}

/* Appends @message as field @number of the message that @out holds. */
static inline void protobuf_append_field(struct buffer *out, unsigned number,
					 const ProtobufCMessage *message)
{
	const uint64_t prefix[] = { number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
				    protobuf_c_message_get_packed_size(message) };
	uint8_t *start = (uint8_t *)buffer_reserve(out, 20 + prefix[1]), *at = start;
	for (size_t i = 0; i < ARRAY_LEN(prefix); i++) {
		uint64_t rest = prefix[i];
		for (; rest >= 0x80; rest >>= 7)
			*at++ = rest | 0x80;
		*at++ = rest;
	}
	at += protobuf_c_message_pack(message, at);
	buffer_truncate(out, out->len + (at - start));
}

/* The value of a `bytes` field, borrowed from @buffer. */
static inline ProtobufCBinaryData protobuf_bytes(const struct buffer *buffer)
{
	return (ProtobufCBinaryData){ buffer->len, (uint8_t *)buffer->data };
}
