/* One request's look at the history. What fails has put its refusal in the reply. */
#pragma once
#include <jansson.h>

#include "page/page.h"
#include "store/store.h"

struct visit {
	const struct request *request;
	struct reply *reply;
	struct store *store;
	struct buffer problem;
	pthread_mutex_t *turn; /* While it is held. */
};

/* Waits for @turn, then opens the history. -ENOENT if there is none. */
int visit_open(struct visit *visit, const struct page *page, pthread_mutex_t *turn);
void visit_drop(struct visit *visit);

/* If the store's @err is one, refuses with `problem`. Returns @err. */
int visit_check(struct visit *visit, int err);

/* These leave *@ret as it is if the parameter is absent. */
int visit_count(struct visit *visit, const char *name, uint32_t most, uint32_t *ret);
int visit_selector(struct visit *visit, const char *name, struct selector **ret);

/* From `type`, `since` and `until`: by default, cpu in the last hour. */
int visit_query(struct visit *visit, struct store_query *ret);
int visit_range(struct visit *visit, const char *since, const char *until,
		struct store_query *query);

/* Releases @answer. */
void visit_answer(struct visit *visit, json_t *answer);

void serve_types(void *context, const struct request *request, struct reply *reply);
void serve_labels(void *context, const struct request *request, struct reply *reply);
void serve_timeline(void *context, const struct request *request, struct reply *reply);
void serve_profile(void *context, const struct request *request, struct reply *reply);
