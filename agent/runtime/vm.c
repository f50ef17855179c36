#include "runtime/vm.h"

#include "base/clock.h"

#define MAX_WANTED 65536
#define MAX_NAMELESS 4096
/* A batch must not push its own names out of the cache before a window has taken them. */
#define MAX_JOB_FRAMES 4096
#define MAX_JOB_BYTES MIB
#define MAX_JOB_PIECES (4 * MIB)
/* Then the other processes get their turn. */
#define JOB_TIME (200 * MILLISECOND)

struct span {
	size_t offset, len;
};

struct answer {
	struct span pieces, names;
	bool is_named;
};

struct naming_job {
	struct job job;
	struct vm *vm;
	pid_t pid;
	struct intern frames;
	struct answer *answers; /* One for each frame. */
	uint32_t nr_prepared, nr_answered;
	struct buffer pieces, names;
};

struct vm *vm_share(struct vm *vm)
{
	vm->references++;
	return vm;
}

void vm_release(struct vm *vm)
{
	if (!vm || --vm->references)
		return;
	if (vm->attachment.state)
		vm->runtime->free_state(vm->attachment.state);
	process_release(vm->process);
	region_release(vm->region);
	intern_drop(&vm->wanted);
	intern_drop(&vm->nameless);
	free(vm);
}

pid_t vm_pid(const struct vm *vm)
{
	return vm->process && !vm->process->ended_ns ? vm->process->pid : 0;
}

uint64_t vm_name_scope(const struct vm *vm)
{
	return vm->runtime->traits & RUNTIME_HASHES_NAMES ? 0 : vm->attachment.info.serial;
}

static struct name_key key_of(const struct vm *vm, struct frame frame)
{
	return (struct name_key){ vm_name_scope(vm), frame };
}

int vm_describe(struct vm *vm, struct frame frame, struct source_frame out[MAX_INLINE_DEPTH])
{
	return name_cache_get(&vm->services->names, key_of(vm, frame), out);
}

static bool holds_frame(const struct intern *frames, struct frame frame)
{
	uint32_t id;
	return frames && intern_find(frames, &frame, sizeof(frame), &id);
}

void vm_want_name(struct vm *vm, struct frame frame)
{
	if (vm_describe(vm, frame, NULL) < 0 && !holds_frame(vm->being_named, frame) &&
	    !holds_frame(&vm->nameless, frame) && intern_count(&vm->wanted) < MAX_WANTED)
		intern_add(&vm->wanted, &frame, sizeof(frame));
}

bool vm_names_pending(const struct vm *vm)
{
	return vm->being_named || intern_count(&vm->wanted);
}

bool vm_hangs(const struct vm *vm)
{
	return vm->busy && workers_lane_hangs(vm->services->workers, vm->attachment.info.serial);
}

static struct frame frame_at(const struct naming_job *naming, uint32_t id)
{
	return *(const struct frame *)intern_bytes(&naming->frames, id);
}

static struct cursor bytes_of(const struct buffer *buffer, struct span span)
{
	return cursor_over(span.len ? buffer->data + span.offset : NULL, span.len);
}

static void describe_frames(struct job *job)
{
	struct naming_job *naming = CONTAINER_OF(job, struct naming_job, job);
	const struct vm *vm = naming->vm;
	uint64_t until_ns = clock_now_ns() + JOB_TIME;
	do {
		struct answer *answer = &naming->answers[naming->nr_answered];
		struct target_memory memory = { naming->pid,
						bytes_of(&naming->pieces, answer->pieces) };
		size_t start = naming->names.len;
		answer->is_named = vm->runtime->describe(&vm->attachment, &memory,
							 frame_at(naming, naming->nr_answered),
							 &naming->names);
		answer->names = (struct span){ start, naming->names.len - start };
	} while (++naming->nr_answered < naming->nr_prepared && naming->names.len < MAX_JOB_BYTES &&
		 clock_now_ns() < until_ns);
}

static void take_answers(struct vm *vm, const struct naming_job *naming)
{
	for (uint32_t id = 0; id < intern_count(&naming->frames); id++) {
		struct frame frame = frame_at(naming, id);
		if (id >= naming->nr_answered) {
			vm_want_name(vm, frame);
		} else if (naming->answers[id].is_named) {
			name_cache_put(&vm->services->names, key_of(vm, frame),
				       bytes_of(&naming->names, naming->answers[id].names));
		} else {
			if (intern_count(&vm->nameless) == MAX_NAMELESS)
				intern_drop(&vm->nameless);
			intern_add(&vm->nameless, &frame, sizeof(frame));
		}
	}
}

static void end_naming(struct job *job, bool cancelled)
{
	struct naming_job *naming = CONTAINER_OF(job, struct naming_job, job);
	struct vm *vm = naming->vm;
	vm->busy = false;
	vm->being_named = NULL;
	if (!cancelled) {
		take_answers(vm, naming);
		vm->nr_batches++;
		vm_fetch_names(vm);
		vm->services->on_progress.fire(vm->services->on_progress.context);
	}
	vm_release(vm);
	intern_drop(&naming->frames);
	buffer_drop(&naming->pieces);
	buffer_drop(&naming->names);
	free(naming->answers);
	free(naming);
}

void vm_fetch_names(struct vm *vm)
{
	uint32_t count = MIN(intern_count(&vm->wanted), MAX_JOB_FRAMES);
	if (vm->busy || !count)
		return;
	struct naming_job *naming = NEW(struct naming_job);
	*naming = (struct naming_job){
		.job = { describe_frames, end_naming, vm->attachment.info.serial },
		.vm = vm_share(vm),
		.pid = vm_pid(vm),
		.frames = vm->wanted,
		.answers = must_calloc(count, sizeof(struct answer)),
	};
	vm->wanted = (struct intern){ 0 };
	for (; naming->nr_prepared < count && naming->pieces.len < MAX_JOB_PIECES;
	     naming->nr_prepared++) {
		struct cursor pieces = name_cache_pieces(
			&vm->services->names, key_of(vm, frame_at(naming, naming->nr_prepared)));
		naming->answers[naming->nr_prepared].pieces =
			(struct span){ naming->pieces.len, pieces.len };
		if (pieces.len)
			buffer_append(&naming->pieces, pieces.data, pieces.len);
	}
	vm->busy = true;
	vm->being_named = &naming->frames;
	if (workers_submit(vm->services->workers, &naming->job))
		end_naming(&naming->job, true);
}
