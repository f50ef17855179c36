/* stackid HZ PID...: samples those threads with a BPF program that only calls bpf_get_stackid.
 * After SIGINT it prints the depth of each user stack that the kernel kept. */
#include <bpf/bpf.h>
#include <err.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NR_STACKS 1024

static int load_program(int stacks)
{
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = stacks },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = BPF_F_USER_STACK },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stackid },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0 },
		{ BPF_JMP | BPF_EXIT },
	};
	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "stackid", "GPL", code,
			     sizeof(code) / sizeof(*code), NULL);
}

static void sample(int program, long hertz, long pid)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = 1000000000 / hertz };
	int event = (int)syscall(SYS_perf_event_open, &clock, pid, -1, -1, 0);
	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		err(1, "cannot sample %ld", pid);
}

static void print_depths(int stacks)
{
	for (__u32 id = 0; id < NR_STACKS; id++) {
		__u64 frames[PERF_MAX_STACK_DEPTH];
		if (bpf_map_lookup_elem(stacks, &id, frames))
			continue;
		int depth = 0;
		while (depth < PERF_MAX_STACK_DEPTH && frames[depth])
			depth++;
		printf("%d\n", depth);
	}
}

int main(int argc, char **argv)
{
	long hertz = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	if (hertz <= 0)
		errx(2, "usage: stackid HZ PID...");
	sigset_t interrupt;
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	sigprocmask(SIG_BLOCK, &interrupt, NULL);

	int stacks = bpf_map_create(BPF_MAP_TYPE_STACK_TRACE, "stacks", sizeof(__u32),
				    PERF_MAX_STACK_DEPTH * sizeof(__u64), NR_STACKS, NULL);
	int program = stacks < 0 ? stacks : load_program(stacks);
	if (program < 0)
		err(1, "cannot load the program");
	for (int i = 2; i < argc; i++)
		sample(program, hertz, strtol(argv[i], NULL, 10));
	sigwaitinfo(&interrupt, NULL);
	print_depths(stacks);
	return 0;
}
