#include "cli/export_flags.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define AT(member) offsetof(struct export_options, member)

static int add_label(const struct flag *flag, const char *text, void *field)
{
	struct label_rules *rules = field;
	const char *value = strchr(text, '=');
	if (!value)
		return flag_refuse(flag, "\"%s\" has no =; write it like region=eu-west", text);
	CLEANUP(memory_drop) char *name = must_format("%.*s", (int)(value++ - text), text);
	size_t len = strlen(value);
	if (!label_name_is_valid(name))
		return flag_refuse(
			flag,
			"\"%s\" cannot name a label; use up to %d letters, digits and _, "
			"and start with neither a digit nor __",
			name, MAX_LABEL_NAME);
	if (len > MAX_LABEL_VALUE || text_valid_prefix(value, len) != len)
		return flag_refuse(flag, "the value of %s must be UTF-8, of at most %d bytes", name,
				   MAX_LABEL_VALUE);
	if (label_rules_find(rules, name))
		return flag_refuse(flag, "%s is given twice; keep one", name);
	if (rules->fixed.len == MAX_FIXED_LABELS)
		return flag_refuse(flag, "there are too many; give at most %d", MAX_FIXED_LABELS);
	label_rules_fix(rules, name, value);
	return 0;
}

static int send_label(const struct flag *flag, const char *text, void *field)
{
	struct label_rules *rules = field;
	int choice = flag_choose(flag, text, per_process_labels);
	if (choice >= 0)
		vec_push(&rules->per_process, per_process_labels[choice]);
	return MIN(choice, 0);
}

const struct flag label_flags[] = {
	{ "label", 0, "KEY=VALUE",
	  "add a label to every profile; repeatable\n"
	  "(node is the host's name; an empty value removes a label)",
	  add_label, AT(labels) },
	{ "send-label", 0, "NAME",
	  "send comm, thread, pid or cpu to backends too; repeatable\n"
	  "(each value makes a series)",
	  send_label, AT(labels) },
	{ 0 },
};

const struct flag delivery_flags[] = {
	{ "history", 0, NULL, "keep profiles under --data-dir even with a backend", flag_set_true,
	  AT(keep_history) },
	{ "history-size", 0, "SIZE", "disk space for those profiles (default 256MiB)",
	  flag_set_size, AT(history_bytes), 16 * KIB, 1024 * GIB },
	{ "spool-size", 0, "SIZE",
	  "disk space for each backend's failed pushes\n(default 256MiB; 0 keeps them in memory)",
	  flag_set_size, AT(spool_bytes), 0, 16 * GIB },
	{ "spool-age", 0, "DURATION", "how long they are kept (default 1h; Parca 24h)",
	  flag_set_duration, AT(spool_age_ns), SECOND, HOUR * 24 * 30 },
	{ "queue-size", 0, "SIZE", "memory for each queue of profiles (default 8MiB)",
	  flag_set_size, AT(queue_bytes), 16 * KIB, 4 * GIB },
	{ "push-spread", 0, "DURATION",
	  "delay pushes by a random part of this\n(default: the interval)", flag_set_duration,
	  AT(spread_ns), 0, HOUR },
	{ "push-timeout", 0, "DURATION", "how long one push may take (default 10s)",
	  flag_set_duration, AT(push_timeout_ns), 100 * MILLISECOND, 10 * MINUTE },
	{ "shutdown-timeout", 0, "DURATION", "how long to keep pushing after a signal (default 5s)",
	  flag_set_duration, AT(shutdown_timeout_ns), 0, 10 * MINUTE },
	{ 0 },
};
