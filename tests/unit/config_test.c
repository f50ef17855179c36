/* What the settings come to. tests/e2e/test_configuration.py has the refusals. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "check.h"
#include "cli/agent_config.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* @variables and @flags are names and values in turn. */
static struct agent_settings load_bytes(const char *file, size_t len, const char *const *variables,
					const char *const *flags)
{
	CLEANUP(memory_drop) char *path = must_format("%s/wick.yaml", check_scratch_dir());
	CLEANUP(fd_drop) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	assert_int_equal(file_write_all(fd, file, len), 0);
	clearenv();
	setenv("WICK_CONFIG", path, 1);
	for (; variables && *variables; variables += 2)
		setenv(variables[0], variables[1], 1);
	CLEANUP(assignments_drop) struct assignments arguments = { 0 };
	for (; flags && *flags; flags += 2)
		assignments_add(&arguments, FROM_COMMAND_LINE, flags[0], flags[1], flags[0]);
	struct agent_settings settings = agent_settings_defaults();
	assert_int_equal(agent_config_load(&arguments, false, &settings), 0);
	return settings;
}

#define LOAD(file, variables, flags) \
	CLEANUP(agent_settings_drop) \
	struct agent_settings settings = load_bytes(file, strlen(file), variables, flags)

TEST(flags_win_over_variables_which_win_over_the_file)
{
	LOAD("frequency: 1\ninterval: 1s\nmax_depth: 1\nhistory: true\ndata_dir: /file",
	     WORDS("WICK_FREQUENCY", "2", "WICK_INTERVAL", "2s", "WICK_HISTORY", "no",
		   "WICK_DATA_DIR", ""),
	     WORDS("frequency", "3"));
	assert_int_equal(settings.collector.sampling.frequency, 3);
	assert_int_equal(settings.collector.interval_ns, 2 * SECOND);
	assert_int_equal(settings.collector.sampling.max_depth, 1);
	assert_false(settings.export.keep_history);
	assert_string_equal(settings.export.data_dir, "/file");
}

TEST(flags_that_refuse_a_second_value_are_overridden_too)
{
	LOAD("pyroscope: {url: 'http://file', tenant: t}\nparca: http://file\nmatch: a='file'",
	     WORDS("WICK_PYROSCOPE_URL", "http://variable", "WICK_PARCA", "http://variable",
		   "WICK_MATCH", "a='variable',b=''"),
	     WORDS("parca", "http://flag"));
	assert_string_equal(settings.export.endpoints[0].url, "http://variable");
	assert_string_equal(settings.export.endpoints[0].tenant, "t");
	assert_string_equal(settings.export.endpoints[1].url, "http://flag");
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	label_list_set(&labels, "a", "variable");
	assert_true(selector_matches(settings.collector.policy.match, &labels));
}

TEST(a_list_replaces_the_one_below)
{
	LOAD("cgroup: [/a, /b, /c]\npid: [1, 2]\notlp: {header: 'A: file'}",
	     WORDS("WICK_CGROUP", "/d, /e", "WICK_OTLP_HEADER", "A: 1, 2\nB: 3\n"),
	     WORDS("pid", "3"));
	const struct sampling_options *sampling = &settings.collector.sampling;
	assert_int_equal(sampling->cgroups.len, 2);
	assert_string_equal(sampling->cgroups.items[1], "/e");
	assert_int_equal(sampling->pids.len, 1);
	assert_int_equal(sampling->pids.items[0], 3);
	assert_int_equal(settings.export.endpoints[2].headers.len, 2);
	assert_string_equal(settings.export.endpoints[2].headers.items[0], "A: 1, 2");
}

TEST(labels_merge_by_name)
{
	LOAD("labels: {a: file, ab: file, b: file, c: file, node: }",
	     WORDS("WICK_LABELS", "a=variable,b=variable"), WORDS("label", "a=flag"));
	const char *const expected[][2] = {
		{ "a", "flag" }, { "ab", "file" }, { "b", "variable" },
		{ "c", "file" }, { "node", "" },
	};
	assert_int_equal(settings.export.labels.fixed.len, ARRAY_LEN(expected));
	for (size_t i = 0; i < ARRAY_LEN(expected); i++)
		assert_string_equal(label_rules_find(&settings.export.labels, expected[i][0]),
				    expected[i][1]);
}

TEST(a_secret_in_a_variable_wins_over_the_file_but_not_over_a_flag)
{
	LOAD("pyroscope: {token_file: /a}\nparca: {token_file: /b}",
	     WORDS("WICK_PYROSCOPE_TOKEN", "secret", "WICK_PARCA_TOKEN", "secret"),
	     WORDS("parca-token-file", "/c"));
	assert_null(settings.export.endpoints[0].token_file);
	assert_string_equal(settings.export.endpoints[1].token_file, "/c");
}

