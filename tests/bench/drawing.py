"""How long the viewer takes to draw 100,000 stacks in headless Chromium, and to answer after that."""

import argparse
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import WICK, wait_until
from page.browser import Browser

FUNCTIONS = 20_000
# The second frame starts only when the first has been painted.
AFTER_PAINT = "const afterPaint = (act) => requestAnimationFrame(() => requestAnimationFrame(act));"
NOTE_FIRST_PAINT = f"""{{ {AFTER_PAINT} addEventListener("DOMContentLoaded", () =>
    afterPaint(() => {{ window.painted = performance.now() }})) }}"""
CLICK = 'document.getElementById("{}").click()'
ACTIONS = {
    "zoom": """for (const key of [...Array(8).fill("ArrowDown"), "Enter"])
        document.getElementById("flame").dispatchEvent(new KeyboardEvent("keydown", { key }))""",
    "invert": CLICK.format("inverted"),
    "table": CLICK.format("tab-table"),
    "callers": CLICK.format("tab-calls"),
    "search": """const field = document.getElementById("search");
        field.value = "work_12"; field.dispatchEvent(new Event("input"))""",
}


def write_stacks(path: Path, count: int, seed: int) -> float:
    """Each stack branches off an earlier one at any depth. Returns their mean length."""
    dice = random.Random(seed)
    names = [f"module_{i % 97}::work_{i}" for i in range(FUNCTIONS)]
    stacks = [tuple(names[:30])]
    known = set(stacks)
    while len(stacks) < count:
        trunk = dice.choice(stacks)[: dice.randint(4, 60)]
        stack = trunk + tuple(dice.choices(names, k=dice.randint(5, 25)))
        if stack not in known:
            known.add(stack)
            stacks.append(stack)
    path.write_text(
        "".join(f"{';'.join(stack)} {int(dice.paretovariate(1.5))}\n" for stack in stacks)
    )
    return statistics.mean(map(len, stacks))


def time_once(browser: Browser, path: Path) -> list[float]:
    browser.command("Performance.disable")
    browser.command("Performance.enable", timeDomain="threadTicks")
    browser.open(path.as_uri())
    times = [wait_until(lambda: browser.run("return window.painted"), "the first paint")]
    metrics = browser.command("Performance.getMetrics")["metrics"]
    times += [1000 * metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
    if not all(browser.colour(depth, 0.005)[3] for depth in range(8)):
        raise SystemExit(f"{path.name} drew no flame graph: {browser.problems()}")
    for action in ACTIONS.values():
        script = f"""{AFTER_PAINT} const [done] = arguments, start = performance.now();
            {action}; afterPaint(() => done(performance.now() - start))"""
        times.append(browser.driver.execute_async_script(script))
    return times


def make_pages(folder: Path, count: int) -> dict[str, Path]:
    small, old, new = (folder / f"{name}.folded" for name in ("small", "old", "new"))
    write_stacks(small, 100, 1)
    write_stacks(old, count, 2)
    print(
        f"Stacks have {write_stacks(new, count, 3):.0f} frames on average, of {FUNCTIONS:,} functions."
    )
    commands: dict[str, list[str | Path]] = {
        "100 stacks": ["report", small],
        f"{count:,} stacks": ["report", new],
        f"Two of {count:,}, compared": ["diff", old, new],
    }
    pages = {title: folder / f"{i}.html" for i, title in enumerate(commands)}
    for title, command in commands.items():
        subprocess.run([WICK, *command, "-o", pages[title]], check=True, capture_output=True)
    return pages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        pages = make_pages(Path(name), options.stacks)
        print(
            f"Milliseconds, the median of {options.runs} runs, and drawing as a multiple of the first row's.\n"
        )
        print(
            f"| | file | open and draw | ratio | its main thread's CPU | {' | '.join(ACTIONS)} |\n{'|---' * (5 + len(ACTIONS))}|"
        )
        browser = Browser(Path(name), 1920, 1080)
        try:
            browser.command("Page.addScriptToEvaluateOnNewDocument", source=NOTE_FIRST_PAINT)
            floor = 0.0
            for title, path in pages.items():
                runs = [time_once(browser, path) for _ in range(options.runs)]
                draw, *others = map(statistics.median, zip(*runs))
                floor = floor or draw
                cells = [
                    f"{path.stat().st_size / 1e6:.1f} MB",
                    f"{draw:.0f}",
                    f"{draw / floor:.1f}",
                ]
                print(
                    f"| {' | '.join([title, *cells, *(f'{ms:.0f}' for ms in others)])} |",
                    flush=True,
                )
        finally:
            browser.close()


if __name__ == "__main__":
    main()
