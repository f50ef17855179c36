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
	  "Add a label to every profile. Repeatable.\n"
	  "node is the host's name; an empty value removes a label.",
	  add_label, AT(labels) },
	{ "send-label", 0, "NAME",
	  "Send comm, thread, pid or cpu to backends too. Repeatable.\n"
	  "Each value makes a series.",
	  send_label, AT(labels) },
	{ 0 },
};

const struct flag delivery_flags[] = {
	{ "history", 0, NULL, "Keep profiles under --data-dir even with a backend.", flag_set_true,
	  AT(keep_history) },
	{ "history-size", 0, "SIZE", "Disk space for those profiles (256MiB).", flag_set_size,
	  AT(history_bytes), 16 * KIB, 1024 * GIB },
	{ "history-age", 0, "DURATION", "How long they are kept (30d).", flag_set_duration,
	  AT(history_age_ns), SECOND, HOUR * 24 * 3650 },
	{ "spool-size", 0, "SIZE",
	  "Disk space for each backend's failed pushes (256MiB).\nWith 0 they wait in memory.",
	  flag_set_size, AT(spool_bytes), 0, 16 * GIB },
	{ "spool-age", 0, "DURATION", "How long they are kept (1h; for Parca 24h).",
	  flag_set_duration, AT(spool_age_ns), SECOND, HOUR * 24 * 30 },
	{ "queue-size", 0, "SIZE", "Memory for each queue of profiles (8MiB).", flag_set_size,
	  AT(queue_bytes), 16 * KIB, 4 * GIB },
	{ "push-spread", 0, "DURATION", "Delay pushes by a random part of this (the interval).",
	  flag_set_duration, AT(spread_ns), 0, HOUR },
	{ "push-concurrency", 0, "N", "The most pushes under way to one backend (16).",
	  flag_set_count, AT(max_pushes), 1, 256 },
	{ "push-timeout", 0, "DURATION", "How long one push may take (10s).", flag_set_duration,
	  AT(push_timeout_ns), 100 * MILLISECOND, 10 * MINUTE },
	{ "shutdown-timeout", 0, "DURATION", "How long to keep pushing after a signal (5s).",
	  flag_set_duration, AT(shutdown_timeout_ns), 0, 10 * MINUTE },
	{ 0 },
};
