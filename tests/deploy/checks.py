"""What the tests of the unit and of the chart both ask of an agent."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import pytest

from qemu import Guest

T = TypeVar("T")
PATIENCE = 900
# BPF, PERFMON, CHECKPOINT_RESTORE, SYSLOG, SYS_PTRACE and DAC_READ_SEARCH.
KEPT_CAPABILITIES = sum(1 << number for number in (39, 38, 40, 34, 19, 2))
CAP_SYS_ADMIN = 1 << 21


def require(*programs: str) -> None:
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(
            f"not on PATH: {', '.join(missing)}. conda-forge has them: micromamba create -p DIR "
            "-c conda-forge kubernetes-server kubernetes-node kubernetes-client kubernetes-helm "
            "etcd docker-compose; then add DIR/bin to PATH"
        )


def eventually(condition: Callable[[], T], what: str) -> T:
    """Asks seldom, since every question takes CPU time from the emulated guest."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(2)
    return result


def whole_profile(server: Any, function: str, **labels: str) -> Any:
    """Waits for a window in which the work under `function` is named and reaches `_start`."""

    def is_whole(profile: Any) -> bool:
        under = Counter({stack: n for stack, n in profile.stacks.items() if function in stack})
        whole = sum(n for stack, n in under.items() if stack[-1] == "_start" and "main" in stack)
        return bool(whole >= 5 and whole >= 0.8 * profile.stacks.total())

    def find() -> Any:
        return next(
            (p for p in server.profiles if labels.items() <= p.labels.items() and is_whole(p)), None
        )

    return eventually(find, f"whole stacks of {labels}")


def assert_unprivileged(guest: Guest) -> None:
    """No thread is root or has CAP_SYS_ADMIN, which only the child that opens events keeps."""
    script = """
        opener=/proc/$(busybox pidof wick-events)/status
        cat $opener; echo AGENT; cat /proc/$(sed -n 's/^PPid:\\t//p' $opener)/task/*/status
    """
    opener, threads = guest.run(script).stdout.split("AGENT")

    def field(name: str, states: str) -> set[str]:
        return set(" ".join(re.findall(rf"^{name}:(.*)", states, re.M)).split())

    assert "0" not in field("Uid", opener + threads)
    assert field("CapPrm", threads) == {f"{KEPT_CAPABILITIES:016x}"}
    assert field("NoNewPrivs", threads) == {"1"}
    assert field("CapPrm", opener) == {f"{CAP_SYS_ADMIN:016x}"}
