/* libcurl, opened when it is first needed. */
#pragma once
#include <curl/curl.h>

#include "base/dynamic.h"

#define CURL_FUNCTIONS(F)             \
	F(curl_, global_init)         \
	F(curl_, version_info)        \
	F(curl_, slist_append)        \
	F(curl_, slist_free_all)      \
	F(curl_, easy_init)           \
	F(curl_, easy_setopt)         \
	F(curl_, easy_perform)        \
	F(curl_, easy_getinfo)        \
	F(curl_, easy_strerror)       \
	F(curl_, easy_cleanup)        \
	F(curl_, multi_init)          \
	F(curl_, multi_setopt)        \
	F(curl_, multi_add_handle)    \
	F(curl_, multi_perform)       \
	F(curl_, multi_poll)          \
	F(curl_, multi_info_read)     \
	F(curl_, multi_remove_handle) \
	F(curl_, multi_cleanup)

struct curl {
	CURL_FUNCTIONS(DYNAMIC_POINTER)
};

/* @purpose completes "cannot ...". On failure it has logged the cause and the remedy. */
int curl_open(const char *purpose, struct curl *ret);
