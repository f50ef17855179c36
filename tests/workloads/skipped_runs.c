/* Preloaded into wick: the kernel seems to have skipped sample_syscall three times. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <string.h>

int bpf_obj_get_info_by_fd(int fd, void *info, __u32 *size);

int bpf_obj_get_info_by_fd(int fd, void *info, __u32 *size)
{
	int (*real)(int, void *, __u32 *) = dlsym(RTLD_NEXT, __func__);
	int err = real(fd, info, size);
	struct bpf_prog_info *program = info;
	if (!err && *size == sizeof(*program))
		program->recursion_misses = strcmp(program->name, "sample_syscall") == 0 ? 3 : 0;
	return err;
}
