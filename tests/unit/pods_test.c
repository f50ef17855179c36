#include <sys/eventfd.h>

#include "check.h"
#include "host_files.h"
#include "labels/describe.h"
#include "labels/kubernetes/cluster.h"
#include "labels/kubernetes/feed.h"
#include "labels/metadata.h"

#define OWNER(kind, name)                                                                  \
	"`ownerReferences`:[{`kind`:`Tenant`,`name`:`a`},{`kind`:`" kind "`,`name`:`" name \
	"`,`controller`:true}]"
#define POD_OF(uid, metadata, rest)                                   \
	"{`metadata`:{`name`:`web-n1`,`namespace`:`shop`,`uid`:`" uid \
	"`,`resourceVersion`:`7`," metadata "}" rest "}"
#define POD(metadata) POD_OF(UID, metadata, "")
#define PLAIN_POD POD("`labels`:{}")
#define LIST(items) "{`kind`:`PodList`,`metadata`:{`resourceVersion`:`5`},`items`:[" items "]}\n"
#define EVENT(type, object) "{`type`:`" type "`,`object`:" object "}\n"
#define WEB "namespace=shop pod=web-n1"

static int take(struct feed *feed, const char *text)
{
	CLEANUP(memory_drop) char *json = with_double_quotes(text);
	return feed_take(feed, json, strlen(json));
}

static int take_list(struct feed *feed, const char *text)
{
	feed_begin_list(feed);
	int err = take(feed, text) ?: feed_end_list(feed);
	feed_begin_watch(feed);
	return err;
}

struct node {
	int wake_fd;
	struct feed feed;
	struct label_list labels;
};

static struct node node_new(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return (struct node){ fd, { pod_store_new(fd) } };
}

static void node_drop(struct node *node)
{
	feed_drop(&node->feed);
	pod_store_free(node->feed.store);
	label_list_drop(&node->labels);
	fd_drop(&node->wake_fd);
}

/* Leaves in the node the labels that the store has for a cgroup. */
static bool look_up(struct node *node, const char *path)
{
	struct cgroup_path cgroup;
	cgroup_path_parse(path, &cgroup);
	CLEANUP(pod_copy_drop) struct pod_copy copy = { 0 };
	bool found = pod_store_copy(node->feed.store, &cgroup, &copy);
	label_list_drop(&node->labels);
	label_list_merge(&node->labels, &copy.pod);
	label_list_merge(&node->labels, &copy.container);
	describe_conclude(&node->labels);
	return found;
}

#define CONTAINERS(specs, statuses, status)                                                               \
	POD_OF(UID, "`labels`:{}",                                                                        \
	       ",`spec`:{`" specs                                                                         \
	       "`:[{`name`:`side`,`image`:`envoy`},{`name`:`app`,`image`:`api:3`}]},`status`:{`" statuses \
	       "`:[{`name`:`app`,`image`:`api:old`," status "}]}")
#define HAS_ID "`containerID`:`containerd://" ID "`"
#define APP "container=app image=api image_tag=3 " WEB " service_name=app"

static const struct pod_case {
	const char *name, *list, *labels, *cgroup;
} pods[] = {
	{ "deployment",
	  LIST(POD("`labels`:{`pod-template-hash`:`7d4b9c`}," OWNER("ReplicaSet", "web-7d4b9c"))),
	  WEB " service_name=web workload=web workload_kind=Deployment" },
	{ "rollout",
	  LIST(POD("`labels`:{`rollouts-pod-template-hash`:`7d4b9c`}," OWNER("ReplicaSet",
									     "web-7d4b9c"))),
	  WEB " service_name=web workload=web workload_kind=Rollout" },
	{ "deployment config",
	  LIST(POD("`annotations`:{`openshift.io/deployment-config.latest-version`:`12`}," OWNER(
		  "ReplicationController", "web-12"))),
	  WEB " service_name=web workload=web workload_kind=DeploymentConfig" },
	{ "replica set", LIST(POD(OWNER("ReplicaSet", "web-blue"))),
	  WEB " service_name=web-blue workload=web-blue workload_kind=ReplicaSet" },
	{ "stateful set", LIST(POD(OWNER("StatefulSet", "db"))),
	  WEB " service_name=db workload=db workload_kind=StatefulSet" },
	{ "cron job", LIST(POD(OWNER("Job", "tidy-up-29969280"))),
	  WEB " service_name=tidy-up workload=tidy-up workload_kind=CronJob" },
	{ "job with a date", LIST(POD(OWNER("Job", "fix-20261225"))),
	  WEB " service_name=fix-20261225 workload=fix-20261225 workload_kind=Job" },
	{ "static pod",
	  LIST(POD("`annotations`:{`kubernetes.io/config.mirror`:`" STATIC_UID
		   "`}," OWNER("Node", "n1"))),
	  WEB " service_name=web workload=web workload_kind=StaticPod",
	  "/kubepods/pod" STATIC_UID },
	{ "no owner", LIST(PLAIN_POD), WEB },
	{ "the app's name",
	  LIST(POD("`labels`:{`app.kubernetes.io/name`:`store`}," OWNER("DaemonSet", "d"))),
	  WEB " service_name=store workload=d workload_kind=DaemonSet" },
	{ "the annotation",
	  LIST(POD(
		  "`labels`:{`app.kubernetes.io/name`:`store`},`annotations`:{`wick.service.name`:`no`,`wick/service-name`:`till`}")),
	  WEB " service_name=till" },
	{ "container", LIST(CONTAINERS("containers", "containerStatuses", HAS_ID)), APP },
	{ "init container", LIST(CONTAINERS("initContainers", "initContainerStatuses", HAS_ID)),
	  APP },
	{ "debug container",
	  LIST(CONTAINERS("ephemeralContainers", "ephemeralContainerStatuses", HAS_ID)), APP },
	{ "restarted container",
	  LIST(CONTAINERS("containers", "containerStatuses",
			  "`containerID`:`containerd://" OTHER_ID
			  "`,`lastState`:{`terminated`:{" HAS_ID "}}")),
	  APP },
	{ "odd types",
	  LIST(POD_OF(UID, "`labels`:[1],`annotations`:{`a`:2},`ownerReferences`:3",
		      ",`spec`:null,`status`:{`containerStatuses`:[4]}")),
	  WEB },
};

