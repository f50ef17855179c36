"""The call chains of tests/workloads/frames.c and go_frames, as patterns over `root;...;leaf`.

Each shape has a mark, which picks out the samples that are judged, and the chain that every one
of them must start with. The C library's inner functions have names only with its debug symbols.
"""

import re
from collections import Counter

ONE = ";[^;]+"
# On arm64 musl's entry stub leaves by a jump, so it has no frame.
MAIN = rf"(_start({ONE}){{1,3}}|libc\.so\+\w+|libc_start_main_stage2);main"
THREAD = f"[^;]+{ONE}"
# In these the kernel changes a thread's saved registers one by one, so a sample can find half done.
SIGNAL_SWITCH = "do_signal|do_notify_resume|sys_rt_sigreturn"

C_SHAPES = {
    "plain": (";spin", f"{MAIN};plain;spin"),
    "with_alloca": (";spin", f"{MAIN};with_alloca;spin"),
    "realigned": (";spin", f"{MAIN};realigned;realigned_inner;spin"),
    "large_frame": (";spin", f"{MAIN};large_frame;spin"),
    "ends_in_call": (";spin", f"{MAIN};ends_in_call;never_returns;spin"),
    "signalled": (";spin", f"{MAIN};signalled;traps{ONE};handler;spin"),
    "alternate_stack": (";spin", f"{MAIN};alternate_stack;traps{ONE};handler;spin"),
    "threaded": (";spin", f"{THREAD};thread_start;spin"),
    "coroutine": (";spin", "[^;]+;plain;spin"),
    "called_back": (";spin", f"{MAIN};called_back({ONE}){{1,5}};compare_slowly;never_returns;spin"),
    "made_code": (";spin", rf"{MAIN};made_code;\[anon\];plain;spin"),
    "reads_clock": ("clock_gettime;", rf"{MAIN};reads_clock;\w*clock_gettime{ONE}"),
    "long_jumps": ("longjmp", f"{MAIN};long_jumps;jump_once"),
    "formats_text": ("asprintf", rf"{MAIN};formats_text;\w*asprintf"),
    "vforks": (r"vfork\b", rf"{MAIN};vforks;\w*vfork"),
    "many_threads": ("pthread_create", rf"{MAIN};many_threads;\w*pthread_create"),
}
CUT_ON_ARM64 = {"long_jumps": "glibc's table for longjmp on arm64 gives no stack pointer"}


def go(chain: str) -> str:
    """`~` stands for frames of Go's runtime, which differ between releases."""
    return chain.replace(".", r"\.").replace(";~", r"(;(runtime|internal)[^;]+)*")


GO_MAIN = "runtime.goexit;runtime.main;main.main"
TO_C = "runtime.cgocall;runtime.asmcgocall"
C_OUTER = f"main._Cfunc_c_outer;{TO_C};c_outer;c_spin"
TO_GO = r"c_calls_back;calledBack;crosscall2;runtime.cgocallback;~;_cgoexp_\w+;main.calledBack"
THROUGH_C = f"main._Cfunc_c_calls_back;{TO_C};{TO_GO}"

GO_SHAPES = {
    "compute": ("main.compute;", f"{GO_MAIN};main.compute"),
    "allocate": (
        "runtime.systemstack;runtime.[(][*]mheap[)].alloc.func1",
        f"runtime.goexit({ONE})*;runtime.mallocgc;~;runtime.systemstack",
    ),
    "grow": (
        "main.recurse;runtime.morestack;runtime.newstack",
        "runtime.goexit;main.grow.func1(;main.recurse)+;runtime.morestack;runtime.newstack",
    ),
    "readClock": ("time.Now;", f"{GO_MAIN};main.readClock;time.Now"),
    "preempted": ("main.preempted.func1;", "runtime.goexit;main.preempted.func1"),
    "panics": (
        "main.panics.func1;",
        f"{GO_MAIN};main.panics;main.fault;runtime.sigpanic;~;main.panics.func1",
    ),
    "chat": ("runtime.park_m", "runtime.mcall;runtime.park_m"),
}
CGO_SHAPES = {
    "callC": ("main.callC;[^ ]*c_spin", f"{GO_MAIN};main.callC;{C_OUTER}"),
    "callBack": (
        "main.callBack;[^ ]*(c_|main.)spin",
        f"{GO_MAIN};main.callBack;{THROUGH_C};{THROUGH_C};(main.spin|{C_OUTER})",
    ),
    "foreignThread": ("c_thread;[^ ]*spin", f"{THREAD};c_thread;{TO_GO};(main.spin|{C_OUTER})"),
}
GO_SHAPES, CGO_SHAPES = (
    {name: (go(mark), go(chain)) for name, (mark, chain) in shapes.items()}
    for shapes in (GO_SHAPES, CGO_SHAPES)
)


def check_chain(stacks: Counter[str], shape: tuple[str, str], at_least: int) -> None:
    """`stacks` counts the samples of each chain of user frames."""
    mark, chain = shape
    marked = {stack: count for stack, count in stacks.items() if re.search(mark, stack)}
    heaviest = "\n".join(f"{count} {stack[:600]}" for stack, count in stacks.most_common(8))
    assert sum(marked.values()) >= at_least, f"too few samples have {mark}:\n{heaviest}"
    wrong = [stack for stack in marked if not re.match(f"({chain})(;|(@plt)?$)", stack)]
    assert not wrong, f"these do not start with {chain}:\n" + "\n".join(wrong[:8])
