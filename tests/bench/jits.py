"""Measures what a JVM and a Node.js process on the standard host add to the agent's memory."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import Measurement, measure, print_table
from host import run_interruptibly, standard_host
from meter import bpf_statistics
from profilers import Wick

NODE = [
    "node",
    str(Path(__file__).resolve().parents[1] / "workloads" / "node" / "compile.js"),
    "/usr/share/nodejs/typescript/lib",
]
# Java's own compiler, compiling this very file again and again.
JAVA_SOURCE = """
import java.util.*;
import java.util.stream.*;

public class Again {
    public static void main(String[] arguments) {
        List<String> words = Stream.of("-d", "classes", "Again.java").collect(Collectors.toList());
        for (;;)
            javax.tools.ToolProvider.getSystemJavaCompiler()
                .run(null, null, null, words.toArray(String[]::new));
    }
}
"""


def has_frames(wick: Wick, runtime: str) -> bool:
    query = [os.environ["WICK"], "query", "--data-dir", str(wick.folder / "data")]
    table = subprocess.check_output([*query, "--by", "module", "--sort", "cum"], text=True)
    return f"[runtime: {runtime}]" in table


def run(commands: list[list[str]], hertz: int, cold: int, steady: int) -> Measurement:
    with (
        tempfile.TemporaryDirectory(prefix="wick-bench-") as name,
        standard_host(Path(name), at_most_seconds=10 * (cold + steady) + 600) as host,
        bpf_statistics(),
    ):
        folder = Path(name)
        (folder / "Again.java").write_text(JAVA_SOURCE)
        inside = ["env", f"--chdir={folder}"]
        added = [subprocess.Popen(host.cgroup.wrap(host.wrap(inside + each))) for each in commands]
        wick = Wick(hertz, host, folder)
        measurement = measure(wick, cold, steady)
        if any(process.poll() is not None for process in added):
            sys.exit("A workload ended early.")
        if commands and not (has_frames(wick, "java") and has_frames(wick, "javascript")):
            sys.exit("The profile lacks the frames of Java or of JavaScript; run for longer.")
        return measurement


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frequency", type=int, default=19)
    parser.add_argument("--cold", type=int, default=30, help="seconds counted as the cold start")
    parser.add_argument("--duration", type=int, default=45, help="seconds of steady state")
    arguments = parser.parse_args()
    settings = arguments.frequency, arguments.cold, arguments.duration
    before, after = run([], *settings), run([NODE, ["java", "Again.java"]], *settings)
    print_table({"standard": [before], "with both": [after]})
    growth = statistics.median(after.steady.memory) - statistics.median(before.steady.memory)
    print(f"\nThe agent's steady memory grows by {growth / 1e6:.1f} MB.")


if __name__ == "__main__":
    run_interruptibly(main)
