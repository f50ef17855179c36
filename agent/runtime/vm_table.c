#include "runtime/vm_table.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/perf_map/perf_maps.h"

#define MAX_VMS 16384
#define MAX_NOTICES 256
#define FIRST_RETRY (50 * MILLISECOND)
#define MAX_ATTEMPTS 16
/* Counts come up to a round after their samples, and may then wait for files. */
#define AFTERLIFE (30 * SECOND)
#define IDLE_TIME (15 * SECOND)

struct vm_table {
	struct vm_table_options options;
	struct vm_services services;
	struct hashmap by_serial; /* Holds the references. */
	struct hashmap by_process;
	uint32_t last_serial, nr_in_kernel;
	bool wants_room;
	struct intern notices;
	struct perf_maps *perf_maps;
};

struct attach_job {
	struct job job;
	struct vm_table *table;
	struct vm *vm;
	struct attach_request request;
	struct attachment result;
	int err;
};

int vm_table_new(struct loop *loop, const struct vm_table_options *options, struct vm_table **ret)
{
	static const struct workers_options readers = {
		.name = "wick-runtime",
		.max_threads = 8,
		.max_queued = MAX_VMS,
		.stall_ns = 100 * MILLISECOND,
		.hang_ns = 5 * SECOND,
	};
	CLEANUP(memory_drop) struct vm_table *table = NEW(struct vm_table);
	*table = (struct vm_table){ .options = *options,
				    .services.on_progress = options->on_progress,
				    .services.names.ring_size = options->settings->ring_size,
				    .by_serial = HASHMAP_OF(uint32_t),
				    .by_process = HASHMAP_OF(struct process_id) };
	int err = workers_new(loop, &readers, &table->services.workers);
	if (err)
		return err;
	table->perf_maps = perf_maps_new(&table->services, &table->last_serial);
	*ret = MOVE(table);
	return 0;
}

static void retire(struct vm_table *table, struct vm *vm)
{
	if (vm->in_kernel) {
		bpf_map_delete_elem(table->options.map_fd, &vm->process->id);
		table->options.control->has_runtimes = --table->nr_in_kernel > 0;
	}
	hashmap_remove(&table->by_process, &vm->process->id);
	process_release(MOVE(vm->process));
	vm->in_kernel = false;
	vm->seen_ns = clock_now_ns();
}

void vm_table_free(struct vm_table *table)
{
	if (!table)
		return;
	workers_free(table->services.workers);
	perf_maps_free(table->perf_maps);
	struct vm *vm;
	HASHMAP_EACH(vm, &table->by_serial)
		vm_release(vm);
	hashmap_drop(&table->by_serial);
	hashmap_drop(&table->by_process);
	name_cache_drop(&table->services.names);
	intern_drop(&table->notices);
	free(table);
}

struct vm *vm_table_of(const struct vm_table *table, const struct process *process)
{
	return hashmap_get(&table->by_process, &process->id);
}

struct vm *vm_table_numbered(const struct vm_table *table, uint32_t serial)
{
	return serial ? hashmap_get(&table->by_serial, &serial) : NULL;
}

static void tell_kernel(struct vm_table *table, struct vm *vm)
{
	if (table->nr_in_kernel == table->options.map_capacity) {
		table->wants_room |= clock_now_ns() - vm->seen_ns < IDLE_TIME;
		return;
	}
	vm->in_kernel = !bpf_map_update_elem(table->options.map_fd, &vm->process->id,
					     &vm->attachment.info, BPF_ANY);
	table->nr_in_kernel += vm->in_kernel;
	note_map_change(table->options.control);
	if (vm->in_kernel)
		log_debug("reading the %s frames of process %d", vm->runtime->name,
			  vm->process->pid);
	table->options.control->has_runtimes = table->nr_in_kernel > 0;
}

static bool is_news(struct vm_table *table, const char *text)
{
	uint32_t count = intern_count(&table->notices);
	return count < MAX_NOTICES && intern_add(&table->notices, text, strlen(text)) == count;
}

static void give_notice(struct vm_table *table, const struct attach_job *attach)
{
	const char *path = attach->vm->region->file->path;
	if (attach->request.memory.err == -EPERM) {
		if (is_news(table, ""))
			log_warning(
				"may not read the memory of process %d, so it and others like it have only native frames; give wick CAP_SYS_PTRACE",
				attach->request.memory.pid);
		return;
	}
	CLEANUP(memory_drop)
	char *text = must_format("%s is %s", path,
				 attach->err == -EAGAIN ? "a runtime that could not be read"
							: attach->request.problem);
	if (is_news(table, text))
		log_warning("%s; its processes have only native frames", text);
}

static void settle_attempt(struct vm_table *table, struct attach_job *attach)
{
	struct vm *vm = attach->vm;
	int read_err = attach->request.memory.err;
	if (!attach->err) {
		vm->attachment = attach->result;
		attach->result.state = NULL;
		vm->phase = VM_READY;
		if (vm->process)
			tell_kernel(table, vm);
	} else if (attach->err == -EAGAIN && read_err != -EPERM && ++vm->attempts < MAX_ATTEMPTS) {
		vm->failed_ns = vm->attempt_ns;
		vm->retry_ns = clock_now_ns() + (FIRST_RETRY << vm->attempts / 2);
	} else {
		vm->phase = VM_REFUSED;
		if (read_err != -ESRCH && vm_pid(vm))
			give_notice(table, attach);
	}
}

