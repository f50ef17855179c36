"""Pods for the tests: what the API says of them, and the cgroups that they run in."""

import secrets
import shlex
import subprocess
import uuid

from containers import in_cgroup, labelling_hierarchy, new_cgroup
from harness import tell

NODE = "node-1"


def new_pod(deployment, node=NODE, annotations=None):
    """A Deployment's pod, with one container that runs."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{deployment}-7d4b9c"}
    container = {"name": "main", "image": f"registry.example/{deployment}:1.4"}
    status = {"containerID": f"containerd://{secrets.token_hex(32)}", "imageID": ""}
    return {
        "metadata": {
            "name": f"{deployment}-7d4b9c-x2x9z",
            "namespace": "default",
            "uid": str(uuid.uuid4()),
            "labels": {"pod-template-hash": "7d4b9c"},
            "annotations": annotations or {},
            "ownerReferences": [{**owner, "uid": str(uuid.uuid4()), "controller": True}],
        },
        "spec": {"nodeName": node, "containers": [container]},
        "status": {"phase": "Running", "containerStatuses": [{**container, **status}]},
    }


def labels_of(deployment):
    """What wick should make of `new_pod(deployment)`."""
    return {
        "service_name": deployment,
        "workload": deployment,
        "workload_kind": "Deployment",
        "namespace": "default",
        "pod": f"{deployment}-7d4b9c-x2x9z",
        "container": "main",
        "image": f"registry.example/{deployment}",
        "image_tag": "1.4",
    }


class Node:
    """A shell for wick to follow, which runs programs in the cgroups of pods."""

    def __init__(self, spawn, stack):
        self.shell = spawn("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.stack = stack
        self.top = stack.enter_context(new_cgroup(labelling_hierarchy()))

    def run(self, pod, program, seconds=0.15):
        own_id = pod["status"]["containerStatuses"][0]["containerID"].split("/")[-1]
        folder = self.top
        for name in (f"pod{pod['metadata']['uid']}", own_id):
            folder = self.stack.enter_context(new_cgroup(folder, name))
        command = shlex.join([*in_cgroup(folder), str(program), str(seconds)])
        tell(self.shell, f"{command}; echo $?")
        assert self.shell.stdout.readline() == "0\n"
