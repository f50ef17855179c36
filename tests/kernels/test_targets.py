"""What is sampled, and what is not."""

import shlex

from recording import paused, record, record_with, while_recording

CPU1 = "/sys/devices/system/cpu/cpu1/online"
# Two copies of one program, whose samples differ by name.
COPIES = "cp /run/bin/chains /tmp/wanted; cp /run/bin/chains /tmp/other"


def test_whole_host_has_kernel_threads_and_no_idle_time(guest):
    # A loop device's requests are served by kernel threads.
    work = "dd if=/dev/zero of=$disk bs=1M count=128 oflag=direct; chains leaf 500; sleep 1"
    script = f"""
        modprobe loop
        truncate -s 128M /tmp/disk
        disk=$(losetup -f)
        losetup $disk /tmp/disk
        {while_recording("", work)}
        losetup -d $disk
        rm /tmp/disk
    """
    recording = record_with(guest, script)
    stacks = recording.stacks
    stacks.expect(r"^chains;_start;.*;spin$", at_least=1)
    kernel_only = stacks.matching(r"^[^;]+(;[^;]+_\[k\])+$")
    kernel_only.expect(r"^(kworker|loop).*;kthread_", at_least=1)
    # An idle CPU is sampled only while it serves an interrupt.
    assert not stacks.matching(r"^swapper(?!.*(softirq|irq_exit|interrupt|_irq|sysvec))")
    assert len(stacks.matching(r"^swapper")) < len(stacks) / 2
    assert recording.account("taken") == recording.account("delivered") == len(stacks), (
        recording.messages
    )


def test_pid_target_includes_later_children_and_nothing_else(guest):
    script = f"""
        {COPIES}
        bash -c 'kill -STOP $$; /tmp/wanted leaf 1000; true' & shell=$!
        until grep -q 'State:.T' /proc/$shell/status; do sleep 0.1; done
        {while_recording("--pid $shell", "/tmp/other leaf 500; kill -CONT $shell; wait $shell")}
    """
    stacks = record_with(guest, script).stacks
    stacks.expect("^wanted;.*;spin")
    assert stacks.processes() <= {"bash", "wanted"}


def test_cgroup_target_includes_nested_cgroups_and_nothing_else(guest):
    work = "/tmp/other leaf 500; kill -CONT $wanted; wait $wanted"
    script = f"""
        {COPIES}
        {paused("wanted", "leaf 1000")}
        mkdir -p /sys/fs/cgroup/service/nested
        echo $wanted >/sys/fs/cgroup/service/nested/cgroup.procs
        {while_recording("--cgroup /sys/fs/cgroup/service", work)}
    """
    stacks = record_with(guest, script).stacks
    stacks.expect(";spin")
    assert stacks.processes() == {"wanted"}


def test_pid_namespace_hides_the_outside(guest):
    work = "echo >/tmp/go; unshare --pid --fork /tmp/wanted leaf 1000"
    script = f"""
        {COPIES}
        mkfifo /tmp/go
        (read -r _ </tmp/go; /tmp/other leaf 1000) &
        unshare --pid --fork --mount-proc sh -ec {shlex.quote(while_recording("", work))}
        wait $!
        rm /tmp/go
    """
    stacks = record_with(guest, script).stacks
    stacks.expect("^wanted;_start;.*;spin")
    assert "other" not in stacks.processes()


def test_cpu_that_comes_online_is_sampled(guest):
    guest.run(f"echo 0 >{CPU1}")
    try:
        work = f"echo 1 >{CPU1}; sleep 6; taskset 2 chains leaf 1000"
        stacks = record(guest, f"-- sh -c '{work}'").stacks
    finally:
        guest.run(f"echo 1 >{CPU1}")
    stacks.expect("^chains;_start;.*;spin")


def test_cpu_that_goes_and_returns_is_sampled_again(guest):
    work = f"echo 0 >{CPU1}; echo 1 >{CPU1}; sleep 6; taskset 2 chains leaf 1000"
    stacks = record(guest, f"-- sh -c '{work}'").stacks
    stacks.expect("^chains;_start;.*;spin")