static void run_attach(struct job *job)
{
	struct attach_job *attach = CONTAINER_OF(job, struct attach_job, job);
	attach->err = attach->vm->runtime->attach(&attach->request, &attach->result);
}

static void end_attach(struct job *job, bool cancelled)
{
	struct attach_job *attach = CONTAINER_OF(job, struct attach_job, job);
	struct vm *vm = attach->vm;
	vm->busy = false;
	if (!cancelled) {
		settle_attempt(attach->table, attach);
		vm->services->on_progress.fire(vm->services->on_progress.context);
	}
	if (attach->result.state)
		vm->runtime->free_state(attach->result.state);
	clues_drop(&attach->request.clues);
	vm_release(vm);
	free(attach);
}

/* V8 maps some of its file's code a second time, and the loader's mapping starts before that. */
static uint64_t find_bias(const struct vm *vm)
{
	const struct region *first = vm->region;
	size_t len;
	struct region *const *regions = address_space_regions(&vm->process->space, &len);
	for (size_t i = 0; i < len; i++)
		if (region_same_file(regions[i], first) && regions[i]->offset < first->offset)
			first = regions[i];
	return first->start -
	       binary_mapped_address(vm->region->binary, first->offset, first->end - first->start);
}

static void start_attach(struct vm_table *table, struct vm *vm)
{
	const struct region *region = vm->region;
	struct attach_job *attach = NEW(struct attach_job);
	*attach = (struct attach_job){
		.job = { run_attach, end_attach, vm->attachment.info.serial },
		.table = table,
		.vm = vm_share(vm),
		.request.memory.pid = vm_pid(vm),
		.request.bias = find_bias(vm),
		.request.code_address = (uint64_t)binary_first_chunk_id(region->binary)
					<< CHUNK_SHIFT,
		.result = vm->attachment,
	};
	vm->attempt_ns = clock_now_ns();
	binary_copy_clues(region->binary, &attach->request.clues);
	vm->busy = true;
	if (workers_submit(table->services.workers, &attach->job))
		end_attach(&attach->job, true);
}

void vm_table_notice(struct vm_table *table, struct process *process, struct region *region)
{
	unsigned kind = region->binary ? binary_runtime(region->binary) : RUNTIME_NONE;
	if (kind >= NR_RUNTIMES || !runtimes[kind] ||
	    !(table->options.settings->runtimes >> kind & 1))
		return;
	struct vm *vm = vm_table_of(table, process);
	if (vm) {
		vm->seen_ns = clock_now_ns();
		return;
	}
	if (table->by_serial.len >= MAX_VMS || process_has_gone(process))
		return;
	vm = NEW(struct vm);
	*vm = (struct vm){
		.references = 1,
		.services = &table->services,
		.runtime = runtimes[kind],
		.attachment = { .info = { ++table->last_serial, kind, runtimes[kind]->traits },
				.seed = table->options.settings->hash_seed },
		.process = process_share(process),
		.region = region_share(region),
		.seen_ns = clock_now_ns(),
	};
	hashmap_put(&table->by_serial, &vm->attachment.info.serial, vm);
	hashmap_put(&table->by_process, &process->id, vm);
	start_attach(table, vm);
}

struct vm *vm_table_perf_map(struct vm_table *table, struct process *process, uint64_t address,
			     uint64_t when_ns, struct frame *ret)
{
	if (!(table->options.settings->runtimes >> RUNTIME_PERF_MAP & 1))
		return NULL;
	return perf_maps_frame(table->perf_maps, process, address, when_ns, ret);
}

void vm_table_receive_piece(struct vm_table *table, const struct piece_record *piece)
{
	const struct vm *vm = vm_table_numbered(table, piece->runtime);
	if (vm)
		name_cache_add_piece(&table->services.names, vm_name_scope(vm), piece);
}

void vm_table_receive_stack(struct vm_table *table, const struct stack_record *record,
			    const struct frame *frames)
{
	struct vm *vm = vm_table_numbered(table, record->runtime);
	if (!vm)
		return;
	vm->seen_ns = clock_now_ns();
	for (size_t i = 0; i < record->nr_frames; i++)
		if (frames[i].kind >= FRAME_RUNTIME)
			vm_want_name(vm, frames[i]);
}

static void tend(struct vm_table *table, struct vm *vm, uint64_t now, bool wants_room)
{
	if (process_has_gone(vm->process) ||
	    (wants_room && vm->in_kernel && now > vm->seen_ns + IDLE_TIME))
		retire(table, vm);
	else if (vm->phase == VM_STARTING && !vm->busy && now >= vm->retry_ns)
		start_attach(table, vm);
	else if (vm->phase == VM_READY && !vm->in_kernel && now < vm->seen_ns + IDLE_TIME)
		tell_kernel(table, vm);
}

void vm_table_evict(struct vm_table *table)
{
	name_cache_evict(&table->services.names);
}

void vm_table_sync(struct vm_table *table)
{
	uint64_t now = clock_now_ns();
	perf_maps_sync(table->perf_maps);
	bool wants_room = table->wants_room;
	table->wants_room = false;
	struct vm *vm;
	HASHMAP_EACH(vm, &table->by_serial) {
		if (vm->process)
			tend(table, vm, now, wants_room);
		vm_fetch_names(vm);
		if (!vm->process && now > vm->seen_ns + AFTERLIFE)
			vm_release(hashmap_remove(&table->by_serial, &vm->attachment.info.serial));
	}
}
