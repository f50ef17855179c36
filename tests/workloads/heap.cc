// Uses each form of operator new, and has one throw through the allocator again and again.
#include <cstdint>
#include <new>

#include "burn.h"

constexpr size_t mib = 1 << 20;

struct Plain {
	char bytes[mib];
};

struct alignas(4096) Aligned {
	char bytes[mib];
};

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 4;

#define SITE(name, type, expression)      \
	extern "C" OWN_FRAME type *name() \
	{                                 \
		auto *block = expression; \
		kept = block;             \
		return block;             \
	}

SITE(by_new, Plain, new Plain)
SITE(by_array_new, char, new char[mib])
SITE(by_nothrow_new, Plain, new(std::nothrow) Plain)
SITE(by_aligned_new, Aligned, new Aligned)
SITE(by_throwing_new, char, new char[too_much])

int main()
{
	int nr_caught = 0;
	for (int i = 0; i < 10; i++) {
		try {
			by_throwing_new();
		} catch (const std::bad_alloc &) {
			nr_caught++;
		}
		by_new(), by_array_new(), by_nothrow_new(), by_aligned_new();
		delete by_new();
		delete[] by_array_new();
		delete by_nothrow_new();
		delete by_aligned_new();
	}
	printf("%d\n", nr_caught);
}
