#include <inttypes.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "cli/command.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/view_flags.h"
#include "collect/collector.h"
#include "collect/trigger.h"
#include "process/procfs.h"
#include "profile/types.h"
#include "top/screen.h"
#include "view/grouping.h"

#define DEFAULT_FREQUENCY 99

struct top_settings {
	struct collector_options collector;
	struct view_options view;
	const char *sample_type;
	uint64_t duration_ns, span_ns;
};

struct top {
	const struct top_settings *settings;
	struct loop *loop;
	struct signals *signals;
	struct collector *collector;
	struct watch deadline, keys, exits;
	VEC(struct pollfd) targets; /* The --pid processes that still run. */
	struct recent recent[NR_PROFILE_TYPES];
	enum profile_type type; /* On the screen. */
	struct screen screen;	/* With no terminal, tables are printed. */
	uint64_t nr_lost;
	bool is_done, is_last_window;
	int output_error;
};

static void top_drop(struct top *top)
{
	terminal_free(top->screen.terminal);
	browser_drop(&top->screen.browser);
	collector_free(top->collector);
	EACH_TYPE(type, ~0U)
		recent_drop(&top->recent[type]);
	VEC_EACH(target, &top->targets)
		fd_drop(&target->fd);
	vec_free(&top->targets);
	signals_free(top->signals);
	loop_free(top->loop);
}

/* A reader that has stopped reading must not hold up the draining of samples. */
static bool output_has_room(void)
{
	return poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, 0) > 0;
}

static void draw(struct top *top)
{
	char remark[48] = "";
	if (top->nr_lost)
		(void)snprintf(remark, sizeof(remark), ", %" PRIu64 " lost since the start",
			       top->nr_lost);
	if (output_has_room())
		screen_draw(&top->screen, remark);
}

static void print_tables(struct top *top)
{
	const struct view_options *view = &top->settings->view;
	if (top->output_error || (!top->is_last_window && !output_has_room()))
		return;
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	EACH_TYPE(type, ~0U) {
		CLEANUP(profile_drop)
		struct profile *sum = recent_sum(&top->recent[type], NULL, NULL);
		if (!sum)
			continue;
		if (top->nr_lost)
			profile_add_comment(sum, "%" PRIu64 " samples lost since the start",
					    top->nr_lost);
		CLEANUP(profile_drop)
		struct profile *shown =
			group_frames(sum, grouping_is_label(view->by) ? NULL : view->by);
		view_table(shown, view, &text);
		buffer_append_text(&text, "\n");
	}
	top->output_error = file_write_all(STDOUT_FILENO, text.data, text.len);
	top->is_done |= top->output_error != 0;
}

static void on_window(void *context, const struct window_report *report)
{
	struct top *top = context;
	top->nr_lost += account_lost(&report->account);
	EACH_TYPE(type, ~0U)
		if (report->types[type].profile && !top->screen.is_paused)
			recent_add(&top->recent[type], report->types[type].profile,
				   top->settings->span_ns);
	if (!top->screen.terminal) {
		print_tables(top);
		return;
	}
	browser_refresh(&top->screen.browser);
	draw(top);
}

static void show_type(struct top *top, enum profile_type type)
{
	top->type = type;
	top->screen.browser.recent = &top->recent[type];
	browser_refresh(&top->screen.browser);
}

static void show_next_type(struct top *top)
{
	uint32_t types = sampling_types(&top->settings->collector.sampling);
	uint32_t later = types & ~(2 * TYPE_BIT(top->type) - 1);
	show_type(top, __builtin_ctz(later ?: types));
}

static void on_keys(void *context)
{
	struct top *top = context;
	struct pollfd input = { STDIN_FILENO, POLLIN };
	top->is_done |= poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR));
	for (int key;
	     !top->is_done && (key = terminal_read_key(top->screen.terminal)) != PRESSED_NOTHING;) {
		enum screen_request request = screen_take_key(&top->screen, key);
		top->is_done = request == SCREEN_QUIT;
		if (request == SCREEN_NEXT_TYPE)
			show_next_type(top);
	}
	draw(top);
}

static void on_signal(void *context, const struct signalfd_siginfo *signal)
{
	struct top *top = context;
	if (signal->ssi_signo != SIGWINCH)
		top->is_done = true;
	else if (top->screen.terminal)
		draw(top);
}

static void on_deadline(void *context)
{
	((struct top *)context)->is_done = true;
}

static void on_target_exit(void *context)
{
	struct top *top = context;
	size_t nr_running = 0;
	if (poll(top->targets.items, top->targets.len, 0) <= 0)
		return;
	VEC_EACH(target, &top->targets) {
		if (target->revents) {
			loop_unwatch(top->loop, target->fd);
			fd_drop(&target->fd);
		}
		nr_running += target->fd >= 0;
	}
	if (!nr_running)
		log_info("the profiled processes have ended");
	top->is_done |= !nr_running;
}

static void watch_targets(struct top *top, const struct sampling_options *sampling)
{
	if (sampling->cgroups.len || !sampling->pids.len)
		return;
	top->exits = (struct watch){ on_target_exit, top };
	VEC_EACH(pid, &sampling->pids) {
		CLEANUP(fd_drop) int fd = process_exit_fd(*pid);
		if (fd >= 0 && !loop_watch(top->loop, fd, &top->exits))
			vec_push(&top->targets, { fd_move(&fd), POLLIN });
	}
	top->is_done = !top->targets.len;
}

