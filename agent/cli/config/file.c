#include "cli/config/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* Keys that start so are left alone, as a place for anchors. */
#define OWN_KEY_PREFIX "x-"

struct reading {
	const struct document *document;
	const struct keys *keys;
	struct assignments *out;
};

static bool is_file_key(const struct key *key)
{
	return strcmp(key->flag->name, CONFIG_FLAG) != 0;
}

/* As in Prometheus, a relative path starts at the file's folder. */
static void complete_path(const char *file, const struct flag *flag, char **text)
{
	const char *kind = flag->value;
	bool is_path = kind && (text_starts_with(kind, "FILE") || text_starts_with(kind, "DIR"));
	if (!is_path || !**text || **text == '/' || (strstr(kind, "|off") && !strcmp(*text, "off")))
		return;
	CLEANUP(memory_drop) char *relative = *text;
	*text = must_format("%.*s%s", (int)(text_base_name(file) - file), file, relative);
}

static int add_text(const struct reading *reading, const struct key *key, unsigned line, char *text)
{
	/* A block scalar ends in a newline that nobody means. */
	if (text_ends_with(text, "\n"))
		text[strlen(text) - 1] = '\0';
	const char *file = reading->document->path;
	CLEANUP(memory_drop) char *origin = must_format("%s:%u: %s", file, line, key->path);
	int err = assignments_add_spelled(reading->out, FROM_FILE, key, text, origin);
	if (!err)
		complete_path(file, key->flag, &reading->out->items[reading->out->len - 1].text);
	return err;
}

static int add_value(const struct reading *reading, const struct key *key, unsigned line,
		     const struct node *value)
{
	if (document_expect(reading->document, key->path, value, NODE_TEXT))
		return -EINVAL;
	CLEANUP(memory_drop) char *text = must_strdup(value->text);
	return add_text(reading, key, line, text);
}

static int add_pair(const struct reading *reading, const struct key *key, const struct entry *pair)
{
	bool is_blank = pair->value->kind == NODE_NULL;
	if (!is_blank && document_expect(reading->document, key->path, pair->value, NODE_TEXT))
		return -EINVAL;
	if (strchr(pair->key->text, '='))
		return document_refuse(reading->document, pair->key->line,
				       "%s: a name holds =; write lines like `name: value`",
				       key->path);
	CLEANUP(memory_drop)
	char *text = must_format("%s=%s", pair->key->text, is_blank ? "" : pair->value->text);
	return add_text(reading, key, pair->key->line, text);
}

static int read_value(const struct reading *reading, const struct key *key,
		      const struct entry *entry)
{
	const struct node *value = entry->value;
	if (value->kind == NODE_NULL)
		return 0;
	if (key->shape != KEY_MAP && (key->shape != KEY_LIST || value->kind == NODE_TEXT))
		return add_value(reading, key, entry->key->line, value);
	if (document_expect(reading->document, key->path, value,
			    key->shape == KEY_MAP ? NODE_MAP : NODE_LIST))
		return -EINVAL;
	if (value->entries.len > MAX_VALUES_OF_A_KEY)
		return document_refuse(reading->document, entry->key->line,
				       "%s: there are over %d values; give fewer", key->path,
				       MAX_VALUES_OF_A_KEY);
	VEC_EACH(item, &value->entries)
		if (item->key ? add_pair(reading, key, item)
			      : add_value(reading, key, item->value->line, item->value))
			return -EINVAL;
	return 0;
}

static const char *last_word(const char *path)
{
	const char *dot = strchr(path, '.');
	return dot ? dot + 1 : path;
}

/* The key that was meant may also be one at another depth, put there by wrong indentation. */
static const char *find_nearest(const struct reading *reading, const char *section,
				const char *word)
{
	const char *nearest = NULL, *elsewhere = strcmp(word, RULES_KEY) ? NULL : RULES_KEY;
	if (!section)
		options_consider(word, RULES_KEY, &nearest);
	VEC_EACH(key, reading->keys) {
		bool is_inside = section && key->section && strcmp(section, key->section) == 0;
		if (is_inside || (!section && is_file_key(key)))
			options_consider(word, is_inside ? last_word(key->path) : key->path,
					 &nearest);
		if (!section && key->section)
			options_consider(word, key->section, &nearest);
		if (!elsewhere && is_file_key(key) && strcmp(word, last_word(key->path)) == 0)
			elsewhere = key->path;
	}
	return elsewhere ? elsewhere : nearest;
}

