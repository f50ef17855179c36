/* Makes its argument the root of its mount namespace, says so, and waits to be killed. */
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 2 || chdir(argv[1]) || syscall(SYS_pivot_root, ".", ".") ||
	    umount2(".", MNT_DETACH)) {
		perror("pivot");
		return 1;
	}
	puts("inside");
	fflush(stdout);
	return pause();
}