TEST_EACH(describes_a_pod, const struct pod_case *row, pods)
{
	CLEANUP(node_drop) struct node node = node_new();
	assert_int_equal(take_list(&node.feed, row->list), 0);
	assert_true(look_up(&node, row->cgroup ?: POD_CGROUP));
	assert_public_labels(&node.labels, row->labels);
}

TEST(has_the_names_that_prometheus_has)
{
	CLEANUP(node_drop) struct node node = node_new();
	assert_int_equal(
		take_list(
			&node.feed,
			LIST(POD_OF(
				UID,
				"`labels`:{`example.com/tier`:`gold`,`canary`:``},`annotations`:{`wick/profile`:`false`,"
				"`kubectl.kubernetes.io/last-applied-configuration`:`PASSWORD=hunter2`}," OWNER(
					"ReplicaSet", "web-7d"),
				",`spec`:{`nodeName`:`n1`},`status`:{`phase`:`Running`,`conditions`:[{`type`:`Ready`,`status`:`True`}]}"))),
		0);
	assert_true(look_up(&node, POD_CGROUP));
	static const char *const want[][2] = {
		{ "__meta_kubernetes_namespace", "shop" },
		{ "__meta_kubernetes_pod_name", "web-n1" },
		{ "__meta_kubernetes_pod_node_name", "n1" },
		{ "__meta_kubernetes_pod_phase", "Running" },
		{ "__meta_kubernetes_pod_ready", "true" },
		{ "__meta_kubernetes_pod_controller_kind", "ReplicaSet" },
		{ "__meta_kubernetes_pod_controller_name", "web-7d" },
		{ "__meta_kubernetes_pod_label_example_com_tier", "gold" },
		{ "__meta_kubernetes_pod_labelpresent_canary", "true" },
		{ "__meta_kubernetes_pod_annotation_wick_profile", "false" },
		{ "__meta_kubernetes_pod_annotationpresent_wick_profile", "true" },
	};
	for (size_t i = 0; i < ARRAY_LEN(want); i++)
		assert_string_equal(label_list_get(&node.labels, want[i][0]), want[i][1]);
	VEC_EACH(pair, &node.labels)
		assert_null(strstr(pair->value, "hunter2"));
}

static const struct answer_case {
	const char *name, *text;
	int err;
	const char *version;
} lists[] = {
	{ "empty", LIST(""), 0, "5" },
	{ "no items", "{`kind`:`PodList`,`items`:null,`metadata`:{`resourceVersion`:`5`}}", 0, "5" },
	{ "cut short", "{`kind`:`PodList`,`metadata`:{`resourceVersion`:`5`},`items`:[" PLAIN_POD, -EBADMSG, "" },
	{ "nothing", "", -EBADMSG, "" },
	{ "a page", "<html>Sign in</html>", -EBADMSG, "" },
	{ "another kind", "{`kind`:`Status`,`metadata`:{`resourceVersion`:`5`}}", -EBADMSG, "" },
	{ "a version that would change the query", "{`kind`:`PodList`,`metadata`:{`resourceVersion`:`5&fieldSelector=`}}", -EBADMSG, "" },
}, watches[] = {
	{ "a change", EVENT("MODIFIED", PLAIN_POD), 0, "7" },
	{ "a bookmark", EVENT("BOOKMARK", "{`metadata`:{`resourceVersion`:`9`}}"), 0, "9" },
	{ "half an event", "{`type`:`BOOKMARK`,`object`:{`metadata`:{`resourceVersion`:`9`}}", 0, "5" },
	{ "gone", EVENT("ERROR", "{`kind`:`Status`,`code`:410}"), -ESTALE, "5" },
	{ "busy", EVENT("ERROR", "{`kind`:`Status`,`code`:429}"), -EBUSY, "5" },
	{ "no pod", EVENT("ADDED", "{}"), -EBADMSG, "5" },
	{ "no JSON", "upstream timed out", -EBADMSG, "5" },
	{ "a bracket too many", "}", -EBADMSG, "5" },
};

