#include "labels/cgroup_path.h"

#include "base/text.h"
#include "check.h"
#include "host_files.h"
#include "labels/describe.h"

#define BURSTABLE_SLICE "kubepods-burstable-pod" SLICE_UID ".slice"
#define SYSTEMD_POD "/kubepods.slice/kubepods-burstable.slice/" BURSTABLE_SLICE
#define USER_MANAGER "/user.slice/user-1000.slice/user@1000.service"

static const struct path_case {
	const char *name, *path, *id, *uid, *unit;
	uid_t user;
} paths[] = {
	{ "docker, cgroupfs", "/docker/" ID, ID },
	{ "docker, systemd", "/system.slice/docker-" ID ".scope", ID },
	{ "docker, rootless", USER_MANAGER "/user.slice/docker-" ID ".scope", ID, .user = 1000 },
	{ "docker under a unit's cgroup", "/system.slice/docker.service/docker/" ID, ID },
	{ "ECS", "/ecs/" STATIC_UID "/" ID, ID },
	{ "nerdctl, cgroupfs", "/default/" ID, ID },
	{ "nerdctl, systemd", "/system.slice/nerdctl-" ID ".scope", ID },
	{ "podman with crun", "/machine.slice/libpod-" ID ".scope/container", ID },
	{ "podman, cgroupfs", "/libpod_parent/libpod-" ID, ID },
	{ "podman, rootless", USER_MANAGER "/user.slice/libpod-" ID ".scope", ID, .user = 1000 },
	{ "podman's pod",
	  "/machine.slice/machine-libpod_pod_" OTHER_ID ".slice/libpod-" ID ".scope", ID },
	{ "podman for a unit", "/system.slice/web.service/libpod-payload-" ID, ID,
	  .unit = "web.service" },
	{ "podman's conmon", "/machine.slice/libpod-conmon-" ID ".scope" },
	{ "pod, cgroupfs", POD_CGROUP, ID, UID },
	{ "guaranteed pod, cgroupfs", "/kubepods/pod" UID "/" ID, ID, UID },
	{ "containerd, systemd", SYSTEMD_POD "/cri-containerd-" ID ".scope", ID, UID },
	{ "guaranteed pod, systemd",
	  "/kubepods.slice/kubepods-pod" SLICE_UID ".slice/docker-" ID ".scope", ID, UID },
	{ "drivers that disagree",
	  "/system.slice/containerd.service/" BURSTABLE_SLICE ":cri-containerd:" ID, ID, UID },
	{ "CRI-O, systemd", SYSTEMD_POD "/crio-" ID ".scope/container", ID, UID },
	{ "CRI-O, cgroupfs", "/kubepods/besteffort/pod" UID "/crio-" ID, ID, UID },
	{ "CRI-O's conmon", SYSTEMD_POD "/crio-conmon-" ID ".scope" },
	{ "static pod",
	  "/kubepods.slice/kubepods-pod" STATIC_UID ".slice/cri-containerd-" ID ".scope", ID,
	  STATIC_UID },
	{ "a pod's own cgroup", SYSTEMD_POD, .uid = UID },
	{ "kata", "/kubepods/pod" UID "/kata_" ID, ID, UID },
	{ "kind",
	  "/system.slice/docker-" OTHER_ID
	  ".scope/kubelet.slice/kubelet-kubepods.slice/kubelet-" BURSTABLE_SLICE
	  "/cri-containerd-" ID ".scope",
	  ID, UID },
	{ "kind's kubelet", "/docker/" ID "/kubelet.slice/kubelet.service", ID,
	  .unit = "kubelet.service" },
	{ "k3d", "/docker/" OTHER_ID POD_CGROUP, ID, UID },
	{ "docker in a pod", "/kubepods/pod" UID "/" OTHER_ID "/docker/" ID, ID, UID },
	{ "a container's own users", "/docker/" ID "/user.slice/user-7.slice", ID },
	{ "unit", "/system.slice/nginx.service", .unit = "nginx.service" },
	{ "below a unit", "/system.slice/systemd-udevd.service/udev",
	  .unit = "systemd-udevd.service" },
	{ "a unit named like a controller", "/system.slice/_cpu.service", .unit = "cpu.service" },
	{ "a user's unit", USER_MANAGER "/app.slice/sync.service", .unit = "sync.service",
	  .user = 1000 },
	{ "root", "/" },
	{ "empty", "" },
	{ "unknown", "//batch/../job 7/podman/pod1234" },
	{ "an id too short", "/docker/3f1c0de5a7b9" },
	{ "an id too long", "/docker/0" ID },
};

