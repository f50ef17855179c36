"""Real containers, in the cgroups and with the files that their runtimes would give them."""

import json
import secrets
import shlex
import signal
import subprocess
import uuid

import pytest

from containers import (
    cgroup_tree,
    in_cgroup,
    labelling_hierarchy,
    labels_under,
    make_bundle,
    new_cgroup,
)
from harness import OWN_PID_NAMESPACE


class Host:
    """The files of a made-up host, and the commands that run its containers."""

    def __init__(self, root, tree):
        self.root, self.tree = root, tree

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def bundle(self, path, program, cgroup, annotations=None):
        (self.root / path).mkdir(parents=True)
        programs, cgroup = {"/app/server": program}, f"{self.tree}/{cgroup}"
        words = make_bundle(self.root / path, programs, "exec /app/server 0.4", cgroup, annotations)
        return shlex.join(map(str, words))

    def containerd(self, program, pod, container, image):
        own_id, uid = secrets.token_hex(32), str(uuid.uuid4()).replace("-", "_")
        notes = {"sandbox-name": pod, "sandbox-namespace": "shop"}
        notes |= {"container-name": container, "image-name": image}
        return self.bundle(
            f"run/containerd/io.containerd.runtime.v2.task/k8s.io/{own_id}",
            program,
            f"kubepods.slice/kubepods-pod{uid}.slice/cri-containerd-{own_id}.scope",
            {f"io.kubernetes.cri.{key}": value for key, value in notes.items()},
        )

    def docker(self, program, name, image):
        own_id = secrets.token_hex(32)
        config = {"Name": f"/{name}", "Config": {"Image": image, "Env": ["PASSWORD=hunter2"]}}
        self.write(f"var/lib/docker/containers/{own_id}/config.v2.json", json.dumps(config))
        return self.bundle(f"bundles/{own_id}", program, f"docker/{own_id}")


@pytest.fixture
def host(tmp_path):
    with cgroup_tree() as tree:
        yield Host(tmp_path / "host", tree)


def test_two_binaries_at_one_path_get_their_own_names_and_labels(host, record, worker):
    first = host.containerd(worker("first"), "till-0", "till", "registry.example/shop/till:1.4")
    second = host.docker(worker("second"), "stock", "stock:2.0")
    flags = ["--host-root", host.root, "--log-level", "debug"]
    profile = record(*flags, "--", "sh", "-c", f"{first} & {second}; wait")

    assert labels_under(profile, "first_work") == {
        "service_name": "till",
        "namespace": "shop",
        "pod": "till-0",
        "container": "till",
        "image": "registry.example/shop/till",
        "image_tag": "1.4",
    }
    assert labels_under(profile, "second_work") == {
        "service_name": "stock",
        "container": "stock",
        "image": "stock",
        "image_tag": "2.0",
    }
    for container, function in (("till", "first_work"), ("stock", "second_work")):
        servers = profile.where(container=container, comm="server")
        assert servers.share(lambda sample, own=function: own in sample.user) > 0.9
    assert not any("hunter2" in text for text in [*profile.strings, profile.log])


def test_a_container_that_is_gone_before_wick_looks_has_labels(host, spawn, start_record, worker):
    own_id = secrets.token_hex(32)
    container = host.bundle("bundle", worker("first"), f"kubepods/pod{uuid.uuid4()}/{own_id}")
    host.write(f"var/log/containers/job-b_batch_report-{own_id}.log")
    target = spawn("sh", "-c", f"read go; {container}", stdin=subprocess.PIPE)
    recording = start_record("--host-root", host.root, "--pid", target.pid)
    recording.process.send_signal(signal.SIGSTOP)
    target.communicate("\n")
    recording.process.send_signal(signal.SIGCONT)

    profile = recording.wait()
    named = profile.where(service_name="report", namespace="batch", pod="job-b", container="report")
    assert named.where(comm="server").total == profile.where(comm="server").total > 50, profile.log


def test_a_private_cgroup_namespace_hides_nothing(host, spawn, start_record, worker):
    """As in a pod: wick's cgroup is the root of all that it sees, and the target lies outside."""
    container = host.docker(worker("first"), "stock", "stock:2.0")
    target = spawn("sh", "-c", f"read go; {container}", stdin=subprocess.PIPE)
    with new_cgroup(labelling_hierarchy()) as own:
        prefix = [*in_cgroup(own), "unshare", "--cgroup"]
        recording = start_record("--host-root", host.root, "--pid", target.pid, prefix=prefix)
        target.communicate("\n")
        profile = recording.wait()
    assert labels_under(profile, "first_work")["container"] == "stock"


def test_the_hosts_files_are_found_through_process_1(host, record, worker):
    """Process 1 has the host's files, and wick has a mount namespace where they are hidden."""
    container = host.docker(worker("first"), "stock", "stock:2.0")
    hidden = """unshare --mount sh -c 'umount /var/lib && exec "$@"' sh "$@"; exit $?"""
    script = f"mount --bind {host.root}/var/lib /var/lib && {hidden}"
    profile = record(
        "--", "sh", "-c", container, prefix=[*OWN_PID_NAMESPACE, "sh", "-c", script, "sh"]
    )
    assert labels_under(profile, "first_work")["container"] == "stock"
