#include "runtime/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/macros.h"
#include "bpf/records.h"

#define SMALLEST_PAGE 4096

static const struct piece_record *next_piece(struct cursor *pieces)
{
	const struct piece_record *piece = (const void *)cursor_take(pieces, sizeof(*piece));
	return piece && cursor_take(pieces, roundup(piece->size, 8)) ? piece : NULL;
}

bool memory_read(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
	struct cursor pieces = memory->pieces;
	for (const struct piece_record *piece; (piece = next_piece(&pieces));) {
		uint64_t within = address - piece->address;
		if (within <= piece->size && size <= piece->size - within) {
			memcpy(out, (const char *)(piece + 1) + within, size);
			return true;
		}
	}
	struct iovec local = { out, size }, remote = { (void *)address, size };
	errno = memory->pid ? EFAULT : ESRCH;
	if (memory->pid && process_vm_readv(memory->pid, &local, 1, &remote, 1, 0) == (ssize_t)size)
		return true;
	memory->err = -errno;
	memset(out, 0, size);
	return false;
}

uint64_t memory_u64(struct target_memory *memory, uint64_t address)
{
	uint64_t value;
	memory_read(memory, address, &value, sizeof(value));
	return value;
}

uint32_t memory_u32(struct target_memory *memory, uint64_t address)
{
	uint32_t value;
	memory_read(memory, address, &value, sizeof(value));
	return value;
}

char *memory_string(struct target_memory *memory, uint64_t address, char *out, size_t size)
{
	/* The page after the string's may not be there. */
	for (size_t at = 0, len; at < size; at += len) {
		len = MIN(size - at, SMALLEST_PAGE - (address + at) % SMALLEST_PAGE);
		if (!memory_read(memory, address + at, out + at, len) || memchr(out + at, 0, len))
			break;
	}
	out[size - 1] = '\0';
	return out;
}

struct cursor memory_piece(const struct target_memory *memory, unsigned tag)
{
	struct cursor pieces = memory->pieces;
	for (const struct piece_record *piece; (piece = next_piece(&pieces));)
		if (piece->tag == tag)
			return cursor_over(piece + 1, piece->size);
	return cursor_over(NULL, 0);
}
