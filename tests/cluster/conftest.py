import contextlib
import os
import shutil
import socket
import subprocess

import pytest

from control_plane import ControlPlane


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    for program in ("etcd", "kube-apiserver"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        pytest.fail("these servers need a network namespace of their own: run make test-cluster")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    with contextlib.closing(ControlPlane(tmp_path_factory.mktemp("cluster"))) as plane:
        yield plane
