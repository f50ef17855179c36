/* Recognises HotSpot by the tables that it exports for debuggers, whatever its file is called. */
#include "base/text.h"
#include "binary/clues/clues.h"

/* Variables that are in none of the tables, so a stripped file has no clue for them. */
static const struct {
	const char *symbol, *clue;
} hidden[] = {
	{ "_ZN12StubCodeDesc5_listE", "stub_routines" },
	{ "_ZN14NMethodSweeper11_traversalsE", "sweeps" },
	{ "_ZN9CodeCache9_gc_epochE", "code_epoch" },
	{ "_ZN19ClassLoadingService23_classes_unloaded_countE", "unloaded_classes" },
};

static bool add_table_symbol(void *inspection, const char *name, const GElf_Sym *symbol)
{
	if (text_starts_with(name, "gHotSpotVM"))
		inspection_add(inspection, name, symbol->st_value);
	return true;
}

static bool add_hidden_symbol(void *inspection, const char *name, const GElf_Sym *symbol)
{
	for (size_t i = 0; i < ARRAY_LEN(hidden); i++)
		if (strcmp(name, hidden[i].symbol) == 0)
			inspection_add(inspection, hidden[i].clue, symbol->st_value);
	return true;
}

void inspect_hotspot(struct inspection *inspection)
{
	if (!inspection_export(inspection, "gHotSpotVMStructs").st_value ||
	    !inspection_export(inspection, "JNI_CreateJavaVM").st_value)
		return;
	inspection->runtime = RUNTIME_JAVA;
	inspection_each_symbol(inspection, true, add_table_symbol, inspection);
	inspection_each_symbol(inspection, false, add_hidden_symbol, inspection);
}
