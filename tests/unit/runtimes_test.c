#include "labels/runtimes/runtimes.h"

#include <sys/stat.h>

#include "base/buffer.h"
#include "check.h"
#include "host_files.h"
#include "labels/metadata.h"

#define SECRET "hunter2"
#define BUNDLE(state, namespace) \
	state "/io.containerd.runtime.v2.task/" namespace "/" ID "/config.json"
#define OCI_CONFIG(annotations)                \
	"{`process`:{`env`:[`PASSWORD=" SECRET \
	"`],`rlimits`:[{`hard`:18446744073709551615}]},`annotations`:{" annotations "}}"
#define CRI_POD \
	"`io.kubernetes.cri.sandbox-name`:`web-0`,`io.kubernetes.cri.sandbox-namespace`:`shop`"
#define CRI_CONFIG      \
	OCI_CONFIG(     \
		CRI_POD \
		",`io.kubernetes.cri.container-name`:`nginx`,`io.kubernetes.cri.image-name`:`docker.io/library/nginx:1.27`")
#define KUBELET_NOTES(container)                                                                                           \
	"`io.kubernetes.pod.name`:`web-0`,`io.kubernetes.pod.namespace`:`shop`,`io.kubernetes.container.name`:`" container \
	"`"
#define IN_POD \
	"container=nginx image=nginx image_tag=1.27 namespace=shop pod=web-0 service_name=nginx"

#define DOCKER_CGROUP "/system.slice/docker-" ID ".scope"
#define DOCKER_FILE(root) root "/containers/" ID "/config.v2.json"
#define DOCKER_CONFIG(name, labels)                                                            \
	"{`Name`:`/" name "`,`Image`:`sha256:" OTHER_ID "`,`Config`:{`Env`:[`PASSWORD=" SECRET \
	"`],`Image`:`nginx:1.27`,`Labels`:{" labels "}}}"
#define NGINX "image=nginx image_tag=1.27"
#define NAMED_FRONT "container=front " NGINX " service_name=front"

#define STORAGE "/var/lib/containers/storage"
#define PODMAN_LIST(name)                                                               \
	"[{`id`:`" OTHER_ID "`,`names`:[`other`]},{`id`:`" ID "`,`names`:[`" name "`]," \
	"`metadata`:`{\\`image-name\\`:\\`docker.io/library/nginx:1.27\\`,\\`name\\`:\\`before\\`}`}]"
#define ROOTLESS(scope) \
	"/user.slice/user-1000.slice/user@1000.service/user.slice/" scope "-" ID ".scope"
#define PASSWD { "/etc/passwd", "root:x:0:0::/root:/bin/sh\n\ndev:x:1000:1000::/srv/dev:/bin/sh\n" }

