#include "export/exporter.h"

#include "base/clock.h"
#include "export/history.h"
#include "export/sender.h"

int export_plan_make(const struct export_options *options, struct export_plan *out)
{
	out->options = options;
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		if (!options->endpoints[i].url)
			continue;
		struct outlet_options sender;
		int err = sender_prepare(options, &options->endpoints[i], &sender);
		if (err)
			return err;
		vec_push(&out->outlets, sender);
	}
	if (options->data_dir && (options->keep_history || !out->outlets.len))
		vec_push(&out->outlets, history_prepare(options));
	return 0;
}

void export_plan_drop(struct export_plan *plan)
{
	VEC_EACH(outlet, &plan->outlets)
		if (outlet->context)
			outlet->free(outlet->context);
	vec_free(&plan->outlets);
}

static struct outlet *find_outlet(const struct exporter *exporter, const char *name)
{
	VEC_EACH(outlet, &exporter->outlets)
		if (strcmp(outlet_name(*outlet), name) == 0)
			return *outlet;
	return NULL;
}

static void close_and_free(struct outlet_list *outlets, uint64_t deadline_ns)
{
	VEC_EACH(outlet, outlets)
		outlet_close(*outlet, deadline_ns);
	VEC_EACH(outlet, outlets)
		outlet_free(*outlet);
	vec_free(outlets);
}

static int start_new_outlets(const struct exporter *exporter, struct export_plan *plan,
			     struct outlet_list *out)
{
	VEC_EACH(planned, &plan->outlets) {
		if (find_outlet(exporter, planned->name))
			continue;
		struct outlet *outlet;
		int err = outlet_start(planned, &outlet);
		planned->context = NULL;
		if (err) {
			close_and_free(out, clock_now_ns());
			return err;
		}
		vec_push(out, outlet);
	}
	return 0;
}

/* False if @plan has no place for @outlet. */
static bool renew(struct outlet *outlet, struct export_plan *plan)
{
	VEC_EACH(planned, &plan->outlets) {
		if (strcmp(planned->name, outlet_name(outlet)) == 0) {
			outlet_renew(outlet, planned);
			planned->context = NULL;
			return true;
		}
	}
	return false;
}

int exporter_switch(struct exporter *exporter, struct export_plan *plan)
{
	struct outlet_list outlets = { 0 };
	int err = start_new_outlets(exporter, plan, &outlets);
	if (err)
		return err;
	VEC_EACH(outlet, &exporter->outlets) {
		bool stays = renew(*outlet, plan);
		vec_push(stays ? &outlets : &exporter->leaving, *outlet);
		if (!stays)
			outlet_close(*outlet,
				     clock_now_ns() + exporter->options->shutdown_timeout_ns);
	}
	exporter->options = plan->options;
	pthread_mutex_lock(&exporter->lock);
	vec_free(&exporter->outlets);
	exporter->outlets = outlets;
	pthread_mutex_unlock(&exporter->lock);
	return 0;
}

bool exporter_settle(struct exporter *exporter)
{
	while (exporter->leaving.len && outlet_has_ended(exporter->leaving.items[0]))
		outlet_free(vec_shift(&exporter->leaving));
	VEC_EACH(outlet, &exporter->outlets)
		if (outlet_successor(*outlet))
			return false;
	return !exporter->leaving.len;
}

int exporter_start(const struct export_options *options, struct exporter **ret)
{
	CLEANUP(exporter_drop) struct exporter *exporter = NEW(struct exporter);
	*exporter = (struct exporter){ options, PTHREAD_MUTEX_INITIALIZER };
	CLEANUP(export_plan_drop) struct export_plan plan = { 0 };
	int err = export_plan_make(options, &plan);
	if (!err)
		err = exporter_switch(exporter, &plan);
	if (!err)
		*ret = MOVE(exporter);
	return err;
}

void exporter_offer(const struct exporter *exporter, struct profile *window)
{
	/* An empty window is time that was profiled, which the history needs for its rates. */
	VEC_EACH(outlet, &exporter->outlets)
		if (profile_nr_samples(window) || outlet_is_history(*outlet))
			outlet_offer(*outlet, window);
}

void exporter_free(struct exporter *exporter)
{
	if (!exporter)
		return;
	close_and_free(&exporter->outlets, clock_now_ns() + exporter->options->shutdown_timeout_ns);
	VEC_EACH(outlet, &exporter->leaving)
		outlet_free(*outlet);
	vec_free(&exporter->leaving);
	free(exporter);
}
