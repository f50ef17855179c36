/* OpenTelemetry's thread-local variable. Built into a program or a library, under each TLS model.
 */
#ifndef VISIBILITY
#define VISIBILITY "default"
#endif
#ifndef ALIGNMENT
#define ALIGNMENT 64
#endif

/* So that it is at neither end of its block, whose alignment is not the usual one. */
__thread char before_it[72] __attribute__((aligned(ALIGNMENT))) = { 1 };
__thread void *otel_thread_ctx_v1 __attribute__((visibility(VISIBILITY)));
__thread char after_it[20];

void attach_record(void *record);

void attach_record(void *record)
{
	otel_thread_ctx_v1 = record;
}
