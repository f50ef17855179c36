/* Recognises HotSpot by the tables that it exports for debuggers, whatever its file is called. */
#include "base/text.h"
#include "binary/clues/clues.h"

static bool add_table_symbol(void *inspection, const char *name, const GElf_Sym *symbol)
{
	if (text_starts_with(name, "gHotSpotVM"))
		inspection_add(inspection, name, symbol->st_value);
	return true;
}

void inspect_hotspot(struct inspection *inspection)
{
	if (!inspection_export(inspection, "gHotSpotVMStructs").st_value ||
	    !inspection_export(inspection, "JNI_CreateJavaVM").st_value)
		return;
	inspection->runtime = RUNTIME_JAVA;
	inspection_each_symbol(inspection, true, add_table_symbol, inspection);
	inspection_add(inspection, "stub_routines",
		       inspection_symbol(inspection, "_ZN12StubCodeDesc5_listE").st_value);
}
