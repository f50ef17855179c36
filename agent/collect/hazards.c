#include "collect/hazards.h"

#include <bpf/btf.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define VERSION(major, minor, patch) ((major) * 1000000UL + (minor) * 1000UL + (patch))

static unsigned long parse_version(const char *text)
{
	unsigned long version = 0;
	for (int part = 0; part < 3; part++) {
		char *end = (char *)text;
		version = 1000 * version + (text ? MIN(strtoul(text, &end, 10), 999) : 0);
		text = end && *end == '.' ? end + 1 : NULL;
	}
	return version;
}

/* Debian and Ubuntu keep a zero in the release, and state the stable version elsewhere. */
static unsigned long upstream_version(const struct kernel_identity *kernel)
{
	unsigned long version = parse_version(kernel->release);
	const char *debian = strstr(kernel->version, " Debian ");
	const char *last_word = strrchr(kernel->signature, ' ');
	const char *text = debian ? debian + strlen(" Debian ") : last_word;
	bool has_epoch = text && text[0] && text[1] == ':';
	unsigned long stated = parse_version(has_epoch ? text + 2 : text);
	return stated / 1000 == version / 1000 ? MAX(version, stated) : version;
}

static void types_drop(struct btf **types)
{
	btf__free(*types);
}

/* The name of a member's type, which may be empty; NULL if there is no such member. */
static const char *member_type(const struct btf *types, const char *structure, const char *name)
{
	int id = types ? btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT) : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(types, id) : NULL;
	for (int i = 0; type && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		if (strcmp(btf__name_by_offset(types, member->name_off), name) == 0)
			return btf__name_by_offset(types,
						   btf__type_by_id(types, member->type)->name_off);
	}
	return NULL;
}

/* The last mention wins, and what follows a lone -- is for init. */
static bool turns_hardening_off(const char *command_line)
{
	CLEANUP(memory_drop) char *words = must_strdup(command_line);
	bool is_off = false;
	for (char *rest = words, *word; (word = strsep(&rest, " \n")) && strcmp(word, "--") != 0;) {
		if (!text_starts_with(word, "hardened_usercopy="))
			continue;
		const char *value = strchr(word, '=') + 1;
		is_off = (*value && strchr("0nN", *value)) || strncasecmp(value, "of", 2) == 0;
	}
	return is_off;
}

/* Fixed by "mm: Fix copy_from_user_nofault()", which leaves no mark in the kernel's types. */
static bool locks_in_user_copy(const struct kernel_identity *kernel)
{
	unsigned long version = upstream_version(kernel);
	if (version < VERSION(5, 19, 0) || version >= VERSION(6, 3, 10) ||
	    (version >= VERSION(6, 1, 36) && version < VERSION(6, 2, 0)) ||
	    turns_hardening_off(kernel->command_line))
		return false;
	CLEANUP(types_drop) struct btf *types = kernel->load_types();
	return !types || btf__find_by_name_kind(types, "__check_object_size", BTF_KIND_FUNC) > 0;
}

/* Fixed by "bpf: Use raw_spinlock_t in ringbuf". */
static bool ring_lock_sleeps(const struct kernel_identity *kernel)
{
	if (!strstr(kernel->version, "PREEMPT_RT") || upstream_version(kernel) >= VERSION(6, 12, 0))
		return false;
	CLEANUP(types_drop) struct btf *types = kernel->load_types();
	const char *lock = member_type(types, "bpf_ringbuf", "spinlock");
	return !lock || strcmp(lock, "raw_spinlock_t") != 0;
}

/* Fixed by "bpf: Avoid hashtab deadlock with map_locked". */
static bool map_lock_can_nest(const struct kernel_identity *kernel)
{
	if (upstream_version(kernel) >= VERSION(5, 11, 0))
		return false;
	CLEANUP(types_drop) struct btf *types = kernel->load_types();
	return !member_type(types, "bpf_htab", "map_locked");
}

static const struct {
	bool (*is_in)(const struct kernel_identity *kernel);
	const char *danger, *remedy;
} hazards[] = {
	[HAZARD_USER_COPY] = { locks_in_user_copy,
			       "reading a stack could deadlock the kernel in its hardened usercopy check",
			       "upgrade to 6.1.36, 6.3.10, 6.4 or later, or boot with hardened_usercopy=off" },
	[HAZARD_SLEEPING_RING] = { ring_lock_sleeps,
				   "a sample could deadlock this real-time kernel, whose BPF rings have a lock that sleeps",
				   "upgrade to 6.12, or to the latest release of 6.1 or 6.6" },
	[HAZARD_MAP_LOCK_IN_NMI] = { map_lock_can_nest,
				     "a hardware event beside offcpu, wall, lock or syscall could deadlock the kernel",
				     "take them in separate runs, or upgrade to 5.11 or later" },
};

bool hazard_is_in(enum hazard hazard, const struct kernel_identity *kernel)
{
	return hazards[hazard].is_in(kernel);
}

int hazard_check(enum hazard hazard, bool is_allowed)
{
	struct utsname system = { 0 };
	uname(&system);
	CLEANUP(buffer_drop) struct buffer signature = { 0 };
	CLEANUP(buffer_drop) struct buffer command_line = { 0 };
	file_read("/proc/version_signature", KIB, &signature);
	file_read("/proc/cmdline", 64 * KIB, &command_line);
	struct kernel_identity kernel = { system.release, system.version, signature.data ?: "",
					  command_line.data ?: "", btf__load_vmlinux_btf };
	if (!hazard_is_in(hazard, &kernel))
		return 0;
	if (is_allowed) {
		log_warning("on Linux %s %s; going on, as --allow-risky-kernel asks",
			    system.release, hazards[hazard].danger);
		return 0;
	}
	return log_failure(
		-EDEADLK,
		"on Linux %s %s; %s. If its vendor has fixed that, give --allow-risky-kernel",
		system.release, hazards[hazard].danger, hazards[hazard].remedy);
}
