/* A configuration file, whose values are then set and whose rules are applied. */
#include "cli/config/file.h"
#include "cli/export_flags.h"
#include "cli/flags.h"
#include "collect/options.h"
#include "fuzz.h"
#include "labels/policy.h"

static void apply_rules(const struct relabel_rules *rules)
{
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	label_list_set(&labels, "a", "Bär\xff");
	label_list_set(&labels, "__meta_b", "web-1");
	relabel_apply(rules, &labels);
	VEC_EACH(label, &labels)
		require(*label->name && *label->value);
	require(relabel_value_depends_on(rules, "a", "a"));
}

FUZZ(data, size)
{
	CLEANUP(document_drop) struct document document = { "fuzz/wick.yaml" };
	if (document_parse(&document, data, size))
		return 0;
	CLEANUP(sampling_options_drop) struct sampling_options sampling = { 0 };
	CLEANUP(label_policy_drop) struct label_policy policy = { 0 };
	CLEANUP(export_options_drop) struct export_options export = export_defaults();
	struct flag *backend_flags = endpoint_flags_new(backends[0]);
	CLEANUP(keys_drop)
	struct keys keys = keys_of((const struct flag_group[]){
		{ "", sampling_flags, &sampling },
		{ "", policy_flags, &policy },
		{ "", label_flags, &export },
		{ "", delivery_flags, &export },
		{ "", backend_flags, &export.endpoints[0], backends[0]->name },
		{ 0 },
	});
	CLEANUP(assignments_drop) struct assignments given = { 0 };
	if (!config_file_interpret(&document, &keys, &given, &policy.rules))
		assignments_apply(&given, FROM_FILE, &keys);
	apply_rules(policy.rules);
	endpoint_flags_free(backend_flags);
	return 0;
}
