/* A Node.js add-on that is one function: it works for a while, then calls its argument. */
#include <stddef.h>

/* Node-API never changes, so this needs none of its headers. */
int napi_create_function(void *env, const char *name, size_t len, void *(*call)(void *, void *),
			 void *data, void **result);
int napi_get_cb_info(void *env, void *info, size_t *argc, void **argv, void **self, void **data);
int napi_call_function(void *env, void *self, void *function, size_t argc, void **argv,
		       void **result);
void *napi_register_module_v1(void *env, void *exports);

static __attribute__((noinline)) void addon_work(void)
{
	for (volatile int i = 0; i < 200000; i++)
		;
}

static void *addon_entry(void *env, void *info)
{
	size_t argc = 1;
	void *callback, *self, *result = NULL;
	napi_get_cb_info(env, info, &argc, &callback, &self, NULL);
	addon_work();
	napi_call_function(env, self, callback, 0, NULL, &result);
	return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
	napi_create_function(env, "entry", 5, addon_entry, NULL, &exports);
	return exports;
}