static void open_screen(struct top *top)
{
	const struct top_settings *settings = top->settings;
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return;
	top->screen.terminal = terminal_open();
	if (!top->screen.terminal)
		return;
	top->screen.has_several_types = __builtin_popcount(settings->collector.sampling.types) > 1;
	top->screen.browser.sort = settings->view.sort;
	browser_group_by(&top->screen.browser, settings->view.by);
	show_type(top, settings->collector.sampling.first_type);
	top->keys = (struct watch){ on_keys, top };
	loop_watch(top->loop, STDIN_FILENO, &top->keys);
	draw(top);
}

static int run_top(struct top_settings *settings)
{
	CLEANUP(top_drop) struct top top = { settings };
	(void)signal(SIGPIPE, SIG_IGN);
	EACH_TYPE(type, ~0U)
		top.recent[type].sample_type = settings->sample_type;
	/* Before there are threads. */
	(void)setlocale(LC_CTYPE, "");
	settings->collector.deliver = on_window;
	settings->collector.context = &top;
	int err = loop_new(&top.loop)
			  ?: signals_new(top.loop,
					 (const int[]){ SIGINT, SIGTERM, SIGHUP, SIGWINCH, 0 },
					 on_signal, &top, &top.signals);
	if (err)
		return log_failure(EXIT_FAILURE, "cannot start: %s", strerror(-err));
	if (collector_start(top.loop, &settings->collector, &top.collector))
		return EXIT_FAILURE;
	watch_targets(&top, &settings->collector.sampling);
	open_screen(&top);
	top.deadline = (struct watch){ on_deadline, &top };
	if (settings->duration_ns)
		loop_set_timer(top.loop, &top.deadline, clock_now_ns() + settings->duration_ns);
	while (!top.is_done)
		loop_run_once(top.loop);
	top.is_last_window = true;
	if (!top.screen.terminal && !top.output_error)
		collector_finish(top.collector);
	if (top.output_error && top.output_error != -EPIPE)
		return log_failure(EXIT_FAILURE, "cannot write the table: %s",
				   strerror(-top.output_error));
	return EXIT_SUCCESS;
}

static int check_sample_type(const struct top_settings *settings)
{
	if (!settings->sample_type)
		return 0;
	CLEANUP(buffer_drop) struct buffer known = { 0 };
	EACH_TYPE(type, sampling_types(&settings->collector.sampling)) {
		const struct sample_type_name *name = profile_types[type].sample_types;
		for (; name->type; name++) {
			if (strcmp(name->type, settings->sample_type) == 0)
				return 0;
			buffer_format(&known, "%s%s", known.len ? ", " : "", name->type);
		}
	}
	return log_failure(EXIT_USAGE, "--sample-type: this --profile has no %s; it has %s",
			   settings->sample_type, known.data);
}

static int set_by(const struct flag *flag, const char *text, void *field)
{
	return flag_set_text(flag, strcmp(text, "service") == 0 ? LABEL_SERVICE : text, field);
}

static void top_settings_drop(struct top_settings *settings)
{
	collector_options_drop(&settings->collector);
}

#define AT(member) offsetof(struct top_settings, member)

static const struct flag top_flags[] = {
	{ "by", 0, "function|process|service|module|line|LABEL",
	  "what a row stands for (default function)", set_by, AT(view.by) },
	{ "sort", 0, "flat|cum", "by a function's own cost (the default), or with all it calls",
	  flag_set_sort, AT(view.sort) },
	{ "sample-type", 0, "NAME", "which value of a --profile, such as alloc_space or calls",
	  flag_set_text, AT(sample_type) },
	{ "rows", 'n', "N", "in plain text, print this many rows (default 20; 0 for all)",
	  flag_set_count, AT(view.max_rows), 0, UINT32_MAX },
	{ "interval", 0, "DURATION", "refresh this often (default 2s)", flag_set_duration,
	  AT(collector.interval_ns), 200 * MILLISECOND, MINUTE },
	{ "span", 0, "DURATION", "show the samples of this long a time (default 10s)",
	  flag_set_duration, AT(span_ns), 200 * MILLISECOND, 10 * MINUTE },
	{ "duration", 'd', "DURATION", "stop after this long", flag_set_duration, AT(duration_ns),
	  MILLISECOND, 720 * HOUR },
	{ 0 },
};

int top_main(int argc, char **argv)
{
	CLEANUP(top_settings_drop)
	struct top_settings settings = {
		.collector = { .sampling.frequency = DEFAULT_FREQUENCY,
			       .naming = library_default_options(),
			       .interval_ns = 2 * SECOND },
		.view = { .max_rows = 20, .by = "function" },
		.span_ns = 10 * SECOND,
	};
	const struct flag_group groups[] = {
		{ "View", top_flags, &settings },
		COLLECTOR_FLAG_GROUPS(&settings.collector),
		{ 0 },
	};
	const struct command_line line = {
		.name = "top",
		.usage = "[FLAGS]",
		.description =
			"Shows live which functions, processes or services cost the most. Enter opens a row:\n"
			"a process's functions, or a function's callers and callees. The last lines list the keys.\n"
			"Into a pipe or a file it prints a table at each refresh.\n",
		.examples = "  sudo wick top\n"
			    "  sudo wick top --by service\n"
			    "  sudo wick top -p $(pidof redis-server) --sort cum\n"
			    "  sudo wick top -d 1m --interval 10s >top.txt\n",
		.groups = groups,
	};
	options_parse(&line, argc, argv);
	return check_sample_type(&settings) ?: run_top(&settings);
}