TEST_EACH(reads_a_list, const struct answer_case *row, lists)
{
	CLEANUP(node_drop) struct node node = node_new();
	assert_int_equal(take_list(&node.feed, row->text), row->err);
	assert_string_equal(node.feed.version, row->version);
}

TEST_EACH(reads_a_watch, const struct answer_case *row, watches)
{
	CLEANUP(node_drop) struct node node = node_new();
	assert_int_equal(take_list(&node.feed, LIST("")), 0);
	assert_int_equal(take(&node.feed, row->text), row->err);
	assert_string_equal(node.feed.version, row->version);
}

TEST(reads_a_list_however_it_is_cut)
{
	CLEANUP(memory_drop)
	char *text = with_double_quotes(LIST(
		POD_OF(STATIC_UID, "`labels`:{}", "") " ,\n" POD("`labels`:{`odd`:`}]\\`{\\\\`}")));
	for (size_t step = 1, len = strlen(text); step <= len; step++) {
		CLEANUP(node_drop) struct node node = node_new();
		feed_begin_list(&node.feed);
		for (size_t at = 0; at < len; at += step)
			assert_int_equal(feed_take(&node.feed, text + at, MIN(step, len - at)), 0);
		assert_int_equal(feed_end_list(&node.feed), 0);
		assert_int_equal(node.feed.nr_listed, 2);
		assert_true(look_up(&node, POD_CGROUP));
		assert_string_equal(label_list_get(&node.labels, META_POD("label_odd")), "}]\"{\\");
	}
}

TEST(passes_over_a_pod_that_is_too_large)
{
	CLEANUP(node_drop) struct node node = node_new();
	feed_begin_watch(&node.feed);
	char filler[64 * KIB];
	memset(filler, 'x', sizeof(filler));
	assert_int_equal(take(&node.feed, "{`type`:`ADDED`,`object`:{`a`:`"), 0);
	for (size_t total = 0; total < 2 * MAX_PIECE_SIZE; total += sizeof(filler))
		assert_int_equal(feed_take(&node.feed, filler, sizeof(filler)), 0);
	assert_in_range(node.feed.splitter.piece.len, 0, MAX_PIECE_SIZE);
	assert_int_equal(take(&node.feed, "`}}\n" EVENT("ADDED", PLAIN_POD)), 0);
	assert_true(look_up(&node, POD_CGROUP));
}

static const struct ending_case {
	const char *name, *event, *list;
	bool ends;
} endings[] = {
	{ "deleted", EVENT("DELETED", PLAIN_POD), .ends = true },
	{ "finished",
	  EVENT("MODIFIED", POD_OF(UID, "`labels`:{}", ",`status`:{`phase`:`Succeeded`}")),
	  .ends = true },
	{ "missing from a new list", .list = LIST(""), .ends = true },
	{ "missing from half a list", .list = "{`kind`:`PodList`,`items`:[" },
	{ "listed again", .list = LIST(PLAIN_POD) },
	{ "deleted and back", EVENT("DELETED", PLAIN_POD) EVENT("ADDED", PLAIN_POD) },
};

TEST_EACH(keeps_an_ended_pod_for_a_while, const struct ending_case *row, endings)
{
	CLEANUP(node_drop) struct node node = node_new();
	assert_int_equal(take_list(&node.feed, LIST(PLAIN_POD)), 0);
	if (row->event)
		assert_int_equal(take(&node.feed, row->event), 0);
	else
		take_list(&node.feed, row->list);
	pod_store_expire(node.feed.store, clock_now_ns());
	assert_true(look_up(&node, POD_CGROUP));
	pod_store_expire(node.feed.store, clock_now_ns() + ENDED_POD_LIFE_NS);
	assert_int_equal(look_up(&node, POD_CGROUP), !row->ends);
}

static int put_numbered(struct node *node, unsigned number, const char *value, bool deleted)
{
	struct pod *pod = NEW(struct pod);
	(void)snprintf(pod->uid.text, sizeof(pod->uid.text), "%032x", number);
	label_list_set(&pod->labels, "a", value);
	return pod_store_put(node->feed.store, pod, deleted);
}

