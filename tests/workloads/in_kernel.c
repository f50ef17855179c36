/* in_kernel SECONDS: spends its time inside a system call. */
#include <fcntl.h>
#include <unistd.h>

#include "burn.h"

static OWN_FRAME int read_noise(int fd)
{
	static char noise[1 << 16];
	return read(fd, noise, sizeof(noise)) < 0;
}

int main(int argc, char **argv)
{
	int fd = open("/dev/urandom", O_RDONLY), failed = 0;
	while (!failed && thread_cpu_seconds() < seconds_argument(argc, argv, 1))
		failed = read_noise(fd);
	return failed;
}
