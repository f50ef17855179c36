/* Who may read profiles over HTTP. Metrics and health are open to whoever can connect. */
#pragma once
#include "base/vec.h"
#include "status/address.h"
#include "status/request.h"

enum page_reach {
	PAGE_LOCAL, /* Only if the listener is on a loopback address. */
	PAGE_NETWORK,
	PAGE_OFF,
};

struct host_names {
	const char **items;
	size_t len, cap;
};

struct access_options {
	enum page_reach reach;
	const char *token_file;
	struct host_names hosts; /* For the Host header. */
};

/* Logs the cause and the remedy if @options cannot work. */
int access_check_options(const struct access_options *options);

/* Why a listener on @address serves no profiles to anyone, and the remedy; NULL if it does. */
const char *access_why_closed(const struct access_options *options, const union address *address);

/* 0, or -EINVAL with the refusal in @reply. */
int access_admit(const struct access_options *options, const union address *address,
		 const struct request *request, struct reply *reply);

/* By the browser's word. True for a link that is followed, too. */
bool access_is_from_another_site(const struct request *request);