TEST_EACH(finds_what_a_path_says, const struct path_case *row, paths)
{
	struct cgroup_path cgroup;
	cgroup_path_parse(row->path, &cgroup);
	assert_string_equal(cgroup.container_id, row->id ?: "");
	assert_string_equal(cgroup.pod_uid, row->uid ?: "");
	assert_string_equal(cgroup.unit, row->unit ?: "");
	assert_int_equal(cgroup.user, row->user);
}

static const struct label_case {
	const char *name, *labels;
} units[] = {
	{ "/system.slice/nginx.service", "service_name=nginx unit=nginx.service" },
	{ "/system.slice/php8.2-fpm.service", "service_name=php8.2-fpm unit=php8.2-fpm.service" },
	{ "/system.slice/my\\x2dapp.service", "service_name=my-app unit=my\\x2dapp.service" },
	{ "/system.slice/worker-12.service", "service_name=worker-12 unit=worker-12.service" },
	{ "/system.slice/run-reports.service",
	  "service_name=run-reports unit=run-reports.service" },
	{ "/system.slice/app-server.service", "service_name=app-server unit=app-server.service" },
	{ "/system.slice/backup.scope", "service_name=backup unit=backup.scope" },
	{ "/a.slice/postgresql@16-main.service",
	  "service_name=postgresql unit=postgresql@16-main.service" },
	{ "/a.slice/redis@6379.service", "service_name=redis unit=redis@6379.service" },
	{ "/a.slice/sshd@12-10.0.0.1:22.service", "service_name=sshd unit=sshd@.service" },
	{ "/a.slice/sshd@7-fe80::1:22-fe80::2:4711.service",
	  "service_name=sshd unit=sshd@.service" },
	{ "/a.slice/systemd-coredump@3-812-0.service",
	  "service_name=systemd-coredump unit=systemd-coredump@.service" },
	{ "/a.slice/job@" UID ".service", "service_name=job unit=job@.service" },
	{ "/lxc.payload.mail/system.slice/postfix.service",
	  "container=mail service_name=mail unit=postfix.service" },
	{ "/lxc/101/ns", "container=101 service_name=101" },
	{ "/", "" },
	{ "/init.scope", "" },
	{ "/user.slice/user-0.slice/session-123.scope", "" },
	{ "/user.slice/user-0.slice/session-c2.scope", "" },
	{ "/system.slice/run-u42.service", "" },
	{ "/system.slice/run-p913-i1213.service", "" },
	{ "/system.slice/run-r" STATIC_UID ".service", "" },
	{ "/system.slice/import-1766657167.service", "" },
	{ "/machine.slice/machine-qemu\\x2d4\\x2ddb.scope/libvirt/vcpu0", "" },
	{ USER_MANAGER, "" },
	{ USER_MANAGER "/init.scope", "" },
	{ USER_MANAGER "/app.slice/app-gnome-firefox-4321.scope", "" },
	{ USER_MANAGER "/app.slice/app-org.kde.konsole@" STATIC_UID ".service", "" },
	{ USER_MANAGER "/app.slice/vte-spawn-" UID ".scope", "" },
	{ USER_MANAGER "/user.slice/podman-2210.scope", "" },
};

static void describe_path(const char *path, struct label_list *labels)
{
	struct cgroup_path cgroup;
	cgroup_path_parse(path, &cgroup);
	describe_cgroup(labels, path, &cgroup);
	describe_conclude(labels);
}

TEST_EACH(keeps_only_what_lasts, const struct label_case *row, units)
{
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	describe_path(row->name, &labels);
	assert_public_labels(&labels, row->labels);
	assert_string_equal(label_list_get(&labels, META_CGROUP_PATH), row->name);
}

TEST(any_path_gives_valid_text)
{
	static const char *const pieces[] = {
		"/",	     "/",      ID,	   UID,	     "pod",
		"kubepods-", ".scope", ".service", ".slice", "@",
		"-",	     ":",      "_",	   "\\x",    "\\xff",
		"\\x00",     "\xc3",   "user-",	   "7",	     "lxc.payload.",
		"a",
	};
	uint64_t seed = 6;
	for (int round = 0; round < 5000; round++) {
		CLEANUP(buffer_drop) struct buffer path = { 0 };
		for (uint64_t left = 1 + check_random(&seed) % 30; left; left--)
			buffer_append_text(&path, pieces[check_random(&seed) % ARRAY_LEN(pieces)]);
		CLEANUP(label_list_drop) struct label_list labels = { 0 };
		describe_path(path.data, &labels);
		VEC_EACH(pair, &labels)
			assert_int_equal(text_valid_prefix(pair->value, strlen(pair->value)),
					 strlen(pair->value));
	}
}
