#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "status/request.h"

int reply_refuse(struct reply *reply, enum reply_status status, const char *format, ...)
{
	char reason[1024], printable[2048];
	va_list arguments;
	va_start(arguments, format);
	(void)vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);

	buffer_drop(&reply->body);
	*reply = (struct reply){ .status = status };
	buffer_format(&reply->body, "%s\n", text_printable(printable, sizeof(printable), reason));
	return -EINVAL;
}
