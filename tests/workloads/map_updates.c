/* map_updates SECONDS: updates a BPF map of its own, which holds BPF programs off. Prints its CPU
 * time. */
#include <bpf/bpf.h>

#include "burn.h"

int main(int argc, char **argv)
{
	static char value[1 << 20];
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), sizeof(value), 1, NULL),
	    key = 0;
	while (thread_cpu_seconds() < seconds_argument(argc, argv, 1))
		if (bpf_map_update_elem(map, &key, value, BPF_ANY))
			return 1;
	print_cpu_seconds(RUSAGE_SELF);
	return 0;
}
