"""Built from a release archive or a fresh clone, and installed elsewhere, wick does its main job."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from checks import whole_profile
from debian import output_of
from delivery.fakes import HttpFake
from images import CHECKOUT

# The caller's own settings for make, such as BUILD, are not a new user's.
MAKE = ("env", "-u", "MAKEFLAGS", "-u", "BUILD", "make", "-s")
# Under sudo, the checkout is another user's.
TRUSTING = ("env", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*")


def from_archive(folder):
    archive = output_of(*TRUSTING, *MAKE, "-C", CHECKOUT, "dist", f"BUILD={folder}").strip()
    output_of("tar", "-xf", archive, "-C", folder)
    return Path(archive.removesuffix(".tar.gz"))


def from_clone(folder):
    output_of(*TRUSTING, "git", "-C", CHECKOUT, "bundle", "create", folder / "bundle", "HEAD")
    output_of("git", "clone", folder / "bundle", folder / "clone")
    return folder / "clone"


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="this is not a git checkout")
@pytest.mark.parametrize("get_source", [from_archive, from_clone])
def test_the_installed_agent_pushes_whole_stacks(tmp_path, request, billing, get_source):
    source, prefix = get_source(tmp_path), tmp_path / "prefix"
    output_of(*MAKE, "-C", source, f"-j{os.cpu_count()}", "install", f"PREFIX={prefix}")
    shutil.rmtree(source)

    server = HttpFake()
    request.addfinalizer(server.close)
    work = subprocess.Popen([billing, "900"])
    request.addfinalizer(work.kill)
    command = [prefix / "bin/wick", "agent", "--config", prefix / "etc/wick/wick.yaml"]
    command += ["--pid", str(work.pid), "--pyroscope", server.url, "--listen", "off"]
    command += ["--data-dir", tmp_path / "data", "--interval", "1s", "-F", "99"]
    agent = subprocess.Popen(command, cwd="/")
    request.addfinalizer(agent.kill)
    whole_profile(server, "billing_work")
    agent.send_signal(signal.SIGTERM)
    assert agent.wait(60) == 0
