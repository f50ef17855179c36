/* CRuby: checks the version, and works out where this process keeps things. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "runtime/ruby/ruby.h"

static const struct ruby_offsets versions[] = {
#include "runtime/ruby/layouts.inc"
};

#if defined(__aarch64__)
#define GLIBC_VECTOR 0
#define MUSL_VECTOR (-8)
#else
#define GLIBC_VECTOR 8
#define MUSL_VECTOR 8
#endif
/* What a descriptor holds is an offset from the thread pointer if it is nearer zero than this. */
#define MAX_FIXED_OFFSET (4 * MIB)
#define MAX_MODULES 65536

static bool use_vector(const struct attach_request *request, uint64_t module,
		       struct ruby_locals *out)
{
	bool is_glibc = attach_clue(request, "glibc");
	out->vector = is_glibc ? GLIBC_VECTOR : MUSL_VECTOR;
	out->vector_entry = module * (is_glibc ? 16 : 8);
	return module && module < MAX_MODULES;
}

/* The loader has left where a library's thread-local variables are in the library's GOT. */
static bool find_locals(struct attach_request *request, struct ruby_locals *out)
{
	struct target_memory *memory = &request->memory;
	*out = (struct ruby_locals){ (int32_t)attach_clue(request, "locals"),
				     MIN(attach_clue(request, "locals_size"), RUBY_MAX_LOCALS) };
	if (attach_clue(request, "tls_module"))
		return use_vector(request,
				  memory_u64(memory, attach_address(request, "tls_module")), out);
	if (!attach_clue(request, "tls_offset"))
		return true;
	uint64_t value = memory_u64(memory, attach_address(request, "tls_offset"));
	if (value + MAX_FIXED_OFFSET >= 2 * MAX_FIXED_OFFSET)
		return use_vector(request, memory_u64(memory, value), out);
	out->offset += (int32_t)(value - attach_clue(request, "tls_addend"));
	return value != 0;
}

static const struct ruby_offsets *offsets_of(const struct attach_request *request)
{
	for (size_t i = 0; i < ARRAY_LEN(versions); i++)
		if (versions[i].major == attach_clue(request, "major") &&
		    versions[i].minor == attach_clue(request, "minor"))
			return &versions[i];
	return NULL;
}

static int ruby_attach(struct attach_request *request, struct attachment *out)
{
	char version[48];
	(void)snprintf(version, sizeof(version), "%u.%u", (unsigned)attach_clue(request, "major"),
		       (unsigned)attach_clue(request, "minor"));
	const struct ruby_offsets *at = offsets_of(request),
				  *last = &versions[ARRAY_LEN(versions) - 1];
	if (!at)
		return attach_refuse(request, "Ruby %s, and wick reads %u.%u to %u.%u", version,
				     versions->major, versions->minor, last->major, last->minor);
	if (attach_clue(request, "unreleased"))
		return attach_refuse(request, "a preview of Ruby %s, and wick reads only releases",
				     version);
	if (!attach_clue(request, "loop") || !attach_clue(request, "locals_size") ||
	    !attach_clue(request, "known_class"))
		return attach_refuse(request,
				     "a build of Ruby %s in which wick cannot find the interpreter",
				     version);

	struct ruby_reader reader;
	ruby_reader_init(&reader, out, &request->memory);
	struct ruby_layout *layout = &reader.walk.runtime.ruby;
	*layout = (struct ruby_layout){
		.at = *at,
		.text = attach_address(request, "text"),
		.text_size = attach_clue(request, "text_size"),
		.bytecode_loop = attach_address(request, "bytecode_loop"),
		.bytecode_loop_size = attach_clue(request, "bytecode_loop_size"),
	};
	int err = ruby_find_landmarks(&reader, request, version);
	if (err)
		return err;
	if (!find_locals(request, &layout->locals))
		return attach_refuse(request, "a build of Ruby %s whose threads wick cannot find",
				     version);
	out->info.ruby = *layout;
	out->loop[0] = attach_range(request, "loop", "loop_size");
	out->loop_part = attach_range(request, "bytecode_loop", "bytecode_loop_size");
	out->state = ruby_new_state();
	return 0;
}

static bool is_plumbing(const char *function)
{
	static const char *const prefixes[] = {
		"vm_",
		"rb_vm_",
		"invoke_",
		"call_cfunc",
		"ractor_safe_call_cfunc",
		"rb_yield",
		"rb_funcall",
		"rb_call0",
		"rb_iterate",
		"rb_block_call",
		"rb_proc_call",
		"jit_exec",
		"yield_under",
		"send_internal",
	};
	return text_starts_with_any(function, prefixes, ARRAY_LEN(prefixes));
}

const struct runtime ruby_runtime = {
	.name = "ruby",
	.traits = RUNTIME_WALKS_AHEAD | RUNTIME_CLAIMS_ANONYMOUS | RUNTIME_TELLS_HEIRS_APART |
		  RUNTIME_COUNTS_FROM_ROOT | RUNTIME_HAS_COROUTINES,
	.wrapper_kind = FRAME_RUNTIME + RUBY_C_METHOD,
	.attach = ruby_attach,
	.describe = ruby_describe,
	.free_state = ruby_free_state,
	.is_plumbing = is_plumbing,
};
