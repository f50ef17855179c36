/* A thread's record and Go's labels, from a process whose memory is the input to a label set. */
#include "base/log.h"
#include "base/text.h"
#include "bpf/records.h"
#include "context/entries.h"
#include "context/request_labels.h"
#include "context/still_context.h"
#include "export/labels.h"
#include "fuzz.h"

static void check_labels(const struct context *context)
{
	char names[] = "http.route\0\0pid\0__name__\0span_id\0\xff";
	struct buffer keys = { names, sizeof(names) };
	context_lacks_keys(context, &keys);
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	context_labels(context, &keys, &labels);
	VEC_EACH(label, &labels)
		require(label_name_is_valid(label->name) &&
			text_valid_prefix(label->value, strlen(label->value)) ==
				strlen(label->value));

	struct context_options options = { .allows_all = true, .max_values = 1 };
	CLEANUP(request_labeler_drop) struct request_labeler labeler = REQUEST_LABELER(&options);
	CLEANUP(profile_drop) struct profile *profile = profile_new();
	uint32_t set = request_labeler_add(&labeler, &labels, profile,
					   profile_add_label_set(profile, NULL, 0), 1);
	size_t len;
	profile_label_set(profile, set, &len);
	require(len <= MAX_REQUEST_LABELS + 2 && !*profile_label(profile, set, LABEL_PID) &&
		!*profile_label(profile, set, LABEL_SERVICE));
}

FUZZ(data, size)
{
	if (size < 2)
		return 0;
	log_set_level(LOG_LEVEL_ERROR);
	CLEANUP(buffer_drop) struct buffer pieces = { 0 };
	struct piece_record piece = { .size = (size - 1) / 8 * 8 };
	buffer_append(&pieces, &piece, sizeof(piece));
	buffer_append(&pieces, data + 1, piece.size);
	struct publisher_info publisher = { { .module = 1, .kind = data[0] % 4 },
					    { 16, 8, data[0] / 4 % 2 } };
	CLEANUP(memory_drop) struct context *context = NEW(struct context);
	still_context_read(&(struct target_memory){ 0, cursor_over(pieces.data, pieces.len) },
			   &publisher, &(struct context_thread){ 8, 16, 7 }, context);
	require(context->record_size <= context->size && context->size <= MAX_CONTEXT_SIZE);
	check_labels(context);

	context->size = MIN(size - 1, MAX_CONTEXT_SIZE);
	context->record_size = data[0];
	memcpy(context->bytes, data + 1, context->size);
	check_labels(context);
	return 0;
}
