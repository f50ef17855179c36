#include "runtime/hotspot/vm_structs.h"

#include <errno.h>
#include <stdio.h>

#include "base/cursor.h"

#define MAX_ENTRIES 8192
#define MAX_ENTRY_SIZE 128
#define MAX_NAME 128

struct table {
	struct attach_request *request;
	const char *kind; /* As in the names of the exported variables. */
	uint64_t next, stride;
	uint8_t entry[MAX_ENTRY_SIZE];
};

static uint64_t read_variable(const struct table *table, const char *suffix)
{
	char name[MAX_NAME];
	(void)snprintf(name, sizeof(name), "gHotSpotVM%s%s", table->kind, suffix);
	return memory_u64(&table->request->memory, attach_address(table->request, name));
}

static bool open_table(struct table *table, struct attach_request *request, const char *kind)
{
	*table = (struct table){ request, kind };
	table->next = read_variable(table, "s");
	table->stride = read_variable(table, "EntryArrayStride");
	return table->next && table->stride && table->stride <= MAX_ENTRY_SIZE;
}

static uint64_t entry_field(const struct table *table, uint64_t offset, size_t size)
{
	struct cursor entry = cursor_over(table->entry, table->stride);
	cursor_seek(&entry, offset);
	return cursor_uint(&entry, size);
}

/* False at the entry with no name, which ends a table. */
static bool next_entry(struct table *table, uint64_t name_offset, char name[MAX_NAME])
{
	struct target_memory *memory = &table->request->memory;
	memory_read(memory, table->next, table->entry, table->stride);
	table->next += table->stride;
	uint64_t address = entry_field(table, name_offset, 8);
	return address && *memory_string(memory, address, name, MAX_NAME);
}

static void add(struct vm_structs *structs, const char *name, uint64_t value)
{
	if (intern_add(&structs->names, name, strlen(name)) == structs->values.len)
		vec_push(&structs->values, value);
}

static void read_fields(struct table *table, struct vm_structs *out)
{
	uint64_t type_at = read_variable(table, "EntryTypeNameOffset");
	uint64_t field_at = read_variable(table, "EntryFieldNameOffset");
	uint64_t static_at = read_variable(table, "EntryIsStaticOffset");
	uint64_t offset_at = read_variable(table, "EntryOffsetOffset");
	uint64_t address_at = read_variable(table, "EntryAddressOffset");
	char name[2 * MAX_NAME + 2];
	for (int i = 0; i < MAX_ENTRIES && next_entry(table, type_at, name); i++) {
		memory_string(&table->request->memory, entry_field(table, field_at, 8),
			      stpcpy(name + strlen(name), "::"), MAX_NAME);
		add(out, name,
		    entry_field(table, entry_field(table, static_at, 4) ? address_at : offset_at,
				8));
	}
}

static void read_numbers(struct table *table, const char *name_field, const char *number_field,
			 struct vm_structs *out)
{
	uint64_t name_at = read_variable(table, name_field);
	uint64_t number_at = read_variable(table, number_field);
	char name[MAX_NAME];
	for (int i = 0; i < MAX_ENTRIES && next_entry(table, name_at, name); i++)
		add(out, name, entry_field(table, number_at, 4));
}

int vm_structs_read(struct attach_request *request, struct vm_structs *out)
{
	struct table fields, types, constants;
	if (!open_table(&fields, request, "Struct") || !open_table(&types, request, "Type") ||
	    !open_table(&constants, request, "IntConstant"))
		return -EAGAIN;
	read_fields(&fields, out);
	read_numbers(&types, "EntryTypeNameOffset", "EntrySizeOffset", out);
	read_numbers(&constants, "EntryNameOffset", "EntryValueOffset", out);
	return 0;
}

void vm_structs_drop(struct vm_structs *structs)
{
	intern_drop(&structs->names);
	vec_free(&structs->values);
}

static bool find(const struct vm_structs *structs, const char *names, uint64_t *ret)
{
	for (size_t len; *names; names += len + (names[len] == ' ')) {
		len = strcspn(names, " ");
		uint32_t id;
		if (intern_find(&structs->names, names, len, &id)) {
			*ret = structs->values.items[id];
			return true;
		}
	}
	return false;
}

uint64_t vm_structs_need(struct vm_structs *structs, const char *names)
{
	uint64_t value = 0;
	if (!find(structs, names, &value) && !structs->missing)
		structs->missing = names;
	return value;
}

uint64_t vm_structs_get(const struct vm_structs *structs, const char *names)
{
	uint64_t value = 0;
	find(structs, names, &value);
	return value;
}
