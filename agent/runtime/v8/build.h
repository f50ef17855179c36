/* Works out where one build of V8 keeps things. */
#pragma once
#include "runtime/runtime.h"
#include "runtime/v8/heap.h"

/* Returns as a runtime's attach() does. @ret is all zeros. */
int v8_build_read(struct attach_request *request, struct v8_build *ret);
