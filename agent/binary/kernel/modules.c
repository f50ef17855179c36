#include "binary/kernel/modules.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/note.h"

void modules_parse(char *text, struct module_list *list)
{
	/* NAME SIZE USERS DEPENDENTS STATE ADDRESS [TAINTS] */
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *words[6];
		size_t count = 0;
		while (count < ARRAY_LEN(words) && line)
			words[count++] = strsep(&line, " ");
		if (count < ARRAY_LEN(words))
			continue;
		struct module module = { strtoull(words[5], NULL, 16),
					 strtoull(words[1], NULL, 10) };
		(void)snprintf(module.name, sizeof(module.name), "%s", words[0]);
		if (module.start)
			vec_push(&list->modules, module);
	}
}

void modules_read(struct module_list *list)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (!file_read("/proc/modules", 4 * MIB, &text))
		modules_parse(text.data, list);
}

const struct module *modules_find(const struct module_list *list, uint64_t address)
{
	const struct module *nearest = NULL;
	VEC_EACH(module, &list->modules)
		if (address - module->start < module->size &&
		    (!nearest || module->start > nearest->start))
			nearest = module;
	return nearest;
}

static void describe(struct buffer *out, const struct module *module, const char *notes_path)
{
	CLEANUP(buffer_drop) struct buffer notes = { 0 };
	(void)file_read(notes_path, 64 * KIB, &notes);
	struct cursor id = build_id_in(cursor_over(notes.data, notes.len), 4);
	char hex[2 * MAX_BUILD_ID_LEN + 1];
	buffer_format(out, "%" PRIx64 " %" PRIx64 " %s %s\n", module->start, module->size,
		      module->name, text_hex(hex, id.data, id.len));
}

int modules_describe(const struct module_list *list)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	describe(&text, &(struct module){ .name = "[kernel]" }, "/sys/kernel/notes");
	VEC_EACH(module, &list->modules) {
		CLEANUP(memory_drop)
		char *path = must_format("/sys/module/%s/notes/.note.gnu.build-id", module->name);
		describe(&text, module, path);
	}
	return file_in_memory(text.data, text.len);
}