static const struct cache_case {
	const char *name, *variable;
	bool is_in_data_dir;
} caches[] = {
	{ "one folder", "/var/cache/wick", false },
	{ "empty", "", true },
	{ "several folders", "/a:/b", true },
};

TEST_EACH(the_cache_is_where_systemd_says_or_in_the_data_dir, const struct cache_case *c, caches)
{
	LOAD("data_dir: /data", WORDS("CACHE_DIRECTORY", c->variable), NULL);
	assert_int_equal(settings.cache_in_data_dir, c->is_in_data_dir);
}

TEST(relative_paths_start_at_the_file)
{
	LOAD("parca: {token_file: token}\ncache_dir: off", WORDS("WICK_DATA_DIR", "data"), NULL);
	CLEANUP(memory_drop) char *token = must_format("%s/token", check_scratch_dir());
	assert_string_equal(settings.export.endpoints[1].token_file, token);
	assert_string_equal(settings.export.data_dir, "data");
	assert_null(settings.collector.naming.cache_dir);
	assert_false(settings.cache_in_data_dir);
}

#define RULE "relabel_configs:\n- {target_label: shard, action: hashmod, modulus: 1}\n"
#define CLEAN "frequency: 49\nhistory: true\nlisten: off\nlabels:\n  ort: köln\n  v: 1.10\n" RULE

static const struct spelling {
	const char *name, *text;
} spellings[] = {
	{ "clean", CLEAN },
	{ "BOM", "\xef\xbb\xbf" CLEAN },
	{ "document marks", "%YAML 1.1\n---\n" CLEAN "...\n---\n# nothing\n" },
	{ "CRLF", "frequency: 49\r\nhistory: true\r\nlisten: off\r\nlabels:\r\n  ort: köln\r\n"
		  "  v: 1.10\r\nrelabel_configs:\r\n- target_label: shard\r\n  action: hashmod\r\n"
		  "  modulus: 1" },
	{ "JSON", "{\"frequency\":\"49\",\"history\":\"True\",\"listen\":false,\"otlp\":null,"
		  "\"labels\":{\"ort\":\"k\\u00f6ln\",\"v\":\"1.10\"},\"relabel_configs\":"
		  "[{\"target_label\":\"shard\",\"action\":\"HashMod\",\"modulus\":\"1\"}]}" },
	{ "blocks, tags and empty keys",
	  "frequency: |\n  49\nhistory: ON\nlisten: 'off'\ninterval:\nparca:\n  url: ~\n"
	  "cgroup: []\nlabels: {ort: köln, v: !!str 1.10}\n" RULE },
	{ "anchors and merges",
	  "x-rate: &rate 49\nx-a: &a {ort: köln, v: 0}\nx-b: &b {ort: bonn}\n"
	  "x-top: &top {history: yes, listen: off, frequency: 1}\n"
	  "frequency: *rate\n<<: *top\nlabels: {<<: [*a, *b], v: 1.10}\n" RULE },
};

static void assert_as_clean(const struct agent_settings *settings)
{
	assert_int_equal(settings->collector.sampling.frequency, 49);
	assert_int_equal(settings->collector.interval_ns, 10 * SECOND);
	assert_true(settings->export.keep_history);
	assert_false(export_has_backend(&settings->export));
	assert_int_equal(settings->listen.any.sa_family, 0);
	assert_string_equal(label_rules_find(&settings->export.labels, "ort"), "köln");
	assert_string_equal(label_rules_find(&settings->export.labels, "v"), "1.10");
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	assert_true(relabel_apply(settings->collector.policy.rules, &labels));
	assert_string_equal(label_list_get(&labels, "shard"), "0");
}

TEST_EACH(reads_like_a_clean_file, const struct spelling *c, spellings)
{
	LOAD(c->text, NULL, NULL);
	assert_as_clean(&settings);
}

TEST(utf16_reads_like_a_clean_file)
{
	uint16_t units[] = u"\ufeff" CLEAN;
	for (int order = 0; order < 2; order++) {
		CLEANUP(agent_settings_drop)
		struct agent_settings settings =
			load_bytes((const char *)units, sizeof(units) - 2, NULL, NULL);
		assert_as_clean(&settings);
		for (size_t i = 0; i < ARRAY_LEN(units); i++)
			units[i] = __builtin_bswap16(units[i]);
	}
}

TEST(a_rule_without_a_replacement_differs_from_one_with_an_empty_one)
{
	LOAD("relabel_configs:\n- {source_labels: [a], target_label: b}\n"
	     "- {source_labels: [a], target_label: a, replacement: }",
	     NULL, NULL);
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	label_list_set(&labels, "a", "x");
	assert_true(relabel_apply(settings.collector.policy.rules, &labels));
	assert_string_equal(label_list_get(&labels, "a"), "");
	assert_string_equal(label_list_get(&labels, "b"), "x");
}
