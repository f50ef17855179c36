#include <parca.pb-c.h>

#include "base/clock.h"
#include "base/protobuf.h"
#include "export/backend.h"
#include "profile/pprof.h"

#define WRITE_RAW "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw"

static void encode(const struct part *part, const char *type_name, struct buffer *out)
{
	Parca__Label labels[1 + MAX_SERIES_LABELS], *label_list[ARRAY_LEN(labels)];
	Parca__LabelSet set = PARCA__LABEL_SET__INIT;
	set.labels = label_list;
	set.n_labels = 1 + part->nr_labels;
	for (size_t i = 0; i < set.n_labels; i++) {
		parca__label__init(label_list[i] = &labels[i]);
		labels[i].name = (char *)(i ? part->labels[i - 1].name : "__name__");
		labels[i].value = (char *)(i ? part->labels[i - 1].value : type_name);
	}

	CLEANUP(buffer_drop) struct buffer pprof = { 0 };
	pprof_encode_gzipped(part->profile, &pprof);
	Parca__RawProfile raw = PARCA__RAW_PROFILE__INIT;
	raw.gzipped_pprof = protobuf_bytes(&pprof);

	Parca__Series series = PARCA__SERIES__INIT;
	series.labels = &set;
	series.n_samples = 1;
	series.samples = (Parca__RawProfile *[]){ &raw };
	Parca__WriteRawRequest request = PARCA__WRITE_RAW_REQUEST__INIT;
	request.normalized = true;
	request.n_series = 1;
	request.series = (Parca__Series *[]){ &series };
	protobuf_append(out, &request.base);
}

static bool decode(const void *message, size_t len, struct decoded *out)
{
	Parca__WriteRawRequest *request = parca__write_raw_request__unpack(NULL, len, message);
	const Parca__Series *series = request && request->n_series == 1 ? request->series[0] : NULL;
	bool good = series && series->labels && series->n_samples == 1 &&
		    decoded_set_pprof(out, series->samples[0]->gzipped_pprof.data,
				      series->samples[0]->gzipped_pprof.len);
	for (size_t i = 0; good && i < series->labels->n_labels; i++)
		decoded_add_label(out, series->labels->labels[i]->name,
				  series->labels->labels[i]->value);
	parca__write_raw_request__free_unpacked(request, NULL);
	return good;
}

const struct backend parca_backend = {
	.name = "parca",
	.title = "Parca",
	.example = "http://localhost:7070",
	.paths = { [PROTOCOL_GRPC] = WRITE_RAW, [PROTOCOL_GRPC_WEB] = WRITE_RAW },
	.default_protocol = PROTOCOL_GRPC,
	.own_types =
		(const struct sent_type[]){
			{ "samples", "parca_agent" },
			{ "offcpu", "parca_agent", "wallclock", "samples", "count" },
			{ "wall", "fgprof", "time", "wallclock", "nanoseconds" },
			{ "inuse_objects", "memory", .is_instant = true },
			{ "inuse_space", "memory", .is_instant = true },
			{ 0 },
		},
	/* The server takes far more, but allows a request only 5 seconds to arrive. */
	.limits = { UINT32_MAX, 3 * MIB },
	.max_age_ns = 24 * HOUR,
	.encode = encode,
	.decode = decode,
};
