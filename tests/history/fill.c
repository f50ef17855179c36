/*
 * fill-history DATA_DIR FILE...         writes each pprof file as a window, at the file's own time
 * fill-history --deal HOURS DATA_DIR FILE
 *
 * The second form makes the hours up to now from a recording at a high rate. It shuffles the
 * samples and deals them into 10 s windows, as many to each as 19 Hz would have taken. None is used
 * twice before all have been. Processes that lived briefly get new pids, at the rate they came.
 */
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "profile/copy.h"
#include "profile/load.h"
#include "store/writer.h"

#define WINDOW (10 * SECOND)
#define PERIOD (SECOND / 19)
/* A command that ran under more pids than this was started again and again. */
#define FEW_PIDS 8

struct dealer {
	struct profile *source;
	struct copier *copier;
	VEC(uint32_t) deck; /* Samples, each as often as it was counted. */
	size_t next;
	uint32_t *pids_per_window; /* For each label set; 0 for a process that stays. */
	unsigned short seed[3];
};

static uint64_t cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static int write_window(struct store_writer *writer, const struct profile *window)
{
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	int64_t result = store_write(writer, &(struct store_window){ window }, &problem);
	for (result = result < 0 ? result : 1; result > 0;)
		result = store_tidy(writer, &problem);
	return result ? log_failure(EXIT_FAILURE, "%s", problem.data) : 0;
}

static void find_brief_processes(struct dealer *dealer)
{
	const struct profile *source = dealer->source;
	uint32_t nr_sets = intern_count(&source->label_sets);
	dealer->pids_per_window = must_calloc(nr_sets, sizeof(uint32_t));
	for (uint32_t set = 0; set < nr_sets; set++) {
		uint64_t alike = 0;
		for (uint32_t other = 0; other < nr_sets; other++)
			alike += profile_label(source, set, LABEL_COMM) ==
				 profile_label(source, other, LABEL_COMM);
		if (alike > FEW_PIDS)
			dealer->pids_per_window[set] = howmany(alike * WINDOW, source->duration_ns);
	}
}

static uint32_t draw(struct dealer *dealer)
{
	uint32_t *deck = dealer->deck.items;
	size_t place = dealer->next++ % dealer->deck.len;
	size_t other = place + nrand48(dealer->seed) % (dealer->deck.len - place);
	uint32_t drawn = deck[other];
	deck[other] = deck[place];
	return deck[place] = drawn;
}

static uint32_t deal_labels(struct dealer *dealer, uint32_t set, uint64_t number,
			    struct profile *window)
{
	CLEANUP(vec_drop) VEC(struct label) labels = { 0 };
	size_t len;
	const struct label *own = profile_label_set(dealer->source, set, &len);
	uint32_t nr_pids = dealer->pids_per_window[set];
	for (size_t i = 0; i < len; i++) {
		struct label label = { copy_string(dealer->copier, own[i].key) };
		if (nr_pids && strcmp(profile_string(window, label.key), LABEL_PID) == 0) {
			CLEANUP(memory_drop)
			char *pid = must_format("%" PRIu64,
						1000 + 3 * (number * nr_pids + set % nr_pids));
			label.value = profile_add_string(window, pid);
		} else {
			label.value = copy_string(dealer->copier, own[i].value);
		}
		vec_push(&labels, label);
	}
	return profile_add_label_set(window, labels.items, labels.len);
}

static struct profile *deal_window(struct dealer *dealer, uint64_t number, uint64_t nr_samples)
{
	struct profile *window = profile_new();
	copier_set_target(dealer->copier, window);
	copy_header(dealer->copier);
	window->period = PERIOD;
	window->duration_ns = WINDOW;
	while (nr_samples--) {
		struct sample sample = profile_sample(dealer->source, draw(dealer));
		sample.stack = copy_stack(dealer->copier, sample.stack);
		sample.label_set = deal_labels(dealer, sample.label_set, number, window);
		profile_add_sample(window, sample, (const int64_t[]){ 1, PERIOD });
	}
	return window;
}

static int deal(struct store_writer *writer, uint64_t hours, struct profile *source)
{
	if (profile_find_type(source, "cpu") != 1 || source->nr_types != 2 ||
	    !source->duration_ns || !profile_nr_samples(source))
		return log_failure(EXIT_FAILURE, "give a CPU profile from `wick record`");
	struct dealer dealer = { source, copier_new(source), .seed = { 1 } };
	for (uint32_t sample = 0; sample < profile_nr_samples(source); sample++)
		for (int64_t count = profile_values(source, sample)[0]; count > 0; count--)
			vec_push(&dealer.deck, sample);
	find_brief_processes(&dealer);
	uint64_t per_window = sysconf(_SC_NPROCESSORS_ONLN) * WINDOW / PERIOD;
	uint64_t nr_windows = hours * HOUR / WINDOW, start = clock_wall_ns() - hours * HOUR,
		 spent = 0;
	int status = 0;
	for (uint64_t number = 0; !status && number < nr_windows; number++) {
		CLEANUP(profile_drop)
		struct profile *window = deal_window(&dealer, number, per_window);
		window->time_ns = start + number * WINDOW;
		uint64_t before = cpu_ns();
		status = write_window(writer, window);
		spent += cpu_ns() - before;
	}
	printf("{\"windows\": %" PRIu64 ", \"dealt\": %zu, \"recorded\": %zu, \"cpu_ns\": %" PRIu64
	       "}\n",
	       nr_windows, dealer.next, dealer.deck.len, spent);
	copier_free(dealer.copier);
	vec_free(&dealer.deck);
	free(dealer.pids_per_window);
	return status;
}

int main(int argc, char **argv)
{
	uint64_t hours = 0;
	int first = argc == 5 && strcmp(argv[1], "--deal") == 0 && !parse_count(argv[2], &hours)
			    ? 3
			    : 1;
	if (argc < 3 || *argv[first] == '-')
		return log_failure(2, "usage: fill-history [--deal HOURS] DATA_DIR FILE...");
	CLEANUP(store_writer_drop)
	struct store_writer *writer =
		store_writer_new(argv[first], (struct store_limits){ 256 * MIB, HOUR * 24 * 30 });
	for (int i = first + 1; i < argc; i++) {
		CLEANUP(profile_drop) struct profile *profile = NULL;
		if (profile_load(argv[i], &profile) ||
		    (hours ? deal(writer, hours, profile) : write_window(writer, profile)))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