static const struct host_case {
	const char *name, *cgroup;
	struct {
		const char *path, *text;
	} files[3];
	const char *labels;
} hosts[] = {
	{ "containerd",
	  POD_CGROUP,
	  { { BUNDLE("/run/containerd", "k8s.io"), CRI_CONFIG } },
	  IN_POD },
	{ "k3s", POD_CGROUP, { { BUNDLE("/run/k3s/containerd", "k8s.io"), CRI_CONFIG } }, IN_POD },
	{ "k0s", POD_CGROUP, { { BUNDLE("/run/k0s/containerd", "k8s.io"), CRI_CONFIG } }, IN_POD },
	{ "microk8s",
	  POD_CGROUP,
	  { { BUNDLE("/var/snap/microk8s/common/run/containerd", "k8s.io"), CRI_CONFIG } },
	  IN_POD },
	{ "containerd's sandbox",
	  POD_CGROUP,
	  { { BUNDLE("/run/containerd", "k8s.io"),
	      OCI_CONFIG(CRI_POD ",`io.kubernetes.cri.container-type`:`sandbox`") } },
	  "namespace=shop pod=web-0" },
	{ "nerdctl",
	  "/default/" ID,
	  { { BUNDLE("/run/containerd", "default"), OCI_CONFIG("`nerdctl/name`:`front`") } },
	  "container=front service_name=front" },
	{ "nerdctl, unnamed",
	  "/default/" ID,
	  { { BUNDLE("/run/containerd", "default"), OCI_CONFIG("`nerdctl/name`:`nginx-3f1c0`") } },
	  "container=nginx service_name=nginx" },
	{ "CRI-O",
	  POD_CGROUP,
	  { { "/run/containers/storage/overlay-containers/" ID "/userdata/config.json",
	      OCI_CONFIG(KUBELET_NOTES(
		      "nginx") ",`io.kubernetes.cri-o.Image`:`" OTHER_ID
			       "`,`io.kubernetes.cri-o.ImageName`:`docker.io/library/nginx:1.27`") } },
	  IN_POD },
	{ "CRI-O's sandbox",
	  POD_CGROUP,
	  { { STORAGE "/overlay-containers/" ID "/userdata/config.json",
	      OCI_CONFIG(KUBELET_NOTES("POD") ",`io.kubernetes.cri-o.ImageName`:`pause:3.9`") } },
	  "namespace=shop pod=web-0" },
	{ "the log of a container that has exited",
	  POD_CGROUP,
	  { { "/var/log/containers/web-0_shop_log-shipper-" ID ".log", "" },
	    { "/var/log/containers/db-0_shop_db-" OTHER_ID ".log", "" } },
	  "container=log-shipper namespace=shop pod=web-0 service_name=log-shipper" },
	{ "a bundle that names nothing",
	  POD_CGROUP,
	  { { BUNDLE("/run/containerd", "moby"), OCI_CONFIG("") },
	    { "/var/log/containers/web-0_shop_app-" ID ".log", "" } },
	  "container=app namespace=shop pod=web-0 service_name=app" },
	{ "a pod's logs",
	  "/kubepods/pod" STATIC_UID,
	  { { "/var/log/pods/kube-system_etcd-n1_" STATIC_UID "/etcd/0.log", "" } },
	  "namespace=kube-system pod=etcd-n1" },
	{ "docker, before its containerd",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"), DOCKER_CONFIG("front", "") },
	    { BUNDLE("/run/containerd", "moby"), OCI_CONFIG("") } },
	  NAMED_FRONT },
	{ "docker, moved",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/data/docker"), DOCKER_CONFIG("front", "") },
	    { "/etc/docker/daemon.json", "\xef\xbb\xbf{`data-root`: `/data/docker`}\r\n" } },
	  NAMED_FRONT },
	{ "docker, rootless",
	  ROOTLESS("docker"),
	  { PASSWD, { DOCKER_FILE("/srv/dev/.local/share/docker"), DOCKER_CONFIG("front", "") } },
	  NAMED_FRONT },
	{ "docker, a random name",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"), DOCKER_CONFIG("zealous_noether3", "") } },
	  NGINX " service_name=nginx" },
	{ "docker, a name of two words",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"), DOCKER_CONFIG("shop_front", "") } },
	  "container=shop_front " NGINX " service_name=shop_front" },
	{ "docker, a service name given",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"),
	      DOCKER_CONFIG("front", "`wick/service-name`:`shop`") } },
	  "container=front " NGINX " service_name=shop" },
	{ "compose",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"),
	      DOCKER_CONFIG("shop-web-2", "`com.docker.compose.service`:`web`") } },
	  "container=shop-web-2 " NGINX
	  " service_name=web workload=web workload_kind=ComposeService" },
	{ "compose run",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"),
	      DOCKER_CONFIG("shop-web-run-0a1b2c3d4e5f", "`com.docker.compose.service`:`web`") } },
	  "container=shop-web-run " NGINX
	  " service_name=web workload=web workload_kind=ComposeService" },
	{ "swarm",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"),
	      DOCKER_CONFIG("web.1.x8k2m0q4w7e1r5t9y3u6i0o2p",
			    "`com.docker.swarm.service.name`:`web`") } },
	  "container=web " NGINX " service_name=web workload=web workload_kind=SwarmService" },
	{ "nomad",
	  DOCKER_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"), DOCKER_CONFIG("front-" UID, "") } },
	  NAMED_FRONT },
	{ "cri-dockerd",
	  POD_CGROUP,
	  { { DOCKER_FILE("/var/lib/docker"),
	      DOCKER_CONFIG("k8s_nginx_web-0_shop_" UID "_0", KUBELET_NOTES("nginx")) } },
	  IN_POD },
	{ "podman",
	  "/machine.slice/libpod-" ID ".scope",
	  { { STORAGE "/overlay-containers/containers.json", PODMAN_LIST("front") },
	    { STORAGE "/overlay-containers/" ID "/userdata/config.json",
	      OCI_CONFIG("`io.container.manager`:`libpod`") } },
	  NAMED_FRONT },
	{ "podman, rootless with --rm",
	  ROOTLESS("libpod"),
	  { PASSWD,
	    { "/srv/dev/.local/share/containers/storage/overlay-containers/volatile-containers.json",
	      PODMAN_LIST("keen_turing") } },
	  NGINX " service_name=nginx" },
	{ "podman for a unit",
	  "/system.slice/shop.service/libpod-payload-" ID,
	  { { STORAGE "/vfs-containers/containers.json", PODMAN_LIST("front") } },
	  NAMED_FRONT " unit=shop.service" },
};

