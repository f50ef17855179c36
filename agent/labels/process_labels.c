#include "labels/process_labels.h"

#include <string.h>

#include "base/text.h"
#include "profile/profile.h"

#define MAX_REGIONS_TRIED 4

/*
 * The kernel keeps 15 bytes of the name that a program was invoked by, and its file may have the
 * rest. One run as /proc/self/exe or through a descriptor has no name of its own.
 */
static const char *invoked_name(const struct process *process)
{
	const char *name = process->invoked_as;
	bool is_nameless = strcmp(name, "exe") == 0 || (*name && !name[strspn(name, "0123456789")]);
	if (!is_nameless && strlen(name) < THREAD_NAME_SIZE - 1)
		return name;
	size_t len;
	struct region *const *regions = address_space_regions(&process->space, &len);
	for (size_t i = 0; i < MIN(len, MAX_REGIONS_TRIED); i++) {
		const char *file_name = text_base_name(regions[i]->file->path);
		if (regions[i]->file->source == SOURCE_FILE &&
		    (is_nameless || text_starts_with(file_name, name)))
			return file_name;
	}
	return name;
}

static const char *first_with_text(const char *preferred, const char *fallback)
{
	return *preferred ? preferred : fallback;
}

static void set_number(struct label_list *labels, const char *name, unsigned number)
{
	char text[16];
	(void)snprintf(text, sizeof(text), "%u", number);
	label_list_set(labels, name, text);
}

void process_labels_set(struct label_list *labels, const struct process *process,
			const struct count_key *key)
{
	const char *thread = first_with_text(key->thread_name, "[unnamed]");
	const char *comm = first_with_text(key->process_name, thread);
	bool is_kernel = key->user_stack == STACK_ID_KERNEL_THREAD;
	if (is_kernel)
		label_list_set(labels, LABEL_SERVICE, KERNEL_SERVICE);
	else if (!*label_list_get(labels, LABEL_SERVICE))
		label_list_set(labels, LABEL_SERVICE, first_with_text(invoked_name(process), comm));
	label_list_set(labels, LABEL_COMM, comm);
	label_list_set(labels, LABEL_THREAD, thread);
	set_number(labels, LABEL_PID, key->process.pid);
	if (key->cpu)
		set_number(labels, LABEL_CPU, key->cpu - 1);
}
