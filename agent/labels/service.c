#include "labels/service.h"

#include <string.h>

#include "base/text.h"

#define MAX_REGIONS_TRIED 4

/* The kernel keeps 15 bytes of the name that a program was invoked by; its file may have the rest.
 */
static const char *invoked_name(const struct process *process)
{
	if (strlen(process->invoked_as) < THREAD_NAME_SIZE - 1)
		return process->invoked_as;
	size_t len;
	struct region *const *regions = address_space_regions(&process->space, &len);
	for (size_t i = 0; i < MIN(len, MAX_REGIONS_TRIED); i++) {
		const char *file_name = text_base_name(regions[i]->file->path);
		if (text_starts_with(file_name, process->invoked_as))
			return file_name;
	}
	return process->invoked_as;
}

static const char *first_with_text(const char *preferred, const char *fallback)
{
	return *preferred ? preferred : fallback;
}

uint32_t labels_for_sample(struct profile *profile, const struct process *process,
			   const struct count_key *key, uint64_t time_ns)
{
	char thread_name[THREAD_NAME_SIZE + 1] = { 0 }, pid[16];
	memcpy(thread_name, key->thread_name, THREAD_NAME_SIZE);
	(void)snprintf(pid, sizeof(pid), "%u", key->process.pid);
	const char *thread = first_with_text(thread_name, "[unnamed]");
	bool is_kernel = key->user_stack == STACK_ID_KERNEL_THREAD;
	const char *comm =
		is_kernel ? thread : first_with_text(process_name_at(process, time_ns), thread);
	const char *service =
		is_kernel ? KERNEL_SERVICE : first_with_text(invoked_name(process), comm);

	const char *const pairs[][2] = {
		{ LABEL_SERVICE, service },
		{ LABEL_COMM, comm },
		{ LABEL_THREAD, thread },
		{ LABEL_PID, pid },
	};
	struct label labels[ARRAY_LEN(pairs)];
	for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
		labels[i].key = profile_add_string(profile, pairs[i][0]);
		labels[i].value = profile_add_string(profile, pairs[i][1]);
	}
	return profile_add_label_set(profile, labels, ARRAY_LEN(labels));
}
