import contextlib
import shutil
import socket

import pytest

from conftest import *  # noqa: F403

from .control_plane import ControlPlane


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    for program in ("etcd", "kube-apiserver"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")
    if [name for _, name in socket.if_nameindex() if name.startswith(("en", "eth", "wl"))]:
        pytest.fail("these servers need a network namespace of their own: run make test-cluster")
    with contextlib.closing(ControlPlane(tmp_path_factory.mktemp("cluster"))) as plane:
        yield plane
