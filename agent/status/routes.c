#include "status/routes.h"

#include "base/clock.h"
#include "status/health.h"
#include "status/metrics.h"

static void serve_metrics(void *status, const struct request *request, struct reply *reply)
{
	reply->content_type = METRICS_CONTENT_TYPE;
	metrics_describe(status, &reply->body);
}

static void serve_liveness(void *status, const struct request *request, struct reply *reply)
{
	CLEANUP(health_drop) struct health health = health_judge(status, clock_now_ns());
	health_describe(&health, &reply->body);
	if (!health.live)
		reply->status = REPLY_UNAVAILABLE;
}

static void serve_readiness(void *status, const struct request *request, struct reply *reply)
{
	CLEANUP(health_drop) struct health health = health_judge(status, clock_now_ns());
	health_describe(&health, &reply->body);
	if (!health.ready)
		reply->status = REPLY_UNAVAILABLE;
}

const struct route status_routes[] = {
	{ "/metrics", serve_metrics },
	{ "/healthz", serve_liveness },
	{ "/readyz", serve_readiness },
	{ 0 },
};
