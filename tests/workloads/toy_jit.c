/*
 * Runs code that has no file: at the address that it prints a function, which calls one 64 bytes
 * on. With "private" it has a /tmp of its own, and with "memfd" its code is in shared memory.
 */
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

/* Both keep a frame pointer, and the second counts down from a million. */
#ifdef __aarch64__
static const uint32_t outer[] = { 0xa9bf7bfd, 0x910003fd, 0x9400000e, 0xa8c17bfd, 0xd65f03c0 };
static const uint32_t inner[] = { 0xa9bf7bfd, 0x910003fd, 0x52a00200, 0x71000400,
				  0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#else
static const char outer[] = "\x55\x48\x89\xe5\xe8\x37\x00\x00\x00\x5d\xc3";
static const char inner[] = "\x55\x48\x89\xe5\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\x5d\xc3";
#endif

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "private") &&
	    (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	     mount("tmpfs", "/tmp", "tmpfs", 0, NULL)))
		return 1;
	int fd = strcmp(mode, "memfd") ? -1 : memfd_create("jit", 0);
	if (fd >= 0 && ftruncate(fd, 4096))
		return 1;
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	if (code == MAP_FAILED)
		return 1;
	memcpy(code, outer, sizeof(outer));
	memcpy(code + 64, inner, sizeof(inner));
	__builtin___clear_cache(code, code + 128);
	printf("%p\n", (void *)code);
	(void)fflush(stdout);
	for (;;)
		((void (*)(void))code)();
}