TEST_EACH(names_a_container, const struct host_case *row, hosts)
{
	for (size_t i = 0; i < ARRAY_LEN(row->files) && row->files[i].path; i++)
		host_write(row->files[i].path, row->files[i].text);
	struct host host;
	host_start(&host);
	struct workload *workload = host_read_workload(&host, row->cgroup);
	assert_public_labels(workload_labels(workload), row->labels);
	VEC_EACH(pair, workload_labels(workload))
		assert_null(strstr(pair->value, SECRET));
	assert_int_equal(host.nr_changes, 1);
	workload_close(workload);
	host_stop(&host);
}

static const struct image_case {
	const char *name, *labels;
} images[] = {
	{ "redis", "image=redis image_tag=latest" },
	{ "docker.io/team/api:2", "image=team/api image_tag=2" },
	{ "registry.example:5000/api", "image=registry.example:5000/api image_tag=latest" },
	{ "registry.example:5000/api:v1.2@sha256:" ID,
	  "image=registry.example:5000/api image_tag=v1.2" },
	{ "api@sha256:" ID, "image=api image_tag=sha256:3f1c0de5a7b9" },
	{ "sha256:" ID, "" },
	{ ID, "" },
};

TEST_EACH(splits_an_image, const struct image_case *row, images)
{
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	metadata_offer_image(&labels, row->name);
	assert_public_labels(&labels, row->labels);
}

TEST(gives_up_waiting_and_still_takes_files_that_come_late)
{
	struct host host;
	host_start(&host);
	struct workload *workload = host_read_workload(&host, POD_CGROUP);
	const struct label_list *labels = workload_labels(workload);
	assert_public_labels(labels, "");
	assert_string_equal(label_list_get(labels, META_CONTAINER_ID), ID);
	assert_string_equal(label_list_get(labels, META_POD("uid")), UID);

	host_write(BUNDLE("/run/containerd", "k8s.io"), CRI_CONFIG);
	for (uint64_t version = workload_version(workload); workload_version(workload) == version;)
		loop_run_once(host.loop);
	assert_public_labels(workload_labels(workload), IN_POD);
	assert_string_equal(label_list_get(workload_labels(workload), POD_META_PREFIX "namespace"),
			    "shop");
	workload_close(workload);
	host_stop(&host);
}

TEST(closes_a_workload_whose_files_are_being_read)
{
	host_write(BUNDLE("/run/containerd", "k8s.io"), CRI_CONFIG);
	struct host host;
	host_start(&host);
	workload_close(workload_open(host.workloads, POD_CGROUP));
	workload_close(host_read_workload(&host, POD_CGROUP));
	assert_int_equal(host.nr_changes, 1);
	workload_close(workload_open(host.workloads, POD_CGROUP));
	host_stop(&host);
}

static int search_for_docker(void)
{
	struct cgroup_path cgroup;
	cgroup_path_parse(DOCKER_CGROUP, &cgroup);
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	int err = runtimes_describe(check_scratch_dir(), &cgroup, &labels);
	assert_int_equal(labels.len, 0);
	return err;
}

static void write_repeated(const char *piece, size_t count)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_append_text(&text, "[");
	while (count--)
		buffer_append_text(&text, piece);
	buffer_append_text(&text, "0]");
	host_write(DOCKER_FILE("/var/lib/docker"), text.data);
}

TEST(refuses_files_that_would_do_harm)
{
	assert_int_equal(search_for_docker(), -ENOENT);
	host_write(DOCKER_FILE("/var/lib/docker"), "{`Name`:`/half");
	assert_int_equal(search_for_docker(), -EBADMSG);
	write_repeated("{},", MAX_JSON_VALUES);
	assert_int_equal(search_for_docker(), -EFBIG);
	write_repeated("        ", MIB);
	assert_int_equal(search_for_docker(), -EFBIG);

	CLEANUP(memory_drop)
	char *path = must_format("%s%s", check_scratch_dir(), DOCKER_FILE("/var/lib/docker"));
	assert_int_equal(unlink(path), 0);
	assert_int_equal(mkfifo(path, 0600), 0);
	assert_int_equal(search_for_docker(), -ENOEXEC);

	/* Seen from outside the host's root, this link leads to a good file. */
	host_write("/outside.json", DOCKER_CONFIG("front", ""));
	CLEANUP(memory_drop) char *outside = must_format("%s/outside.json", check_scratch_dir());
	assert_int_equal(unlink(path), 0);
	assert_int_equal(symlink(outside, path), 0);
	assert_int_equal(search_for_docker(), -ENOENT);
}
