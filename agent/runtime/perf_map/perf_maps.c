#include "runtime/perf_map/perf_maps.h"

#include "base/clock.h"
#include "runtime/perf_map/source.h"

#define MAX_PROCESSES 1024
#define READING_INTERVAL (500 * MILLISECOND)
#define SEARCHING_INTERVAL (5 * SECOND)
/* Counts come up to a round after their samples, and may then wait for files. */
#define COUNTS_DELAY (30 * SECOND)
#define IDLE_TIME (5 * MINUTE)
#define NR_MARKS (COUNTS_DELAY / READING_INTERVAL)

/* A map has no times in it, so what was written between two readings counts from the first. */
struct mark {
	uint64_t since_ns, version;
};

struct followed {
	struct vm *vm;
	uint64_t read_ns; /* When the last reading began. */
	uint64_t gone_ns;
	VEC(struct mark) marks; /* None until the file has been found. */
};

struct perf_maps {
	struct vm_services *services;
	uint32_t *last_serial;
	struct hashmap by_process;
};

struct reading_job {
	struct job job;
	struct followed *followed; /* NULL for the job that closes the file. */
	struct vm *vm;
	pid_t pid;
	uint64_t since_ns;
};

struct perf_maps *perf_maps_new(struct vm_services *services, uint32_t *last_serial)
{
	struct perf_maps *maps = NEW(struct perf_maps);
	*maps = (struct perf_maps){ services, last_serial, HASHMAP_OF(struct process_id) };
	return maps;
}

static void followed_free(struct followed *followed)
{
	vm_release(followed->vm);
	vec_free(&followed->marks);
	free(followed);
}

void perf_maps_free(struct perf_maps *maps)
{
	struct followed *followed;
	HASHMAP_EACH(followed, &maps->by_process)
		followed_free(followed);
	hashmap_drop(&maps->by_process);
	free(maps);
}

static void run_reading(struct job *job)
{
	const struct reading_job *reading = CONTAINER_OF(job, struct reading_job, job);
	perf_source_refresh(reading->vm->attachment.state, reading->pid);
}

static void add_mark(struct followed *followed, struct mark mark)
{
	if (followed->marks.len &&
	    followed->marks.items[followed->marks.len - 1].version == mark.version)
		return;
	if (followed->marks.len == NR_MARKS)
		vec_shift(&followed->marks);
	vec_push(&followed->marks, mark);
}

static void end_reading(struct job *job, bool cancelled)
{
	struct reading_job *reading = CONTAINER_OF(job, struct reading_job, job);
	struct vm *vm = reading->vm;
	const struct perf_source *source = vm->attachment.state;
	vm->busy = false;
	if (!cancelled && reading->followed && source->reader.fd >= 0)
		add_mark(reading->followed,
			 (struct mark){ reading->since_ns, source->reader.version });
	if (!cancelled)
		vm_fetch_names(vm);
	vm_release(vm);
	free(reading);
}

static void start_reading(struct followed *followed, uint64_t now)
{
	struct vm *vm = followed->vm;
	struct reading_job *reading = NEW(struct reading_job);
	*reading = (struct reading_job){ { run_reading, end_reading, vm->attachment.info.serial },
					 followed,
					 vm_share(vm),
					 followed->gone_ns ? 0 : vm_pid(vm),
					 followed->read_ns };
	followed->read_ns = now;
	vm->busy = true;
	if (workers_submit(vm->services->workers, &reading->job))
		end_reading(&reading->job, true);
}

static void run_closing(struct job *job)
{
	perf_source_close(CONTAINER_OF(job, struct reading_job, job)->vm->attachment.state);
}

/* A window may hold the vm for hours. Closing can wait for a FUSE server, or for a disk. */
static bool start_closing(struct vm *vm)
{
	struct reading_job *closing = NEW(struct reading_job);
	*closing = (struct reading_job){ { run_closing, end_reading, vm->attachment.info.serial },
					 .vm = vm_share(vm) };
	vm->busy = true;
	int err = workers_submit(vm->services->workers, &closing->job);
	if (err)
		end_reading(&closing->job, true);
	return !err;
}

static struct followed *start_following(struct perf_maps *maps, struct process *process)
{
	if (maps->by_process.len == MAX_PROCESSES || process_has_gone(process))
		return NULL;
	struct followed *followed = NEW(struct followed);
	followed->vm = NEW(struct vm);
	*followed->vm = (struct vm){
		.references = 1,
		.services = maps->services,
		.runtime = &perf_map_runtime,
		.attachment = { .info = { ++*maps->last_serial, RUNTIME_PERF_MAP },
				.state = perf_source_new(process->id.start_ns) },
		.phase = VM_READY,
		.process = process_share(process),
	};
	hashmap_put(&maps->by_process, &process->id, followed);
	start_reading(followed, clock_now_ns());
	return followed;
}

struct vm *perf_maps_frame(struct perf_maps *maps, struct process *process, uint64_t address,
			   uint64_t when_ns, struct frame *ret)
{
	struct followed *followed = hashmap_get(&maps->by_process, &process->id);
	followed = followed ? followed : start_following(maps, process);
	if (!followed)
		return NULL;
	followed->vm->seen_ns = MAX(followed->vm->seen_ns, when_ns);
	size_t count = followed->marks.len;
	while (count > 1 && followed->marks.items[count - 1].since_ns > when_ns)
		count--;
	*ret = perf_source_frame(address, count ? followed->marks.items[count - 1].version : 0);
	/* A map that is not there yet may be by the window's end, when all names are asked for. */
	if (count)
		vm_want_name(followed->vm, *ret);
	return followed->vm;
}

/* False once it is of no more use. */
static bool tend(struct followed *followed, uint64_t now)
{
	struct vm *vm = followed->vm;
	if (vm->busy)
		return true;
	/* Their entries may yet be written. */
	intern_drop(&vm->nameless);
	uint64_t interval = followed->marks.len ? READING_INTERVAL : SEARCHING_INTERVAL;
	if (followed->gone_ns ? now > followed->gone_ns + COUNTS_DELAY
			      : now > vm->seen_ns + IDLE_TIME)
		return false;
	if (!followed->gone_ns && process_has_gone(vm->process)) {
		followed->gone_ns = now;
		start_reading(followed, now);
	} else if (!followed->gone_ns && now < vm->seen_ns + COUNTS_DELAY &&
		   now >= followed->read_ns + interval) {
		start_reading(followed, now);
	}
	vm_fetch_names(vm);
	return true;
}

void perf_maps_sync(struct perf_maps *maps)
{
	uint64_t now = clock_now_ns();
	struct followed *followed;
	HASHMAP_EACH(followed, &maps->by_process) {
		if (tend(followed, now) || !start_closing(followed->vm))
			continue;
		hashmap_remove(&maps->by_process, &followed->vm->process->id);
		process_release(MOVE(followed->vm->process));
		followed_free(followed);
	}
}
