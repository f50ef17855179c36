/* Makes pushes: from a part of a window, or from a push that a server found too large. */
#pragma once
#include "export/backend.h"
#include "export/push.h"

struct push request_make(const struct backend *backend, const struct part *part,
			 const char *type_name);

/*
 * Each half gets half of the stacks and one half of the time, so that backends tell them from each
 * other and from the window's other parts. False if @push cannot be made smaller.
 */
bool request_halve(const struct backend *backend, const struct push *push, struct push halves[2]);