static int refuse_key(const struct reading *reading, const char *section, const struct node *name,
		      const char *path)
{
	const char *nearest = find_nearest(reading, section, name->text);
	const char *dot = nearest ? strchr(nearest, '.') : NULL;
	char remedy[160] = "the keys are the flags of `wick agent --help`, with _ for -";
	if (dot)
		(void)snprintf(remedy, sizeof(remedy), "did you mean %s, indented under %.*s?",
			       dot + 1, (int)(dot - nearest), nearest);
	else if (nearest && strcmp(nearest, name->text) == 0)
		(void)snprintf(remedy, sizeof(remedy), "did you mean %s, not indented?", nearest);
	else if (nearest)
		(void)snprintf(remedy, sizeof(remedy), "did you mean %s?", nearest);
	return document_refuse(reading->document, name->line, "%.100s: this key is not known; %s",
			       path, remedy);
}

static int read_entry(const struct reading *reading, const char *section, const struct entry *entry)
{
	const char *word = entry->key->text;
	CLEANUP(memory_drop)
	char *path = section ? must_format("%s.%s", section, word) : must_strdup(word);
	VEC_EACH(key, reading->keys)
		if (strcmp(key->path, path) == 0 && is_file_key(key) && !strchr(word, '.'))
			return read_value(reading, key, entry);
	return refuse_key(reading, section, entry->key, path);
}

/* A section's own flag takes the URL, which may also stand alone in place of the map. */
static int read_section(const struct reading *reading, const struct key *own,
			const struct entry *entry)
{
	if (entry->value->kind == NODE_NULL || entry->value->kind == NODE_TEXT)
		return read_value(reading, own, entry);
	if (document_expect(reading->document, own->section, entry->value, NODE_MAP))
		return -EINVAL;
	VEC_EACH(inner, &entry->value->entries)
		if (read_entry(reading, own->section, inner))
			return -EINVAL;
	return 0;
}

int config_file_interpret(const struct document *document, const struct keys *keys,
			  struct assignments *out, struct relabel_rules **rules)
{
	if (!document->root)
		return 0;
	int err = document_expect(document, "the file", document->root, NODE_MAP);
	const struct reading reading = { document, keys, out };
	for (size_t i = 0; !err && i < document->root->entries.len; i++) {
		const struct entry *entry = &document->root->entries.items[i];
		const char *word = entry->key->text;
		const struct key *own = keys_find(keys, word);
		if (strcmp(word, RULES_KEY) == 0)
			err = config_rules_read(document, entry->value, rules);
		else if (own && own->section && strcmp(word, own->section) == 0)
			err = read_section(&reading, own, entry);
		else if (!text_starts_with(word, OWN_KEY_PREFIX))
			err = read_entry(&reading, NULL, entry);
	}
	return err;
}

static int read_bytes(const char *path, bool again, struct buffer *out)
{
	CLEANUP(fd_drop)
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (again ? O_NONBLOCK : 0));
	struct stat status;
	if (again && fd >= 0 && !fstat(fd, &status) && !S_ISREG(status.st_mode))
		return log_failure(-ESPIPE, "%s cannot be read twice; give --config a regular file",
				   path);
	int err = fd < 0 ? -errno : file_read_fd(fd, DOCUMENT_MAX_BYTES, out);
	if (err == -EFBIG)
		return log_failure(err, "%s is larger than 256 KiB; is it the right file?", path);
	if (err)
		return log_failure(err, "cannot read %s: %s; check the path and its permissions",
				   path, strerror(-err));
	/* Most likely it is being rewritten, and taking it would switch off every filter. */
	if (again && !out->len)
		return log_failure(-ENODATA,
				   "%s is empty; to go back to the defaults, leave a comment in it",
				   path);
	return 0;
}

int config_file_read(const char *path, bool again, const struct keys *keys, struct assignments *out,
		     struct relabel_rules **rules)
{
	CLEANUP(buffer_drop) struct buffer bytes = { 0 };
	CLEANUP(document_drop) struct document document = { path };
	int err = read_bytes(path, again, &bytes);
	if (!err)
		err = document_parse(&document, bytes.data ? bytes.data : "", bytes.len);
	return err ? err : config_file_interpret(&document, keys, out, rules);
}
