"""Known call chains come out exact."""

import pytest

from recording import paused, record, record_with, while_recording

START = r"^chains;_start;__libc_start_main[^;]*;[^;]+;main;outer;middle;inner"
# A sample may also fall into the signal that ends the work, or into an interrupt.
TRAMPOLINE = r";[^;]*(sigreturn|restore_rt|\+0x)[^;]*|;__kernel_rt_sigreturn;\[vdso\]\+0x\w+"
ENDING = rf"(;[^;]+;end_work|{TRAMPOLINE})?(;[^;]+_\[k\])*$"
# The loader reads the C library's headers.
NOT_IN_LOADER = r"^(?!.*;(ld-linux|_dl_start))"

# For each mode of the workload: a frame that its samples have, and all that they may be.
CHAINS = {
    "leaf": (";spin", START + ";spin"),
    "kernel": (NOT_IN_LOADER + r".*vfs_read_\[k\]", START + r";read_zeros(;[^;]+(?<!_\[k\])){1,4}"),
    "signal": (";spin", START + ";await_signal;[^;]+;handler;spin"),
    "vdso": (
        r"__(vdso|kernel)_clock_gettime|\[vdso\]",
        START + r";read_clock;\w*clock_gettime(;[^;]*(vdso|__kernel_)[^;]*)+",
    ),
    "deep": (";spin", START + "(;recurse){400};spin"),
}


@pytest.mark.parametrize("mode", CHAINS)
def test_chain_is_exact(guest, mode):
    mark, chain = CHAINS[mode]
    # Both walkers must have had their turn. The kernel's starts when the files are indexed.
    for milliseconds in (2000, 20000):
        recording = record(guest, f"-- chains {mode} {milliseconds}")
        stacks = recording.stacks.matching("^chains;")
        stacks.expect(chain + ENDING)
        stacks.matching(mark).whole().expect_all(chain + ENDING)
        stacks.expect_whole(0.99)
        assert recording.account("lost") == 0
        if recording.account("whole") - recording.account("finished in user space") >= 50:
            return
    pytest.fail(f"hardly any stack was walked in the kernel:\n{recording.messages}")


def test_return_from_a_signal(guest):
    stacks = record(guest, "-- chains sigreturn 2000").stacks.matching("^chains;")
    stacks.expect(START + r";raise_signals;kill;.*sys_rt_sigreturn_\[k\]", at_least=10)
    # A sample may catch the kernel halfway through changing the saved registers.
    stacks.expect_whole(0.9)


def test_lazy_binding(guest):
    stacks = record(guest, "-- env LD_BIND_NOT=1 chains vdso 1000").stacks
    stacks.expect(START + ";read_clock;(ld-linux|_dl_runtime_resolve)")
    stacks.matching("^chains;").expect_whole(0.98)


def test_running_process_is_whole_from_its_first_sample(guest):
    script = while_recording("--pid $old", "kill -CONT $old; wait $old")
    stacks = record_with(guest, paused("old", "leaf 1000") + script).stacks
    stacks.expect(r"^old;_start;.*;main;outer;middle;inner;spin")
    stacks.expect_whole(0.99)


def test_short_lived_processes_are_whole(guest):
    loop = "for i in $(seq 40); do chains leaf 5; done"
    stacks = record(guest, f"-- sh -c '{loop}'").stacks
    stacks.expect(CHAINS["leaf"][1], at_least=10)
    stacks.matching(";spin").whole().expect_all(CHAINS["leaf"][1] + ENDING)
    stacks.expect_whole(0.97)


def test_go_reaches_its_root(guest):
    stacks = record(guest, "-- goroutines 4000").stacks
    root = r"^goroutines;runtime\.goexit[^;]*;runtime\.main;main\.main;main\.outer"
    at_work = stacks.matching(r";main\.(compute|allocate|readClock)")
    at_work.whole().expect_all(root)
    stacks.expect(r"main\.allocate;.*;runtime\.systemstack[^;]*;runtime\.", at_least=1)
    stacks.expect(r"main\.readClock;time\.", at_least=1)
    stacks.matching("^goroutines;").expect_whole(0.99)


def test_frame_pointer_walk(guest):
    stacks = record(guest, "--unwind fp -- goroutines 2000").stacks
    stacks.expect(r";runtime\.main;main\.main;")
