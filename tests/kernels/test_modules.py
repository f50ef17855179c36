"""Kernel code that comes after wick has read the kernel's symbols."""

from recording import RECORD, record_with

READ = "read the kernel's symbols"


def test_modules_that_are_loaded_later_are_named(guest):
    # The second is likely to take the addresses of the first.
    script = f"""
        work_until_read() {{
            until [ "$(grep -c "{READ}" /tmp/log)" -ge $1 ]; do
                dd if=$2 of=/dev/null bs=4k count=$3 iflag=direct 2>/dev/null
            done
        }}
        : >/tmp/log
        {RECORD} --log-level debug --pid $$ 2>/tmp/log & wick=$!
        work_until_read 1 /dev/null 1
        modprobe brd rd_nr=1 rd_size=16384
        work_until_read 2 /dev/ram0 4096
        rmmod brd
        sleep 6
        modprobe null_blk
        work_until_read 3 /dev/nullb0 4096
        timeout 7 dd if=/dev/nullb0 of=/dev/null bs=4k iflag=direct || true
        kill -TERM $wick
        wait $wick
        rmmod null_blk
        cat /tmp/log >&2
    """
    recording = record_with(guest, script)
    recording.stacks.expect(r";brd_\w+_\[k\]", at_least=1)
    recording.stacks.expect(r";null_\w+_\[k\]", at_least=1)
    assert not recording.stacks.matching(r";brd_.*;null_|;null_.*;brd_")
    assert recording.messages.count(READ) == 3
