/* Exports what a Ruby does, with the version VERSION, and has noise where its objects would be. */
#include <stdint.h>

#include "burn.h"

#ifndef VERSION
#define VERSION "9.9.0"
#endif
#ifndef SUFFIX
#define SUFFIX ""
#endif

const char ruby_version[] = VERSION;
const char ruby_description[] = "ruby " VERSION SUFFIX " (2030-01-01)";
__thread void *ruby_current_ec;
uintptr_t rb_cUnboundMethod;
uintptr_t noise[4096] = { 1 };

void ruby_init(void);
void rb_vm_exec(double seconds);

void ruby_init(void)
{
	uint64_t state = 1;
	for (int i = 0; i < 4096; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		/* Counts, the flags of arrays and strings, and pointers that lead round in circles.
		 */
		uintptr_t kinds[] = { 1000, 7, 5, state, (uintptr_t)&noise[state >> 52] };
		noise[i] = kinds[(state >> 33) % 8 < 4 ? (state >> 33) % 8 : 4];
	}
	rb_cUnboundMethod = (uintptr_t)noise;
}

OWN_FRAME void rb_vm_exec(double seconds)
{
	burn(seconds);
}

int main(int argc, char **argv)
{
	ruby_init();
	rb_vm_exec(seconds_argument(argc, argv, 1));
	return 0;
}
