"""Kernel code that comes after wick has read the kernel's symbols."""

from recording import RECORD, record_with

READ = "read the kernel's symbols"


def test_modules_that_are_loaded_later_are_named(guest):
    # The second is likely to take the addresses of the first.
    script = f"""
        work_until_read() {{
            while $2 2>/dev/null; [ "$(grep -c "{READ}" /tmp/log)" -lt $1 ]; do :; done
        }}
        read="dd of=/dev/null bs=4k iflag=direct"
        : >/tmp/log
        {RECORD} --log-level debug --pid $$ 2>>/tmp/log & wick=$!
        work_until_read 1 "sleep 0.2"
        modprobe brd rd_nr=1 rd_size=16384
        work_until_read 2 "$read if=/dev/ram0 count=4096"
        rmmod brd
        sleep 6
        modprobe null_blk
        work_until_read 3 "$read if=/dev/nullb0 count=4096"
        timeout 7 $read if=/dev/nullb0 || true
        echo settled >>/tmp/log
        timeout 11 $read if=/dev/nullb0 || true
        kill -TERM $wick
        wait $wick
        rmmod null_blk
        cat /tmp/log >&2
    """
    recording = record_with(guest, script)
    recording.stacks.expect(r";brd_\w+_\[k\]", at_least=1)
    recording.stacks.expect(r";null_\w+_\[k\]", at_least=1)
    assert not recording.stacks.matching(r";brd_.*;null_|;null_.*;brd_")
    # A reading may still have been under way, but the three windows that follow need none.
    assert recording.messages.partition("settled")[2].count(READ) <= 1
