/* What those who start containers write on them, under any runtime. */
#include "base/cleanup.h"
#include "labels/runtimes/search.h"

/* The first row that a container has decides a label. */
static const struct {
	const char *key, *label, *workload_kind;
} known_notes[] = {
	{ "io.kubernetes.cri.sandbox-name", LABEL_POD },
	{ "io.kubernetes.cri.sandbox-namespace", LABEL_NAMESPACE },
	{ "io.kubernetes.cri.container-name", LABEL_CONTAINER },
	{ "io.kubernetes.pod.name", LABEL_POD },
	{ "io.kubernetes.pod.namespace", LABEL_NAMESPACE },
	{ "io.kubernetes.container.name", LABEL_CONTAINER },
	/* These two name each container after a task, whose id is new every time. */
	{ "com.docker.swarm.service.name", LABEL_CONTAINER },
	{ "com.amazonaws.ecs.container-name", LABEL_CONTAINER },
	{ "com.docker.swarm.service.name", LABEL_WORKLOAD, "SwarmService" },
	{ "com.amazonaws.ecs.task-definition-family", LABEL_WORKLOAD, "ECSTask" },
	{ "com.docker.compose.service", LABEL_WORKLOAD, "ComposeService" },
};

/* Docker and Podman call an unnamed container ADJECTIVE_SURNAME, and do not say that they did. */
static const char adjectives[] =
	" admiring adoring affectionate agitated amazing angry awesome beautiful blissful bold boring"
	" brave busy charming clever compassionate competent condescending confident cool cranky"
	" crazy dazzling determined distracted dreamy eager ecstatic elastic elated elegant eloquent"
	" epic exciting fervent festive flamboyant focused friendly frosty funny gallant gifted"
	" goofy gracious great happy hardcore heuristic hopeful hungry infallible inspiring"
	" intelligent interesting jolly jovial keen kind laughing loving lucid magical modest musing"
	" mystifying naughty nervous nice nifty nostalgic objective optimistic peaceful pedantic"
	" pensive practical priceless quirky quizzical recursing relaxed reverent romantic sad"
	" serene sharp silly sleepy stoic strange stupefied suspicious sweet tender thirsty trusting"
	" unruffled upbeat vibrant vigilant vigorous wizardly wonderful xenodochial youthful zealous"
	" zen ";

static bool is_random_name(const char *name)
{
	const char *surname = strchr(name, '_');
	if (!surname)
		return false;
	CLEANUP(memory_drop) char *word = must_format(" %.*s ", (int)(surname - name), name);
	const char *end = surname + 1 + strspn(surname + 1, "abcdefghijklmnopqrstuvwxyz");
	end += *end >= '0' && *end <= '9'; /* Added when the first choice is taken. */
	return !*end && strstr(adjectives, word);
}

/* How much of @name is left without an id at its end: `compose run` and Nomad add one. */
static size_t len_without_id(const char *name)
{
	size_t len = strlen(name);
	static const size_t id_lens[] = { 36, 12 };
	for (size_t i = 0; i < ARRAY_LEN(id_lens); i++) {
		if (len <= id_lens[i] + 1)
			continue;
		const char *id = name + len - id_lens[i];
		if (strchr("-_", id[-1]) &&
		    strspn(id, id_lens[i] == 36 ? "0123456789abcdef-" : "0123456789abcdef") ==
			    id_lens[i])
			return len - id_lens[i] - 1;
	}
	return len;
}

void notes_offer_name(struct label_list *labels, const char *name)
{
	metadata_offer(labels, META_CONTAINER_NAME, name);
	if (is_random_name(name))
		return;
	size_t len = len_without_id(name);
	/* nerdctl calls an unnamed container after its image and the start of its id. */
	const char *dash = strrchr(name, '-');
	if (dash && strlen(dash + 1) == 5 &&
	    strncmp(dash + 1, label_list_get(labels, META_CONTAINER_ID), 5) == 0)
		len = dash - name;
	CLEANUP(memory_drop) char *lasting = must_format("%.*s", (int)len, name);
	metadata_offer(labels, LABEL_CONTAINER, lasting);
}

void notes_describe(struct label_list *labels, const json_t *notes)
{
	for (size_t i = 0; i < ARRAY_LEN(known_notes); i++) {
		const char *value = metadata_text(notes, known_notes[i].key);
		metadata_offer(labels, known_notes[i].label, value);
		if (*value && known_notes[i].workload_kind)
			metadata_offer(labels, LABEL_WORKLOAD_KIND, known_notes[i].workload_kind);
	}
	/* A pod's sandbox holds its namespaces, and is none of its own containers. */
	if (strcmp(metadata_text(notes, "io.kubernetes.cri.container-type"), "sandbox") == 0 ||
	    strcmp(metadata_text(notes, "io.kubernetes.container.name"), "POD") == 0) {
		label_list_set(labels, META_CONTAINER_SANDBOX, "true");
		label_list_set(labels, LABEL_CONTAINER, "");
	}
}
