"""Go's stacks are followed across its runtime and through C, to the goroutine that asked.

GO_TOOLCHAINS names the `go` commands to try, in place of the one on PATH.
"""

import os
import re
import shutil

import pytest

from harness import WORKLOADS, run
from known_chains import CGO_SHAPES, GO_SHAPES, SIGNAL_SWITCH, check_chain
from walks import chains_of, check_whole, on_both_paths, record_on

TOOLCHAINS = os.environ.get("GO_TOOLCHAINS", "").split() or ["go"]
# Whether it has C, and its flags. C functions have no names once stripped.
BUILDS = {
    "stripped": (False, ["-ldflags=-s -w"]),
    "pie": (False, ["-buildmode=pie"]),
    "cgo": (True, []),
    "cgo pie": (True, ["-buildmode=pie"]),
}


@pytest.fixture(scope="module", params=TOOLCHAINS)
def toolchain(request):
    assert shutil.which(request.param), f"{request.param} is no go command"
    return request.param


@pytest.fixture(scope="module", params=BUILDS)
def program(request, toolchain, tmp_path_factory):
    has_c, flags = BUILDS[request.param]
    output = tmp_path_factory.mktemp("go") / "go_frames"
    environment = {**os.environ, "CGO_ENABLED": str(int(has_c)), "CC": "cc", "GOTOOLCHAIN": "local"}
    environment.pop("GOROOT", None)
    command = [toolchain, "build", "-buildvcs=false", *flags, "-o", output]
    result = run(*command, cwd=WORKLOADS / "go_frames", env=environment)
    assert result.returncode == 0, result.stderr
    return output, {**GO_SHAPES, **(CGO_SHAPES if has_c else {})}


def is_cut_by_a_signal(sample):
    return sample.cut and re.search(SIGNAL_SWITCH, ";".join(sample.kernel))


@on_both_paths
def test_chains_are_exact(record, program, path):
    binary, shapes = program
    # Allocating spends little of its time on the system stack, so it gets more turns.
    profile = record_on(path, record, binary, 0.2, *shapes, *["allocate"] * 4)
    chains = chains_of(profile.where(lambda sample: not is_cut_by_a_signal(sample)))
    for name, shape in shapes.items():
        check_chain(chains, shape, at_least=1 if name == "allocate" else 10)
    check_whole(profile, 0.998)
