#include "cli/agent_config.h"

#include "base/text.h"
#include "cli/config/environment.h"
#include "cli/config/file.h"

static int set_up_log(const struct assignments *given)
{
	CLEANUP(keys_drop)
	struct keys keys = keys_of((const struct flag_group[]){ { "", logging_flags }, { 0 } });
	return assignments_apply(given, FROM_COMMAND_LINE, &keys);
}

/* A wrong value is refused even where a later source hides it, or it would wait for a worse day. */
static int try_hidden_values(const struct assignments *given)
{
	int err = 0;
	for (enum source last = FROM_FILE; !err && last < FROM_COMMAND_LINE; last++) {
		CLEANUP(agent_settings_drop)
		struct agent_settings trial = agent_settings_defaults();
		CLEANUP(agent_tables_drop) struct agent_tables tables = agent_tables_for(&trial);
		err = assignments_apply(given, last, &tables.keys);
	}
	return err;
}

int agent_config_load(const struct assignments *arguments, bool again,
		      struct agent_settings *settings)
{
	CLEANUP(agent_tables_drop) struct agent_tables tables = agent_tables_for(settings);
	struct assignments *given = &settings->given;
	assignments_append(given, arguments);
	if (environment_read(&tables.keys, given) || (!again && set_up_log(given)))
		return -EINVAL;
	const struct assignment *file = assignments_winner(given, CONFIG_FLAG);
	if (file && config_file_read(file->text, again, &tables.keys, given,
				     &settings->collector.policy.rules))
		return -EINVAL;
	if ((!again && set_up_log(given)) || try_hidden_values(given) ||
	    assignments_apply(given, FROM_COMMAND_LINE, &tables.keys))
		return -EINVAL;
	if (!again)
		environment_warn_of_strays(&tables.keys);
	agent_settings_complete(settings);
	return 0;
}

static int check_endpoint(const struct endpoint *endpoint)
{
	const char *name = endpoint->backend->name;
	bool has_settings = endpoint->tenant || endpoint->user || endpoint->password_file ||
			    endpoint->token_file || endpoint->headers.len ||
			    endpoint->header_file || endpoint->ca_file || endpoint->cert_file ||
			    endpoint->key_file || endpoint->max_part_bytes || endpoint->has_ids ||
			    endpoint->protocol != endpoint->backend->default_protocol;
	if (!endpoint->url && has_settings)
		return log_failure(-EINVAL, "the --%s-... flags need a server; add --%s URL", name,
				   name);
	return endpoint->url ? endpoint_check(endpoint) : 0;
}

/* The message before this one speaks of flags, which the user may never have typed. */
static void tell_origins(const struct assignments *given, const char *backend)
{
	CLEANUP(buffer_drop) struct buffer places = { 0 };
	VEC_EACH(item, given)
		if (item->source != FROM_COMMAND_LINE && text_starts_with(item->flag, backend) &&
		    item == assignments_winner(given, item->flag))
			buffer_format(&places, "%s%s", places.len ? ", " : "", item->origin);
	if (places.len)
		log_error("the --%s flags were set by %s", backend, places.data);
}

int agent_config_check_backends(const struct agent_settings *settings)
{
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		if (check_endpoint(&settings->export.endpoints[i])) {
			tell_origins(&settings->given, backends[i]->name);
			return -EINVAL;
		}
	}
	return 0;
}
