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

#define MAX_VARINT_SIZE 10

/* Returns the end of what it wrote. */
static inline uint8_t *protobuf_put_varint(uint8_t *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = number | 0x80;
	*at++ = number;
	return at;
}

/* The start of field @number, which @len bytes follow. */
static inline uint8_t *protobuf_put_prefix(uint8_t *at, unsigned number, size_t len)
{
	at = protobuf_put_varint(at, number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	return protobuf_put_varint(at, len);
}

/* Appends @message as field @number of the message that @out holds. */
static inline void protobuf_append_field(struct buffer *out, unsigned number,
					 const ProtobufCMessage *message)
{
	size_t len = protobuf_c_message_get_packed_size(message);
	uint8_t *start = (uint8_t *)buffer_reserve(out, 2 * MAX_VARINT_SIZE + len);
	uint8_t *at = protobuf_put_prefix(start, number, len);
	at += protobuf_c_message_pack(message, at);
	buffer_truncate(out, out->len + (at - start));
}

/* The value of a `bytes` field, borrowed from @buffer. */
static inline ProtobufCBinaryData protobuf_bytes(const struct buffer *buffer)
{
	return (ProtobufCBinaryData){ buffer->len, (uint8_t *)buffer->data };
}