static bool has_numbered(struct node *node, unsigned number)
{
	CLEANUP(memory_drop) char *path = must_format("/kubepods/pod%032x", number);
	return look_up(node, path);
}

TEST(ended_pods_make_way_and_live_ones_have_a_limit)
{
	CLEANUP(node_drop) struct node node = node_new();
	unsigned number = 0;
	assert_int_equal(put_numbered(&node, number++, "live", false), 0);
	while (number < 2 * MAX_ENDED_PODS)
		assert_int_equal(put_numbered(&node, number++, "ended", true), 0);
	unsigned last_ended = number - 1;
	assert_false(has_numbered(&node, 1));
	assert_true(has_numbered(&node, last_ended));

	CLEANUP(memory_drop) char *large = must_format("%*s", (int)MIB, "");
	for (size_t i = 1; i < POD_STORE_BYTES / MIB; i++)
		assert_int_equal(put_numbered(&node, number++, large, false), 0);
	assert_int_equal(put_numbered(&node, number, large, false), -ENOSPC);
	assert_false(has_numbered(&node, last_ended));
	assert_true(has_numbered(&node, 0));
}

TEST(no_crowd_of_annotations_hides_an_opt_out)
{
	CLEANUP(json_drop) json_t *map = json_object();
	for (int i = 0; i < 4 * MAX_METADATA_ENTRIES; i++) {
		CLEANUP(memory_drop) char *key = must_format("a%d", i);
		json_object_set_new(map, key, json_string("x"));
	}
	json_object_set_new(map, "wick/profile", json_string("false"));
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	metadata_offer_map(&labels, META_POD("annotation"), map);
	assert_string_equal(label_list_get(&labels, LABEL_POD_WISH), "false");
	assert_int_equal(labels.len, 2 * (MAX_METADATA_ENTRIES + 1));
}

TEST(pauses_grow_to_a_limit_and_are_spread)
{
	uint64_t seed = 19;
	for (unsigned setbacks = 1; setbacks < 100; setbacks++) {
		uint64_t least = UINT64_MAX, most = 0;
		for (int i = 0; i < 200; i++) {
			uint64_t pause = cluster_backoff_ns(setbacks, check_random(&seed));
			least = MIN(least, pause);
			most = MAX(most, pause);
		}
		uint64_t longest = setbacks < 8 ? SECOND << setbacks >> 2 : 40 * SECOND;
		assert_in_range(least, longest / 2, longest * 6 / 10);
		assert_in_range(most, longest * 9 / 10, longest);
	}
}

static const struct access_case {
	const char *name, *host;
	struct cluster_options options;
	const char *url;
	int err;
} accesses[] = {
	{ "record in a pod", "10.96.0.1", { .token_file = "/dev/null" } },
	{ "an agent outside a pod", NULL, { CLUSTER_AUTO, .token_file = "/dev/null" } },
	{ "an agent in a pod",
	  "10.96.0.1",
	  { CLUSTER_AUTO, .token_file = "/dev/null" },
	  "https://10.96.0.1:6443" },
	{ "IPv6", "fd00::1", { CLUSTER_ON }, "https://[fd00::1]:6443" },
	{ "a URL", "10.96.0.1", { .url = "https://api.test/k8s/" }, "https://api.test/k8s" },
	{ "off", "10.96.0.1", { CLUSTER_OFF, "https://api.test" } },
	{ "on, outside a pod", NULL, { CLUSTER_ON }, .err = -EINVAL },
	{ "a token in the clear",
	  NULL,
	  { .url = "http://api.test", .token_file = "/dev/null" },
	  .err = -EINVAL },
	{ "no such file",
	  NULL,
	  { .url = "https://api.test", .ca_file = "/dev/absent" },
	  .err = -ENOENT },
	{ "no node", NULL, { .url = "https://api.test", .node = "" }, .err = -EINVAL },
	{ "two nodes",
	  NULL,
	  { .url = "https://api.test", .node = "a&fieldSelector=" },
	  .err = -EINVAL },
};

/* Finding the way contacts nothing. */
TEST_EACH(finds_the_api_only_when_it_should, const struct access_case *row, accesses)
{
	setenv("KUBERNETES_SERVICE_HOST", row->host ?: "", true);
	setenv("KUBERNETES_SERVICE_PORT", "6443", true);
	setenv("NODE_NAME", "Node-1", true);
	CLEANUP(cluster_access_drop) struct cluster_access access;
	assert_int_equal(cluster_access_find(&row->options, &access), row->err);
	if (row->err)
		return;
	assert_string_equal(access.url ?: "", row->url ?: "");
	assert_string_equal(access.node ?: "", row->url ? "node-1" : "");
}
