"""javac compiles one of the JDK's modules: how whole wick's stacks are, and how like JFR's."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from runtimes.installed import choose, install

EXACT_PLACES = ["-J-XX:+UnlockDiagnosticVMOptions", "-J-XX:+DebugNonSafepoints"]
JFR_SETTINGS = """<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">10 ms</setting>
</event></configuration>"""
# Class.method, as against a native function or a stub.
JAVA_METHOD = re.compile(r"(com|java|javax|jdk|sun)\.[\w.$]+\.[\w$<>]+")
# JFR leaves these out, and gives their time to the caller.
HIDDEN = re.compile(r"\$\$Lambda|LambdaForm\$|\$Holder\.")
UNKNOWN = "[unknown java function]"


def javac_command(jdk: Path, module: str, folder: Path) -> list[str]:
    with zipfile.ZipFile(jdk / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith(f"{module}/")]
        names = [name for name in names if name.endswith(".java") and "module-info" not in name]
        (folder / "files").write_text("\n".join(archive.extract(name, folder) for name in names))
    patch = ["--patch-module", f"{module}={folder / module}"]
    return [str(jdk / "bin/javac"), "-nowarn", *patch, "-d", f"{folder}/out", f"@{folder}/files"]


def record(command: list[str], folder: Path) -> Counter[str]:
    """Prints how whole and how well named the stacks are, and returns each method's own samples."""
    output = folder / "javac.folded"
    wick = [os.environ["WICK"], "record", "-F", "499", "-o", str(output)]
    subprocess.run([*wick, "--", *command], capture_output=True, check=True)
    own: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for line in output.read_text().splitlines():
        path, _, number = line.rpartition(" ")
        frames, count = [f for f in path.split(";")[1:] if not f.endswith("_[k]")], int(number)
        if not frames:
            continue
        methods = [frame for frame in frames if JAVA_METHOD.fullmatch(frame)]
        totals.update(samples=count, whole=count * (not frames[0].startswith("[truncated")))
        totals.update(named=count * len(methods), unknown=count * frames.count(UNKNOWN))
        # JFR samples a thread only while it runs Java code.
        if methods and (frames[-1] == methods[-1] or frames[-1].startswith("[stub")):
            own[next((name for name in reversed(methods) if not HIDDEN.search(name)), "")] += count
    whole = 100 * totals["whole"] / totals["samples"]
    named = 100 * totals["named"] / (totals["named"] + totals["unknown"])
    print(f"{totals['samples']} samples, {whole:.2f}% whole, {named:.3f}% of Java frames named")
    return own


def jfr_methods(jdk: Path, recording: Path) -> Counter[str]:
    command = [str(jdk / "bin/jfr"), "print", "--json", "--stack-depth", "8"]
    text = subprocess.check_output([*command, "--events", "jdk.ExecutionSample", recording])
    own: Counter[str] = Counter()
    for event in json.loads(text)["recording"]["events"]:
        methods = (frame["method"] for frame in event["values"]["stackTrace"]["frames"])
        names = (f"{each['type']['name'].replace('/', '.')}.{each['name']}" for each in methods)
        own[next((name for name in names if not HIDDEN.search(name)), "")] += 1
    return own


def compare(jdk: Path, javac: list[str], folder: Path, *, also_plain: bool) -> None:
    (folder / "samples.jfc").write_text(JFR_SETTINGS)
    jfr = f"-J-XX:StartFlightRecording=settings={folder}/samples.jfc,filename={folder}/javac.jfr"
    found = {"wick": record([*javac, *EXACT_PLACES, jfr], folder)}
    theirs = found["JFR"] = jfr_methods(jdk, folder / "javac.jfr")
    if also_plain:
        found["no flag"] = record(javac, folder)
    print(f"{f'own time, % ({theirs.total()} of JFR)':64}" + "".join(f"{t:>9}" for t in found))
    for name in dict.fromkeys(
        n for tool in ("JFR", "wick") for n, _ in found[tool].most_common(10)
    ):
        shares = "".join(f"{100 * each[name] / each.total():9.1f}" for each in found.values())
        print(f"{name[-63:]:64}{shares}")
    for tool, ours in found.items():
        if ours is not theirs:
            gaps = (abs(ours[n] / ours.total() - theirs[n] / theirs.total()) for n in ours | theirs)
            print(f"{tool}: no method is more than {100 * max(gaps):.1f} points from JFR")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--java", default="java-21", help="a row of tests/runtimes/versions.py")
    parser.add_argument("--module", default="java.xml", help="the library to compile")
    parser.add_argument("--once", action="store_true", help="leave out the run with no flag")
    arguments = parser.parse_args()
    jdk = install(*choose([arguments.java])).prefix
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        javac = javac_command(jdk, arguments.module, folder)
        compare(jdk, javac, folder, also_plain=not arguments.once)


if __name__ == "__main__":
    main()
