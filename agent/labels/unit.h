/* The names of systemd units, without what changes from one run to the next. */
#pragma once
#include "base/buffer.h"

/* Both append to @out, and append nothing for a unit that says nothing: a login session, say. */

/* "sshd@.service" for a connection's instance; a lasting unit's name as it is. */
void unit_lasting_name(const char *unit, struct buffer *out);
/* "postgresql" for "postgresql@16-main.service". */
void unit_service_name(const char *unit, struct buffer *out);
