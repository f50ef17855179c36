#include "page/visit.h"
#include "view/html.h"

static void serve_viewer(void *context, const struct request *request, struct reply *reply)
{
	reply->content_type = "text/html; charset=utf-8";
	html_viewer(&reply->body);
}

const struct route page_routes[] = {
	{ "/", serve_viewer },
	{ "/api/types", serve_types },
	{ "/api/labels", serve_labels },
	{ "/api/timeline", serve_timeline },
	{ "/api/profile", serve_profile },
	{ 0 },
};
