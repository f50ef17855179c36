/* run_bpf NAME SECONDS: loads a BPF program of that name, attached to nothing, and keeps running
 * it. */
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define NR_STEPS 500

static int load(const char *name)
{
	struct bpf_insn code[NR_STEPS + 2] = { { BPF_ALU64 | BPF_MOV | BPF_K } };
	for (int i = 1; i <= NR_STEPS; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[NR_STEPS + 1].code = BPF_JMP | BPF_EXIT;
	union bpf_attr request;
	memset(&request, 0, sizeof(request));
	request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	request.insn_cnt = NR_STEPS + 2;
	request.insns = (uintptr_t)code;
	request.license = (uintptr_t)"GPL";
	snprintf(request.prog_name, sizeof(request.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

int main(int argc, char **argv)
{
	int program = argc == 3 ? load(argv[1]) : -1;
	if (program < 0) {
		perror("cannot load");
		return 1;
	}
	prctl(PR_SET_NAME, argv[1]);
	puts("loaded");
	fflush(stdout);
	char packet[64] = { 0 };
	while (thread_cpu_seconds() < seconds_argument(argc, argv, 2)) {
		union bpf_attr request;
		memset(&request, 0, sizeof(request));
		request.test.prog_fd = program;
		request.test.data_in = (uintptr_t)packet;
		request.test.data_size_in = sizeof(packet);
		request.test.repeat = 10000;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request)))
			return 1;
	}
	return 0;
}
