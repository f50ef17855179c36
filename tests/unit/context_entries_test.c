#include <string.h>

#include "base/cleanup.h"
#include "check.h"
#include "context/entries.h"

#define BYTES(text) text, sizeof(text) - 1
#define ID "\1\2\3\4\5\6\7\xff"
#define NO_ID "\0\0\0\0\0\0\0\0"
#define HEAD(id) id id id "\1\0\0\0"
#define IDS "span_id=01020304050607ff trace_id=01020304050607ff01020304050607ff "

static const struct entries_case {
	const char *name, *bytes;
	size_t size;
	bool is_record, lacks_keys;
	const char *labels;
} entries[] = {
	{ "ids", BYTES(HEAD(ID)), true, false, IDS },
	{ "zeros are no ids", BYTES(HEAD(NO_ID) "\0\1x"), true, false, "http_route=x " },
	{ "the last entry wins", BYTES(HEAD(NO_ID) "\0\1x\0\1y"), true, false, "http_route=y " },
	{ "half an entry", BYTES(HEAD(ID) "\0\1x\0\5y"), true, false, "http_route=x " IDS },
	{ "an unknown key", BYTES(HEAD(NO_ID) "\2\1x\1\1y"), true, true, "key___name__=y " },
	{ "bad UTF-8", BYTES("\1\2kx\xff"), false, false, "k=x\xef\xbf\xbd " },
	{ "a decimal span", BYTES("\7\3span id255"), false, false, "span_id=00000000000000ff " },
	{ "upper case", BYTES("\7\20span_idABCDEF0123456789"), false, false,
	  "span_id=abcdef0123456789 " },
	{ "an id of another form", BYTES("\10\3trace_idR-1"), false, false, "trace_id=R-1 " },
};

TEST_EACH(become_labels, const struct entries_case *row, entries)
{
	char names[] = "http.route\0__name__";
	struct buffer keys = { names, sizeof(names) };
	struct context context = { row->is_record ? row->size : 0, row->size };
	memcpy(context.bytes, row->bytes, row->size);
	assert_int_equal(context_lacks_keys(&context, &keys), row->lacks_keys);
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	context_labels(&context, &keys, &labels);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	VEC_EACH(label, &labels)
		buffer_format(&text, "%s=%s ", label->name, label->value);
	assert_string_equal(text.data, row->labels);
}
