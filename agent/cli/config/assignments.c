#include "cli/config/assignments.h"

#include <strings.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/log.h"

void assignments_add(struct assignments *list, enum source source, const char *flag,
		     const char *text, const char *origin)
{
	vec_push(list, { source, must_strdup(flag), text ? must_strdup(text) : NULL,
			 must_strdup(origin) });
}

void assignments_append(struct assignments *list, const struct assignments *more)
{
	VEC_EACH(item, more)
		assignments_add(list, item->source, item->flag, item->text, item->origin);
}

void assignments_drop(struct assignments *list)
{
	VEC_EACH(item, list) {
		free(item->flag);
		free(item->text);
		free(item->origin);
	}
	vec_free(list);
}

/* 1, 0 or -EINVAL */
static int parse_truth(const char *text)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off",
					     "on",    "n",    "y",  "0",   "1" };
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (strcasecmp(text, words[i]) == 0)
			return (int)(i % 2);
	return -EINVAL;
}

int assignments_add_spelled(struct assignments *list, enum source source, const struct key *key,
			    const char *text, const char *origin)
{
	int truth = parse_truth(text);
	if (key->shape == KEY_SWITCH && truth < 0)
		return log_failure(truth, "%s: \"%.64s\" is no answer; give true or false", origin,
				   text);
	if (key->shape == KEY_SWITCH)
		text = truth ? "" : NULL;
	else if (truth >= 0 && strstr(key->flag->value, truth ? "|on|" : "|off"))
		text = truth ? "on" : "off"; /* Tools that rewrite YAML turn these into booleans. */
	assignments_add(list, source, key->flag->name, text, origin);
	return 0;
}

static bool sets(const struct assignment *item, const char *flag)
{
	return strcmp(item->flag, flag) == 0;
}

static const struct assignment *winner_up_to(const struct assignments *list, const char *flag,
					     enum source last)
{
	const struct assignment *winner = NULL;
	VEC_EACH(item, list)
		if (item->source <= last && sets(item, flag) &&
		    (!winner || item->source >= winner->source))
			winner = item;
	return winner;
}

const struct assignment *assignments_winner(const struct assignments *list, const char *flag)
{
	return winner_up_to(list, flag, FROM_COMMAND_LINE);
}

static struct buffer winning_texts(const struct assignments *list, const char *flag)
{
	struct buffer texts = { 0 };
	buffer_append_text(&texts, "");
	const struct assignment *winner = assignments_winner(list, flag);
	VEC_EACH(item, list)
		if (winner && item->source == winner->source && item->text && sets(item, flag))
			buffer_format(&texts, "%s\n", item->text);
	return texts;
}

bool assignments_agree(const struct assignments *a, const struct assignments *b, const char *flag)
{
	CLEANUP(buffer_drop) struct buffer first = winning_texts(a, flag);
	CLEANUP(buffer_drop) struct buffer second = winning_texts(b, flag);
	return strcmp(first.data, second.data) == 0;
}

static bool name_is_set_later(const struct assignments *list, const struct assignment *item,
			      enum source last)
{
	size_t len = strcspn(item->text, "=") + 1;
	VEC_EACH(other, list)
		if (other->source > item->source && other->source <= last && other->text &&
		    sets(other, item->flag) && strncmp(other->text, item->text, len) == 0)
			return true;
	return false;
}

static int apply_key(const struct assignments *list, enum source last, const struct key *key)
{
	const struct assignment *winner = winner_up_to(list, key->flag->name, last);
	VEC_EACH(item, list) {
		if (!winner || item->source > last || !item->text || !sets(item, winner->flag))
			continue;
		if (key->shape == KEY_MAP ? name_is_set_later(list, item, last)
					  : item->source != winner->source)
			continue;
		struct flag placed = *key->flag;
		placed.origin = item->origin;
		int err = placed.set(&placed, placed.value ? item->text : NULL, key->field);
		if (err)
			return err;
	}
	return 0;
}

int assignments_apply(const struct assignments *list, enum source last, const struct keys *keys)
{
	VEC_EACH(key, keys) {
		int err = apply_key(list, last, key);
		if (err)
			return err;
	}
	return 0;
}
