/* Turns HotSpot's description of itself into the layouts that the walker and the names need. */
#include "base/cleanup.h"
#include "bpf/unwind/state.h"
#include "runtime/hotspot/hotspot.h"

#define KNOWN_VERSIONS "11, 17, 21 and 25"
#define FIRST_WITHOUT_ZERO_BYTES 20
#define FIRST_WITHOUT_SWEEPER 20

/* The tables say nothing of frames or of encodings, so a release must have been tried. */
static bool is_known(uint32_t version)
{
	return version == 11 || version == 17 || version == 21 || version == 25;
}

static void lay_out_blobs(struct vm_structs *structs, struct hotspot_layout *layout)
{
	struct hotspot_offsets *at = &layout->at;
	uint16_t blob = at->blob = vm_structs_need(structs, "HeapBlock");
	at->block_used = vm_structs_need(structs, "HeapBlock::Header::_used");
	at->blob_name = blob + vm_structs_need(structs, "CodeBlob::_name");
	at->blob_size = blob + vm_structs_need(structs, "CodeBlob::_size");
	at->blob_header_size = blob + vm_structs_need(structs, "CodeBlob::_header_size");
	at->blob_frame_size = blob + vm_structs_need(structs, "CodeBlob::_frame_size");
	at->blob_frame_complete =
		blob + vm_structs_need(structs, "CodeBlob::_frame_complete_offset");
	at->blob_code =
		blob + vm_structs_need(structs, "CodeBlob::_code_begin CodeBlob::_code_offset");
	layout->has_code_offsets = vm_structs_get(structs, "CodeBlob::_code_offset") != 0;
	at->deopt_handler = blob + vm_structs_need(structs, "CompiledMethod::_deopt_handler_begin "
							    "nmethod::_deopt_handler_offset");
	at->deopt_handle_handler =
		blob + vm_structs_need(structs, "CompiledMethod::_deopt_mh_handler_begin "
						"nmethod::_deopt_mh_handler_offset");
	at->blob_copied = MAX(MAX(at->deopt_handler, at->deopt_handle_handler) + 8,
			      (int)(blob + vm_structs_need(structs, "CodeBlob")));
	at->compile_id = blob + vm_structs_need(structs, "nmethod::_compile_id");
	at->original_pc = blob + vm_structs_need(structs, "nmethod::_orig_pc_offset");
	at->compiled_method =
		blob + vm_structs_need(structs, "CompiledMethod::_method nmethod::_method");
	layout->nmethod_size = vm_structs_need(structs, "nmethod");
}

static void lay_out_methods(struct vm_structs *structs, struct hotspot_offsets *at,
			    struct hotspot *state)
{
	at->method_const = vm_structs_need(structs, "Method::_constMethod");
	at->const_pool = vm_structs_need(structs, "ConstMethod::_constants");
	at->const_size = vm_structs_need(structs, "ConstMethod::_constMethod_size");
	at->const_code_size = vm_structs_need(structs, "ConstMethod::_code_size");
	at->const_name = vm_structs_need(structs, "ConstMethod::_name_index");
	at->const_bytecode = vm_structs_need(structs, "ConstMethod");
	state->const_flags =
		vm_structs_need(structs, "ConstMethod::_flags ConstMethod::_flags._flags");
	state->has_lines_flag = vm_structs_need(
		structs,
		"ConstMethod::_has_linenumber_table ConstMethodFlags::_misc_has_linenumber_table");
	at->pool_holder = vm_structs_need(structs, "ConstantPool::_pool_holder");
	at->pool_entries = vm_structs_need(structs, "ConstantPool");
	at->pool_source_file = vm_structs_get(structs, "ConstantPool::_source_file_name_index");
	if (!at->pool_source_file)
		at->class_source_file =
			vm_structs_need(structs, "InstanceKlass::_source_file_name_index");
	at->class_name = vm_structs_need(structs, "Klass::_name");
	at->symbol_length = vm_structs_need(structs, "Symbol::_length");
	at->symbol_references =
		vm_structs_need(structs, "Symbol::_refcount Symbol::_hash_and_refcount");
	at->symbol_text = vm_structs_need(structs, "Symbol::_body");
}

static void lay_out_scopes(struct vm_structs *structs, uint16_t blob, struct scope_layout *at)
{
	at->place_size = vm_structs_need(structs, "PcDesc");
	at->place_pc = vm_structs_need(structs, "PcDesc::_pc_offset");
	at->place_scope = vm_structs_need(structs, "PcDesc::_scope_decode_offset");
	at->places = blob + vm_structs_need(structs, "nmethod::_scopes_pcs_offset");
	if (!vm_structs_get(structs, "nmethod::_immutable_data")) {
		at->places_end = blob + vm_structs_need(structs, "nmethod::_dependencies_offset");
		at->scopes = blob + vm_structs_need(structs, "CompiledMethod::_scopes_data_begin");
		at->methods = blob + vm_structs_need(structs, "nmethod::_metadata_offset");
		return;
	}
	at->immutable_data = blob + vm_structs_need(structs, "nmethod::_immutable_data");
	at->scopes = at->places_end =
		blob + vm_structs_need(structs, "nmethod::_scopes_data_offset");
	at->mutable_data = blob + vm_structs_need(structs, "CodeBlob::_mutable_data");
	at->methods = blob + vm_structs_need(structs, "CodeBlob::_relocation_size");
}

