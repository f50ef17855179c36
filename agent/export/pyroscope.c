#include <pyroscope.pb-c.h>

#include "base/clock.h"
#include "base/protobuf.h"
#include "export/backend.h"
#include "profile/pprof.h"

static void encode(const struct part *part, const char *type_name, struct buffer *out)
{
	/* Without __delta__ the server takes some types for running totals. */
	const struct text_label reserved[] = { { "__delta__", "false" },
					       { "__name__", type_name } };
	Pyroscope__Label labels[ARRAY_LEN(reserved) + MAX_SERIES_LABELS];
	Pyroscope__Label *label_list[ARRAY_LEN(labels)];
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	series.labels = label_list;
	series.n_labels = ARRAY_LEN(reserved) + part->nr_labels;
	for (size_t i = 0; i < series.n_labels; i++) {
		struct text_label label = i < ARRAY_LEN(reserved)
						  ? reserved[i]
						  : part->labels[i - ARRAY_LEN(reserved)];
		pyroscope__label__init(label_list[i] = &labels[i]);
		labels[i].name = (char *)label.name;
		labels[i].value = (char *)label.value;
	}

	CLEANUP(buffer_drop) struct buffer pprof = { 0 };
	pprof_encode_gzipped(part->profile, &pprof);
	Pyroscope__RawProfile raw = PYROSCOPE__RAW_PROFILE__INIT;
	raw.gzipped_pprof = protobuf_bytes(&pprof);
	series.n_samples = 1;
	series.samples = (Pyroscope__RawProfile *[]){ &raw };

	/* One series in a request: of several, the server may store some and still fail. */
	Pyroscope__PushRequest request = PYROSCOPE__PUSH_REQUEST__INIT;
	request.n_series = 1;
	request.series = (Pyroscope__Series *[]){ &series };
	protobuf_append(out, &request.base);
}

static bool decode(const void *message, size_t len, struct decoded *out)
{
	Pyroscope__PushRequest *request = pyroscope__push_request__unpack(NULL, len, message);
	bool good = request && request->n_series == 1 && request->series[0]->n_samples == 1;
	if (good) {
		const Pyroscope__Series *series = request->series[0];
		for (size_t i = 0; i < series->n_labels; i++)
			decoded_add_label(out, series->labels[i]->name, series->labels[i]->value);
		ProtobufCBinaryData pprof = series->samples[0]->gzipped_pprof;
		good = decoded_set_pprof(out, pprof.data, pprof.len);
	}
	pyroscope__push_request__free_unpacked(request, NULL);
	return good;
}

const struct backend pyroscope_backend = {
	.name = "pyroscope",
	.title = "Pyroscope",
	.example = "http://localhost:4040",
	.paths = { [PROTOCOL_HTTP] = "/push.v1.PusherService/Push" },
	.content_type = "application/proto",
	.own_types =
		(const struct sent_type[]){
			{ "cpu", "process_cpu" },
			{ "offcpu", "offcpu", .period_type = "", .period_unit = "" },
			{ 0 },
		},
	/* A profile above the server's burst of 2 MiB would be throttled for ever. Before
	 * version 2.1 it makes a series of each trace id. */
	.limits = { 16000, MIB, IDS_SPAN },
	.max_age_ns = HOUR,
	.encode = encode,
	.decode = decode,
};
