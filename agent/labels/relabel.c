/* Applies rules. Each step returns whether the target stays. */
#include <endian.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <md5.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/log.h"
#include "base/text.h"
#include "labels/relabel_rule.h"

#define MAX_LABELS 4096

static bool replace(const struct relabel_rule *rule, const char *value, struct label_list *labels)
{
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	CLEANUP(buffer_drop) struct buffer result = { 0 };
	enum pattern_verdict verdict =
		pattern_expand(rule->pattern, value, rule->replacement, &result);
	if (verdict == PATTERN_YES)
		verdict = pattern_expand(rule->pattern, value, rule->target, &name);
	if (verdict == PATTERN_YES && name.len)
		label_list_set(labels, name.data, result.data);
	return verdict != PATTERN_UNDECIDED;
}

static void set_hash(const struct relabel_rule *rule, const char *value, struct label_list *labels)
{
	uint64_t digest[2];
	MD5_CTX md5;
	MD5Init(&md5);
	MD5Update(&md5, (const uint8_t *)value, strlen(value));
	MD5Final((uint8_t *)digest, &md5);
	char number[24];
	(void)snprintf(number, sizeof(number), "%" PRIu64, be64toh(digest[1]) % rule->modulus);
	label_list_set(labels, rule->target, number);
}

/* On a host without the locale C.UTF-8, only ASCII letters change. */
static void set_in_case(const char *name, const char *value, wint_t (*convert)(wint_t),
			struct label_list *labels)
{
	CLEANUP(buffer_drop) struct buffer valid = { 0 };
	CLEANUP(buffer_drop) struct buffer result = { 0 };
	text_append_valid(&valid, value, strlen(value));
	buffer_append_text(&result, "");
	locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);
	for (size_t at = 0; at < valid.len;) {
		wchar_t character;
		char bytes[MB_LEN_MAX];
		ssize_t len =
			mbrtowc(&character, valid.data + at, valid.len - at, &(mbstate_t){ 0 });
		ssize_t new_len = len > 0 ? (ssize_t)wcrtomb(bytes, convert(character), NULL) : -1;
		if (new_len > 0)
			buffer_append(&result, bytes, new_len);
		else
			buffer_append(&result, valid.data + at, 1);
		at += new_len > 0 ? len : 1;
	}
	uselocale(before);
	if (unicode)
		freelocale(unicode);
	label_list_set(labels, name, result.data);
}

static bool map_names(const struct relabel_rule *rule, struct label_list *labels)
{
	CLEANUP(label_list_drop) struct label_list copies = { 0 };
	VEC_EACH(pair, labels) {
		CLEANUP(buffer_drop) struct buffer name = { 0 };
		if (pattern_expand(rule->pattern, pair->name, rule->replacement, &name) ==
		    PATTERN_UNDECIDED)
			return false;
		if (name.len)
			label_list_set(&copies, name.data, pair->value);
	}
	label_list_merge(labels, &copies);
	return true;
}

static bool remove_names(const struct relabel_rule *rule, enum pattern_verdict unwanted,
			 struct label_list *labels)
{
	for (size_t i = labels->len; i--;) {
		enum pattern_verdict verdict = pattern_match(rule->pattern, labels->items[i].name);
		if (verdict == PATTERN_UNDECIDED)
			return false;
		if (verdict == unwanted)
			label_list_set(labels, labels->items[i].name, "");
	}
	return true;
}

static bool act(const struct relabel_rule *rule, const char *value, struct label_list *labels)
{
	switch (rule->action) {
	case RELABEL_REPLACE:
		return replace(rule, value, labels);
	case RELABEL_KEEP:
		return pattern_match(rule->pattern, value) == PATTERN_YES;
	case RELABEL_DROP:
		return pattern_match(rule->pattern, value) == PATTERN_NO;
	case RELABEL_KEEP_EQUAL:
		return strcmp(label_list_get(labels, rule->target), value) == 0;
	case RELABEL_DROP_EQUAL:
		return strcmp(label_list_get(labels, rule->target), value) != 0;
	case RELABEL_LABEL_MAP:
		return map_names(rule, labels);
	case RELABEL_LABEL_DROP:
		return remove_names(rule, PATTERN_YES, labels);
	case RELABEL_LABEL_KEEP:
		return remove_names(rule, PATTERN_NO, labels);
	case RELABEL_HASHMOD:
		set_hash(rule, value, labels);
		break;
	case RELABEL_LOWERCASE:
		set_in_case(rule->target, value, towlower, labels);
		break;
	case RELABEL_UPPERCASE:
		set_in_case(rule->target, value, towupper, labels);
		break;
	}
	return true;
}

static bool apply_rule(const struct relabel_rule *rule, struct label_list *labels)
{
	CLEANUP(buffer_drop) struct buffer value = { 0 };
	buffer_append_text(&value, "");
	for (size_t i = 0; i < rule->sources.len && value.len <= PATTERN_MAX_TEXT; i++) {
		buffer_append_text(&value, i ? rule->separator : "");
		buffer_append_text(&value, label_list_get(labels, rule->sources.items[i]));
	}
	if (value.len <= PATTERN_MAX_TEXT && labels->len <= MAX_LABELS)
		return act(rule, value.data, labels);
	log_warning("a target has over %d labels, or a rule reads over 512 KiB of them, so it is "
		    "left out; make the rules copy less",
		    MAX_LABELS);
	return false;
}

bool relabel_apply(const struct relabel_rules *rules, struct label_list *labels)
{
	if (!rules)
		return true;
	VEC_EACH(rule, rules)
		if (!apply_rule(rule, labels))
			return false;
	return true;
}

bool relabel_bars(const struct relabel_rules *rules, struct label_list *labels)
{
	if (!rules)
		return false;
	VEC_EACH(rule, rules)
		if (rule->action != RELABEL_KEEP && rule->action != RELABEL_KEEP_EQUAL &&
		    !apply_rule(rule, labels))
			return true;
	return false;
}
