/* No message here quotes its argument, which may hold a secret. */
#include <string.h>

#include "cli/export_flags.h"

#define AT(member) offsetof(struct endpoint, member)

static int set_checked(const struct flag *flag, const char *text, void *field, const char *problem)
{
	return problem ? flag_refuse(flag, "%s", problem) : flag_set_text(flag, text, field);
}

static int set_url(const struct flag *flag, const char *text, void *field)
{
	struct endpoint *endpoint = field;
	const char *problem = endpoint_url_problem(text);
	if (endpoint->url)
		return flag_refuse(flag, "it is given twice; keep one");
	if (problem && strchr(text, '@'))
		return flag_refuse(flag, "%s; use --%s-user and --%s-password-file", problem,
				   flag->name, flag->name);
	if (problem)
		return flag_refuse(flag, "%s (for example %s)", problem,
				   endpoint->backend->example);
	endpoint->url = text;
	return 0;
}

static int set_protocol(const struct flag *flag, const char *text, void *field)
{
	struct endpoint *endpoint = field;
	const char *served[NR_PROTOCOLS + 1] = { 0 };
	enum protocol protocols[NR_PROTOCOLS];
	size_t count = 0;
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++) {
		if (endpoint->backend->paths[protocol]) {
			protocols[count] = protocol;
			served[count++] = protocol_names[protocol];
		}
	}
	int choice = flag_choose(flag, text, served);
	if (choice >= 0 && (size_t)choice < count)
		endpoint->protocol = protocols[choice];
	return MIN(choice, 0);
}

static const char *const id_choices[] = { "none", "span", "all", NULL };

static int set_ids(const struct flag *flag, const char *text, void *field)
{
	struct endpoint *endpoint = field;
	int choice = flag_choose(flag, text, id_choices);
	if (choice > IDS_NONE && endpoint->backend->limits.ids == IDS_NONE)
		return flag_refuse(flag, "%s would make a series of each id; give none",
				   endpoint->backend->title);
	endpoint->has_ids = true;
	endpoint->ids = MAX(choice, 0);
	return MIN(choice, 0);
}

static int set_tenant(const struct flag *flag, const char *text, void *field)
{
	return set_checked(flag, text, field, endpoint_value_problem(text));
}

static int set_user(const struct flag *flag, const char *text, void *field)
{
	return set_checked(flag, text, field,
			   strchr(text, ':') ? "give the name alone, and the password in a file"
					     : NULL);
}

static bool names_a_secret(const char *header)
{
	static const char *const words[] = { "auth",  "cookie", "credential", "key",
					     "passw", "secret", "signature",  "token" };
	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		const char *found = strcasestr(header, words[i]);
		if (found && found < strchr(header, ':'))
			return true;
	}
	return false;
}

static int add_header(const struct flag *flag, const char *text, void *field)
{
	struct endpoint *endpoint = field;
	const char *problem = endpoint_header_problem(text);
	if (problem)
		return flag_refuse(flag, "%s", problem);
	if (names_a_secret(text))
		return flag_refuse(
			flag, "that header holds a secret, which `ps` would show; use --%s-file",
			flag->name);
	vec_push(&endpoint->headers, must_strdup(text));
	return 0;
}

/* A name here is what follows the backend's. Rows without help get it from the backend. */
static const struct flag pattern[] = {
	{ "", 0, "URL", NULL, set_url },
	{ "-protocol", 0, "NAME", NULL, set_protocol },
	{ "-tenant", 0, "ID", "Sent as X-Scope-OrgID.", set_tenant, AT(tenant) },
	{ "-user", 0, "NAME", "For basic authentication.", set_user, AT(user) },
	{ "-password-file", 0, "FILE", "That user's password.", flag_set_text, AT(password_file) },
	{ "-token-file", 0, "FILE", "A bearer token, read for every push.", flag_set_text,
	  AT(token_file) },
	{ "-header", 0, "HEADER", "\"Name: value\" that is no secret. Repeatable.", add_header },
	{ "-header-file", 0, "FILE", "More headers, one on each line.", flag_set_text,
	  AT(header_file) },
	{ "-ca-file", 0, "FILE", "Trust only these authorities (PEM).", flag_set_text,
	  AT(ca_file) },
	{ "-cert-file", 0, "FILE", "A client certificate (PEM).", flag_set_text, AT(cert_file) },
	{ "-key-file", 0, "FILE", "Its key (PEM).", flag_set_text, AT(key_file) },
	{ "-ids", 0, "none|span|all", NULL, set_ids },
	{ "-max-size", 0, "SIZE", "Split profiles that are larger, uncompressed.", flag_set_size,
	  AT(max_part_bytes), 16 * KIB, 32 * MIB },
};

static char *describe_protocols(const struct backend *backend)
{
	struct buffer help = { 0 };
	buffer_format(&help, "Speak %s", protocol_names[backend->default_protocol]);
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
		if (backend->paths[protocol] && protocol != backend->default_protocol)
			buffer_format(&help, " or %s", protocol_names[protocol]);
	buffer_format(&help, " (%s).", protocol_names[backend->default_protocol]);
	return help.data;
}

struct flag *endpoint_flags_new(const struct backend *backend)
{
	struct flag *flags = must_calloc(ARRAY_LEN(pattern) + 1, sizeof(*flags));
	for (size_t i = 0; i < ARRAY_LEN(pattern); i++) {
		flags[i] = pattern[i];
		flags[i].name = must_format("%s%s", backend->name, pattern[i].name);
		if (pattern[i].set == set_url)
			flags[i].help =
				must_format("Push to this server, such as %s.", backend->example);
		else if (pattern[i].set == set_protocol)
			flags[i].help = describe_protocols(backend);
		else if (pattern[i].set == set_ids)
			flags[i].help = must_format("Send these of a request's ids (%s).",
						    id_choices[backend->limits.ids]);
		else
			flags[i].help = must_strdup(pattern[i].help);
	}
	return flags;
}

void endpoint_flags_free(struct flag *flags)
{
	for (struct flag *flag = flags; flag->name; flag++) {
		free((void *)flag->name);
		free((void *)flag->help);
	}
	free(flags);
}
