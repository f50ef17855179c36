"""Runs wick and the OpenTelemetry eBPF profiler in turn in one QEMU guest, on the same work."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compare import Run, print_columns, share_of_machine
from host import CPUS, Cgroup, compile_c, scratch_folder, standard_host
from meter import bpf_statistics
from otel_profiler import OtelProfiler
from profilers import NO_BUDGETS, PushingWick
from stacks import Stack, judge

GUEST = Path(__file__).resolve().parents[1] / "kernels" / "guest.py"
POLL_SECONDS = 3
# The other does not flush when it is stopped.
LAST_PUSH_SECONDS = 20
BRIEF_SECONDS = 0.02
NOT_WORK = ("wick", "otel")
KERNEL_ROOTS = {"ret_from_fork", "do_idle"}
STYLES = {
    "CPU, steady": "{:.2%}",
    "CPU, from the start until then": "{:.1f} s",
    "Memory, steady": "{:.1f} MB",
    "Memory, peak": "{:.1f} MB",
    "Whole stacks, of those sent": "{:.1%}",
    "Short-lived processes' time seen": "{:.1%}",
    "  with a whole stack": "{:.1%}",
    "A long-lived process's time seen": "{:.1%}",
    "Samples": "{:,.0f}",
}
NOTES = f"""
These times are emulated: compare the columns, and take no figure for that of a real machine.
Both profile the whole guest, wick with no budgets, which would lower its rate. Stacks are those
of the steady state. Short-lived processes each spin for {BRIEF_SECONDS * 1000:.0f} ms.
Time seen is samples over the scheduler's time; the long-lived process shows how well the guest's
timer kept up. Memory leaves out BPF maps that a tool holds only through other maps."""


class WickOnGuest(PushingWick):
    runs_inside = False

    @property
    def pushes(self) -> list[bytes]:
        return self.receiver.pushes


@contextmanager
def running(name: str, script: str, folder: Path) -> Iterator[Cgroup]:
    """The shell and the program that it runs as "$0" both have this name."""
    shell, program = folder / "shells" / name, folder / name
    shell.parent.mkdir(exist_ok=True)
    shutil.copy("/bin/sh", shell)
    shutil.copy(folder.parent / "descend", program)
    with Cgroup(name) as cgroup:
        process = subprocess.Popen(cgroup.wrap([str(shell), "-c", script, str(program)]))
        yield cgroup
    process.wait()


def is_work(stack: Stack) -> bool:
    is_kernel_thread = not stack.user and not KERNEL_ROOTS.isdisjoint(stack.kernel)
    return not is_kernel_thread and not stack.process.startswith(NOT_WORK)


def measure(
    profiler: WickOnGuest | OtelProfiler, cold_seconds: int, steady_seconds: int
) -> list[float]:
    """The figures of STYLES."""
    with profiler.serving(), Cgroup("tool") as cgroup:
        run = Run(profiler, cgroup)
        run.start(*profiler.commands())
        run.await_first_sample(POLL_SECONDS)
        run.watch(cold_seconds, POLL_SECONDS)
        cold_ns = run.meter.cpu_ns()
        profiler.pushes.clear()
        with (
            running(
                "brief", f'while "$0" 10 {BRIEF_SECONDS}; do :; done', profiler.folder
            ) as brief,
            running("lasting", 'exec "$0" 10 3600', profiler.folder) as lasting,
        ):
            steady = run.watch(steady_seconds, POLL_SECONDS)
            due = [each.cpu_ns() / 1e9 * profiler.hertz for each in (brief, lasting)]
        run.watch(LAST_PUSH_SECONDS, POLL_SECONDS)
        run.stop()
    stacks = list(filter(is_work, profiler.stacks()))
    if not stacks:
        sys.exit(f"{type(profiler).__name__} sent no samples:\n{run.log.read_text()}")
    everything, of_brief, of_lasting = (
        judge(stack for stack in stacks if stack.process.startswith(name))
        for name in ("", "brief", "lasting")
    )
    return [
        share_of_machine(steady.cpu_ns, steady),
        cold_ns / 1e9,
        statistics.median(steady.memory) / 1e6,
        run.meter.peak_bytes / 1e6,
        everything.whole / everything.with_user_stack,
        of_brief.samples / due[0],
        of_brief.whole / due[0],
        of_lasting.samples / due[1],
        everything.samples,
    ]


def compare_in_guest(options: argparse.Namespace) -> None:
    if not Path("/exchange/main").exists():
        sys.exit("The other profiler reads every process, so it only runs in a guest.")
    subprocess.run(["mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing"], check=True)
    figures = {}
    with scratch_folder() as folder, standard_host(folder, 7200) as host, bpf_statistics():
        compile_c("workloads/descend.c", folder / "descend")
        # Neither is to pay for paging itself in from the real machine.
        os.environ["WICK"] = shutil.copy(str(shutil.which("wick")), f"{folder}/wick")
        otel = shutil.copy(options.binary, f"{folder}/otel")
        profilers: dict[str, WickOnGuest | OtelProfiler] = {
            "wick": WickOnGuest(options.frequency, host, folder / "ours", NO_BUDGETS),
            "OpenTelemetry": OtelProfiler(options.frequency, host, folder / "theirs", otel),
        }
        for name, profiler in sorted(profilers.items()):
            print(f"Measuring {name}", flush=True)
            profiler.folder.mkdir()
            figures[name] = measure(profiler, options.cold, options.duration)
            print(*map(str.format, STYLES.values(), figures[name]), sep=", ", flush=True)
    print(f"\nLinux {os.uname().release} under QEMU, {CPUS} CPUs, {options.frequency} Hz.", end=" ")
    print(f"Steady: {options.duration} s, from {options.cold} s after the first sample.\n")
    table = [["", *profilers, "Ratio"]]
    for (name, style), ours, theirs in zip(STYLES.items(), *map(figures.__getitem__, profilers)):
        ratio = f"{ours / theirs:.2f}" if name.startswith(("CPU", "Memory")) else ""
        table.append([name, style.format(ours), style.format(theirs), ratio])
    print_columns(table)
    print(NOTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("binary", type=Path, help="an OpenTelemetry eBPF profiler, outside /tmp and /run")
    add("--frequency", type=int, default=19)
    add("--cold", type=int, default=60, help="seconds from the first sample to the steady state")
    add("--duration", type=int, default=60, help="seconds of steady state")
    add("--cpus", type=int, default=2, help="of the guest")
    add("--in-guest", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"there is no file {options.binary}")
    if options.in_guest:
        compare_in_guest(options)
        return
    # Linux states the true size of a BPF map from 6.4 on.
    guest = [str(GUEST), "6.12", f"--cpus={options.cpus}", "--"]
    again = [sys.executable, "-B", __file__, "--in-guest", *sys.argv[1:]]
    sys.exit(subprocess.call([*guest, *again]))


if __name__ == "__main__":
    main()