static int compare_heaps(const void *a, const void *b)
{
	return COMPARE(((const struct hotspot_heap *)a)->start,
		       ((const struct hotspot_heap *)b)->start);
}

static int read_heaps(struct attach_request *request, struct vm_structs *structs,
		      struct runtime_info *info)
{
	struct target_memory *memory = &request->memory;
	struct hotspot_layout *layout = &info->hotspot;
	uint64_t list = memory_u64(memory, vm_structs_need(structs, "CodeCache::_heaps"));
	uint32_t count = memory_u32(
		memory,
		list + vm_structs_need(structs,
				       "GrowableArrayBase::_len GenericGrowableArray::_len"));
	uint64_t heaps =
		memory_u64(memory, list + vm_structs_need(structs, "GrowableArray<int>::_data"));
	uint64_t low = vm_structs_need(structs, "VirtualSpace::_low_boundary");
	uint64_t start_at = vm_structs_need(structs, "CodeHeap::_memory") + low;
	uint64_t map_at = vm_structs_need(structs, "CodeHeap::_segmap") + low;
	uint64_t shift_at = vm_structs_need(structs, "CodeHeap::_log2_segment_size");
	info->claims[0] = (struct address_range){
		memory_u64(memory, vm_structs_need(structs, "CodeCache::_low_bound")),
		memory_u64(memory, vm_structs_need(structs, "CodeCache::_high_bound")),
	};
	if (!count)
		return -EAGAIN;
	if (count > HOTSPOT_MAX_HEAPS)
		return attach_refuse(request,
				     "a HotSpot with %u code heaps, and wick reads up to %d", count,
				     HOTSPOT_MAX_HEAPS);
	for (size_t i = 0; i < count; i++) {
		uint64_t heap = memory_u64(memory, heaps + i * sizeof(heap));
		layout->heaps[i] = (struct hotspot_heap){ memory_u64(memory, heap + start_at),
							  memory_u64(memory, heap + map_at) };
		layout->segment_shift = memory_u32(memory, heap + shift_at);
	}
	qsort(layout->heaps, count, sizeof(*layout->heaps), compare_heaps);
	return 0;
}

static bool fits_buffers(const struct hotspot_layout *layout, const struct scope_layout *scopes)
{
	const size_t scratch = SCRATCH_WORDS * sizeof(uint64_t);
	return layout->at.blob_copied <= scratch && layout->at.const_bytecode <= scratch &&
	       layout->at.blob + layout->nmethod_size <= HOTSPOT_MAX_HEADER && scopes->place_size &&
	       layout->at.symbol_text <= sizeof(uint64_t);
}

static int check_version(struct attach_request *request, struct vm_structs *structs, uint32_t *ret)
{
	uint64_t address = vm_structs_get(structs, "Abstract_VM_Version::_vm_major_version");
	if (!address)
		return attach_refuse(request, "a HotSpot that does not state its version");
	/* Until Java 8 that was HotSpot's own number. */
	if (!vm_structs_get(structs, "Abstract_VM_Version::_vm_security_version"))
		return attach_refuse(request, "Java 8 or older, and wick reads " KNOWN_VERSIONS);
	*ret = memory_u32(&request->memory, address);
	if (!*ret)
		return -EAGAIN;
	return is_known(*ret)
		       ? 0
		       : attach_refuse(request, "Java %u, and wick reads " KNOWN_VERSIONS, *ret);
}

int hotspot_attach(struct attach_request *request, struct attachment *out)
{
	CLEANUP(vm_structs_drop) struct vm_structs structs = { 0 };
	uint32_t version = 0;
	int err = vm_structs_read(request, &structs);
	err = err ? err : check_version(request, &structs, &version);
	if (err)
		return err;
	struct hotspot state = { .skips_zero_byte = version >= FIRST_WITHOUT_ZERO_BYTES,
				 .routine_list = attach_address(request, "stub_routines") };
	struct hotspot_layout *layout = &out->info.hotspot;
	lay_out_blobs(&structs, layout);
	lay_out_methods(&structs, &layout->at, &state);
	lay_out_scopes(&structs, layout->at.blob, &state.scopes);
	/* The interpreter is made after the heaps, so they are complete if it is. */
	err = hotspot_read_interpreter(&request->memory, &structs, layout);
	err = err ? err : read_heaps(request, &structs, &out->info);
	if (structs.missing)
		return attach_refuse(request, "a build of Java %u that does not describe %.*s",
				     version, (int)strcspn(structs.missing, " "), structs.missing);
	if (!fits_buffers(layout, &state.scopes))
		return attach_refuse(request, "a build of Java %u with structures of unknown size",
				     version);
	if (err)
		return err;
	state.has_sweeper = version < FIRST_WITHOUT_SWEEPER;
	hotspot_find_epochs(request, &structs, &state, layout);
	out->state = must_copy(&state, sizeof(state));
	return 0;
}
