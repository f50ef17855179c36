"""Burns CPU under 100 frames, with a call into C and back in the middle.

It writes the frames' source to the file that it is given, and prints the stack as Python sees it.
"""

import json
import select
import sys
import time

DEPTH = 100


def source():
    lines = ["import sys, time"]
    for level in range(1, DEPTH):
        callee = f"level_{level + 1}" if level < DEPTH - 1 else "Leaf().burn"
        call = f"sorted([seconds], key={callee})" if level == DEPTH // 2 else f"{callee}(seconds)"
        lines += [
            f"def level_{level}(seconds):",
            *["    seconds += 0"] * (level % 7),
            f"    {call}",
        ]
    lines += [
        "class Leaf:",
        "    def burn(self, seconds):",
        "        for name, end in (('starting', 0.3), ('measured', seconds), ('ending', 0)):",
        "            end += note(sys._getframe(), name)",
        "            while time.process_time() < end or not has_input():",
        "                for _ in range(20000): pass",
    ]
    return "\n".join(lines) + "\n"


def note(frame, name):
    stack = []
    while frame := frame.f_back:
        stack.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
    if name == "starting":
        print(json.dumps(stack[::-1]), flush=True)
    with open("/proc/self/comm", "w") as file:
        file.write(name)
    return time.process_time()


def has_input():
    """It comes once wick has noticed the interpreter."""
    return select.select([0], [], [], 0)[0]


path, seconds = sys.argv[1], float(sys.argv[2])
with open(path, "w") as file:
    file.write(source())
names = {"note": note, "has_input": has_input, "time": time}
exec(compile(source(), path, "exec"), names)
names["level_1"](seconds)
