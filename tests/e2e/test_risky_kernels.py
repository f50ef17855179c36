"""What is known to lock a kernel up is refused, or avoided."""

import ctypes
import os
import re
import struct
from pathlib import Path

import pytest

from harness import WICK, read_each, run

# movabs r9, ...; add r9, gs:... at the start of a function that has a stack of the CPU's own.
PRIVATE_STACK = re.compile(rb"\x49\xb9.{8}\x65\x4c\x03", re.DOTALL)


def test_a_kernel_that_can_deadlock_is_refused_unless_allowed(build, tmp_path):
    if b"\0__check_object_size\0" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        pytest.skip("this kernel has no hardened usercopy, so no version of it is refused")
    library = build("other_release.c", "-shared", "-fPIC")
    env = {**os.environ, "LD_PRELOAD": str(library), "KERNEL_RELEASE": "6.1.35"}
    for command in (["check"], ["record", "-o", tmp_path / "x.folded", "--", "true"]):
        refused = run(WICK, *command, env=env)
        assert refused.returncode == 1
        assert re.search(r"6.1.35 .* deadlock .* 6.1.36.* --allow-risky-kernel", refused.stderr)

    (config := tmp_path / "wick.yaml").write_text("allow_risky_kernel: true")
    allowed = run(WICK, "check", "--config", config, env=env)
    assert allowed.returncode == 0 and "warning: on Linux 6.1.35" in allowed.stderr


def machine_code(program_id):
    libbpf, code = ctypes.CDLL("libbpf.so.1"), ctypes.create_string_buffer(1 << 20)
    descriptor = libbpf.bpf_prog_get_fd_by_id(program_id)
    # The start of struct bpf_prog_info.
    info = ctypes.create_string_buffer(struct.pack("16xI4xQ", len(code), ctypes.addressof(code)))
    assert not libbpf.bpf_obj_get_info_by_fd(descriptor, info, ctypes.byref(ctypes.c_uint(32)))
    os.close(descriptor)
    return code.raw


def test_heap_probes_never_get_a_stack_that_their_cpu_shares(spawn, start_record):
    recording = start_record("--profile", "cpu,heap", "--pid", spawn("sleep", 60).pid)
    infos = read_each(Path(f"/proc/{recording.pid}/fdinfo").iterdir())
    programs = (re.search(r"\nprog_type:\t(\d+)\n.*\nprog_id:\t(\d+)", i, re.S) for i in infos)
    private = {}
    for kind, number in (found.groups() for found in programs if found):
        private[kind] = private.get(kind) or PRIVATE_STACK.search(machine_code(int(number)))
    uprobes, perf_events = "2", "7"
    if not private[perf_events]:
        pytest.skip("this kernel gives no program a private stack that the test can recognise")
    assert not private[uprobes]
