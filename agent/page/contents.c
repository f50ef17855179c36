/* What the history holds: types, labels, and totals over time. None of this reads a stack. */
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/history.h"
#include "page/visit.h"

#define MAX_STEPS 2048
#define MAX_SERIES 16

static json_int_t milliseconds(uint64_t ns)
{
	return (json_int_t)(ns / MILLISECOND);
}

static json_t *valid_string(const char *text)
{
	CLEANUP(buffer_drop) struct buffer valid = { 0 };
	text_append_valid(&valid, text, strlen(text));
	return json_string(valid.data ?: "");
}

static bool keeps_history(struct exporter *exporter)
{
	bool found = false;
	pthread_mutex_lock(&exporter->lock);
	VEC_EACH(outlet, &exporter->outlets)
		found |= outlet_is_history(*outlet);
	pthread_mutex_unlock(&exporter->lock);
	return found;
}

/* The count of samples is shown beside every value, so it is not offered as one. */
static json_t *describe_type(const struct store_type *type)
{
	json_t *names = json_array();
	for (unsigned i = 0; i < type->nr_sample_types; i++)
		if (i == type->default_sample_type ||
		    strcmp(type->sample_types[i].type, "samples") != 0)
			json_array_append_new(names, valid_string(type->sample_types[i].type));
	return json_pack("{so so so sI sI}", "name", valid_string(type->name), "values", names,
			 "defaultValue",
			 valid_string(type->sample_types[type->default_sample_type].type),
			 "startMs", milliseconds(type->start_ns), "endMs",
			 milliseconds(type->end_ns + MILLISECOND - 1));
}

void serve_types(void *context, const struct request *request, struct reply *reply)
{
	struct page *page = context;
	CLEANUP(visit_drop) struct visit visit = { request, reply };
	CLEANUP(store_types_drop) struct store_types types = { 0 };
	int err = visit_open(&visit, page, &page->listing);
	if (err == -ENOENT) {
		buffer_drop(&reply->body);
		reply->status = REPLY_OK;
	} else if (err ||
		   visit_check(&visit, store_list_types(visit.store, &types, &visit.problem))) {
		return;
	}
	json_t *list = json_array();
	VEC_EACH(type, &types)
		json_array_append_new(list, describe_type(type));
	struct utsname host = { 0 };
	uname(&host);
	visit_answer(&visit, json_pack("{so sI sb so}", "host", valid_string(host.nodename),
				       "nowMs", milliseconds(clock_wall_ns()), "isKept",
				       keeps_history(page->exporter), "types", list));
}

void serve_labels(void *context, const struct request *request, struct reply *reply)
{
	struct page *page = context;
	CLEANUP(visit_drop) struct visit visit = { request, reply };
	CLEANUP(selector_drop) struct selector *selector = NULL;
	struct store_query query;
	if (visit_query(&visit, &query) || visit_selector(&visit, "match", &selector) ||
	    visit_open(&visit, page, &page->listing))
		return;
	query.selector = selector;
	const char *label = request_parameter(request, "label");
	CLEANUP(store_names_drop) struct store_names names = { 0 };
	int err = label ? store_list_values(visit.store, &query, label, &names, &visit.problem)
			: store_list_labels(visit.store, &query, &names, &visit.problem);
	if (visit_check(&visit, err))
		return;
	json_t *list = json_array();
	VEC_EACH(name, &names)
		json_array_append_new(list,
				      json_pack("[of]", valid_string(name->text), name->share));
	visit_answer(&visit, json_pack("{so sb}", "names", list, "isCut", names.is_cut));
}

static double per_second(const struct store_timeline *timeline, double value, double profiled_ns)
{
	if (timeline->is_gauge)
		return value;
	return profiled_ns > 0 ? value * SECOND / profiled_ns : 0;
}

static json_t *describe_timeline(const struct store_query *query,
				 const struct store_timeline *timeline)
{
	json_t *profiled = json_array(), *list = json_array();
	double profiled_ns = 0;
	for (uint32_t step = 0; timeline->profiled_ns && step < timeline->nr_steps; step++) {
		json_array_append_new(profiled, json_real(timeline->profiled_ns[step] / SECOND));
		profiled_ns += timeline->profiled_ns[step];
	}
	VEC_EACH(series, &timeline->series) {
		json_t *values = json_array();
		for (uint32_t step = 0; timeline->profiled_ns && step < timeline->nr_steps; step++)
			json_array_append_new(values,
					      json_real(per_second(timeline, series->values[step],
								   timeline->profiled_ns[step])));
		json_array_append_new(
			list, json_pack("{so sf so}", "name",
					series->name ? valid_string(series->name) : json_null(),
					"mean", per_second(timeline, series->total, profiled_ns),
					"values", values));
	}
	return json_pack("{sI sI s{so so sb} so so}", "startMs", milliseconds(query->since_ns),
			 "endMs", milliseconds(query->until_ns), "type", "name",
			 valid_string(timeline->sample_type ?: ""), "unit",
			 valid_string(timeline->unit ?: ""), "isLevel", timeline->is_gauge,
			 "profiled", profiled, "series", list);
}

void serve_timeline(void *context, const struct request *request, struct reply *reply)
{
	struct page *page = context;
	CLEANUP(visit_drop) struct visit visit = { request, reply };
	CLEANUP(selector_drop) struct selector *selector = NULL;
	struct store_query query;
	struct store_timeline_options options = {
		.sample_type = request_parameter(request, "value"), .nr_steps = 60, .max_series = 8
	};
	if (visit_query(&visit, &query) || visit_selector(&visit, "match", &selector) ||
	    visit_count(&visit, "steps", MAX_STEPS, &options.nr_steps) ||
	    visit_count(&visit, "series", MAX_SERIES, &options.max_series) ||
	    visit_open(&visit, page, &page->listing))
		return;
	query.selector = selector;
	CLEANUP(store_timeline_drop) struct store_timeline timeline = { 0 };
	if (!visit_check(&visit,
			 store_timeline(visit.store, &query, &options, &timeline, &visit.problem)))
		visit_answer(&visit, describe_timeline(&query, &timeline));
}
