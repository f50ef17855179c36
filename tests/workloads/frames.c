/* frames SHAPE SECONDS: spends its time under one unusual kind of frame. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define REPEAT(times)                                                                      \
	for (double until = thread_cpu_seconds() + seconds; thread_cpu_seconds() < until;) \
		for (int i = 0; i < (times); i++)

static double seconds;
static volatile size_t some_size = 200;
static char other_stack[256 << 10] __attribute__((aligned(16)));

static OWN_FRAME void spin(void)
{
	burn(seconds);
}

static OWN_FRAME void plain(void)
{
	spin();
	STAY();
}

static OWN_FRAME void with_alloca(void)
{
	USE(alloca(some_size));
	spin();
	STAY();
}

/* Arguments on the stack, alloca and over-alignment together make gcc dereference the CFA. */
static OWN_FRAME void realigned_inner(int a, int b, int c, int d, int e, int f, int g, int h)
{
	char aligned[64] __attribute__((aligned(64)));
	USE(aligned);
	USE(alloca(some_size + a + b + c + d + e + f + g + h));
	spin();
	STAY();
}

static OWN_FRAME void realigned(void)
{
	realigned_inner(1, 2, 3, 4, 5, 6, 7, 8);
	STAY();
}

static OWN_FRAME void large_frame(void)
{
	char room[40000];
	USE(room);
	spin();
	STAY();
}

static OWN_FRAME _Noreturn void never_returns(void)
{
	spin();
	exit(0);
}

static OWN_FRAME void ends_in_call(void)
{
	never_returns();
}

static OWN_FRAME void handler(int number)
{
	spin();
	_exit(0);
}

/* The trap is the function's first instruction, so looking one byte back would name another. */
static OWN_FRAME void traps(void)
{
	__builtin_trap();
}

static void (*volatile trap)(void) = traps;

static inline __attribute__((always_inline)) void take_signal(int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
	sigaction(SIGILL, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	trap();
	STAY();
}

static OWN_FRAME void signalled(void)
{
	take_signal(0);
}

static OWN_FRAME void alternate_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	take_signal(SA_ONSTACK);
}

static OWN_FRAME void *thread_start(void *argument)
{
	if (!argument)
		spin();
	return NULL;
}

static OWN_FRAME void threaded(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, thread_start, NULL);
	pthread_join(thread, NULL);
}

static OWN_FRAME void many_threads(void)
{
	REPEAT(10)
	{
		pthread_t thread;
		pthread_create(&thread, NULL, thread_start, &thread);
		pthread_join(thread, NULL);
	}
}

static OWN_FRAME void vforks(void)
{
	REPEAT(10)
	{
		pid_t child = vfork(); // NOLINT: its frame is what is tested.
		if (!child)
			_exit(0);
		waitpid(child, NULL, 0);
	}
}

static OWN_FRAME void jump_back(jmp_buf place)
{
	longjmp(place, 1);
}

static OWN_FRAME void jump_once(void)
{
	jmp_buf place;
	if (!setjmp(place))
		jump_back(place);
}

static OWN_FRAME void long_jumps(void)
{
	REPEAT(10000)
	jump_once();
}

static OWN_FRAME void coroutine(void)
{
#ifdef __GLIBC__
	ucontext_t outer, inner;
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	inner.uc_link = &outer;
	makecontext(&inner, plain, 0);
	swapcontext(&outer, &inner);
#endif
}

static OWN_FRAME void reads_clock(void)
{
	struct timespec now;
	REPEAT(10000)
	clock_gettime(CLOCK_MONOTONIC, &now);
}

/* With LD_BIND_NOT set, each of these calls goes through the loader. */
static OWN_FRAME void calls_library(void)
{
	REPEAT(10000)
	USE((uintptr_t)pthread_self() + (uintptr_t)pthread_getspecific(0));
}

static OWN_FRAME int compare_slowly(const void *a, const void *b)
{
	never_returns();
}

static OWN_FRAME void called_back(void)
{
	int numbers[2] = { 0 };
	qsort(numbers, 2, sizeof(*numbers), compare_slowly);
}

/* Mostly the C library's own code. */
static OWN_FRAME void formats_text(void)
{
	REPEAT(1000)
	{
		char *text = NULL;
		if (asprintf(&text, "%d %.20f %s", i, i / 7.0, "text") > 0)
			some_size = strtod(strchr(text, ' '), NULL) > 0;
		free(text);
	}
}

/* Code made at run time, which calls its argument, with a frame pointer or with a broken one. */
#ifdef __aarch64__
static const uint32_t linked_code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					0xd65f03c0 };
static const uint32_t unlinked_code[] = { 0xa9bf7bfd, 0xd280003d, 0xd63f0000, 0xa8c17bfd,
					  0xd65f03c0 };
#else
static const uint8_t linked_code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
static const uint8_t unlinked_code[] = { 0x55, 0x6a, 0x01, 0x5d, 0xff, 0xd7, 0x5d, 0xc3 };
#endif

static inline __attribute__((always_inline)) void run_made_code(const void *code, size_t size)
{
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef __aarch64__
	/* Only a frame record of its own tells where this frame is, seen from code with no table.
	 */
	USE(__builtin_frame_address(0));
#endif
	memcpy(page, code, size);
	mprotect(page, size, PROT_READ | PROT_EXEC);
	__builtin___clear_cache(page, page + size);
	((void (*)(void (*)(void)))page)(plain);
	STAY();
}

static OWN_FRAME void made_code(void)
{
	run_made_code(linked_code, sizeof(linked_code));
}

static OWN_FRAME void unlinked_made_code(void)
{
	run_made_code(unlinked_code, sizeof(unlinked_code));
}

#define SHAPE(function) { #function, function }

static const struct {
	const char *name;
	void (*run)(void);
} shapes[] = {
	SHAPE(plain),		SHAPE(with_alloca),   SHAPE(realigned),
	SHAPE(large_frame),	SHAPE(ends_in_call),  SHAPE(signalled),
	SHAPE(alternate_stack), SHAPE(threaded),      SHAPE(many_threads),
	SHAPE(vforks),		SHAPE(long_jumps),    SHAPE(coroutine),
	SHAPE(reads_clock),	SHAPE(calls_library), SHAPE(called_back),
	SHAPE(formats_text),	SHAPE(made_code),     SHAPE(unlinked_made_code),
};

int main(int argc, char **argv)
{
	seconds = seconds_argument(argc, argv, 2);
	for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (!strcmp(argv[1], shapes[i].name)) {
			shapes[i].run();
			return 0;
		}
	}
	return 2;
}
