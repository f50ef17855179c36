"""BPF time for one deep stack: wick's without frame pointers, and bpf_get_stackid's with them."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from compare import COLD_POLL_SECONDS, Run
from host import CPUS, Cgroup, compile_c, host_running, scratch_folder
from profilers import NO_BUDGETS, Profiler, PushingWick
from stacks import Stack

FRAMES = 45
# Below the recursion is `bottom`, and above it are main and three frames of the C library's start.
# The C library has no frame pointers, so the kernel's walk finds only the first of those three.
DEPTH_WITH_TABLES = FRAMES - 5
DEPTH_WITH_POINTERS = FRAMES - 3
SETTLING_SECONDS = 2


class StackId(Profiler):
    runs_inside = False

    def commands(self) -> list[list[str]]:
        program = compile_c("bench/stackid.c", self.folder / "stackid", "-lbpf")
        pids = self.host.cgroup.pids()
        busy = [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "descend\n"]
        return [[program, str(self.hertz), *map(str, busy)]]

    def stacks(self) -> Iterator[Stack]:
        # The kernel keeps no counts. The deeper stacks are the workload's rare looks at the clock.
        yield Stack([None] * min(map(int, self.output.read_text().split()), default=0), [])


def check_depth(profiler: Profiler) -> None:
    depths: Counter[int] = Counter()
    for stack in profiler.stacks():
        depths[len(stack.user)] += stack.count
    if not depths or depths.most_common(1)[0][0] != FRAMES:
        raise SystemExit(f"{type(profiler).__name__} saw these depths, not {FRAMES}: {depths}")


def ns_per_sample(uses_tables: bool, hertz: int, seconds: float) -> float:
    """One process spins on each CPU, so that every tick is a sample of the stack."""
    depth = DEPTH_WITH_TABLES if uses_tables else DEPTH_WITH_POINTERS
    flag = "-fomit-frame-pointer" if uses_tables else "-fno-omit-frame-pointer"
    with scratch_folder() as folder:
        program = compile_c("workloads/descend.c", folder / "descend", flag)
        spin = [f"taskset -c {cpu} {program} {depth} 600 &" for cpu in os.sched_getaffinity(0)]
        with host_running(["sh", "-c", " ".join([*spin, "echo ready; wait"])]) as host:
            wick = PushingWick(hertz, host, folder, NO_BUDGETS)
            profiler = wick if uses_tables else StackId(hertz, host, folder)
            with profiler.serving(), Cgroup("tool") as cgroup:
                run = Run(profiler, cgroup)
                run.start(*profiler.commands())
                run.await_first_sample(COLD_POLL_SECONDS)
                run.watch(SETTLING_SECONDS, SETTLING_SECONDS)
                ns, ticks = run.meter.sampler_ns(), run.meter.sampler_runs()
                phase = run.watch(seconds, seconds)
                ns, ticks = run.meter.sampler_ns() - ns, run.meter.sampler_runs() - ticks
                run.stop()
        check_depth(profiler)
    # wick's events also tick while others have a CPU. Those ticks are cheap, and are no samples.
    share = phase.workload_ns / phase.seconds / 1e9 / CPUS if uses_tables else 1
    return ns / (ticks * min(share, 1))
