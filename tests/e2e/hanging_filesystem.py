"""A FUSE filesystem with one program in it, which stops answering on request.

hanging_filesystem.py FOLDER PROGRAM, in a mount namespace of its own. It prints "mounted", and
after a line of opcodes on standard input leaves those requests unanswered until it is killed.
"""

import ctypes
import errno
import os
import select
import struct
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 18, 25, 26
INTERRUPT, BATCH_FORGET = 36, 42
ASYNC_READ, KEEP_CACHE, HOUR = 1, 2, 3600


def attributes(node, size):
    mode = 0o40755 if node == 1 else 0o100755
    return struct.pack("<6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(opcode, node, body, content):
    if opcode == INIT:
        return struct.pack("<4I2HI", 7, 22, 128 * 1024, ASYNC_READ, 64, 48, 4096)
    if opcode == LOOKUP and body.rstrip(b"\0") == b"program":
        return struct.pack("<4Q2I", 2, 0, HOUR, HOUR, 0, 0) + attributes(2, len(content))
    if opcode == GETATTR:
        return struct.pack("<Q2I", HOUR, 0, 0) + attributes(node, len(content))
    if opcode == OPEN:
        return struct.pack("<Q2I", 0, KEEP_CACHE, 0)
    if opcode == READ:
        _, offset, size = struct.unpack_from("<2QI", body)
        return content[offset : offset + size]
    if opcode in (RELEASE, FLUSH):
        return b""
    return errno.ENOENT if opcode == LOOKUP else errno.ENOSYS


def main(folder, program):
    # The padding is what a running program never reads, and so what is not in the page cache.
    content = Path(program).read_bytes() + bytes(4 << 20)
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"hanging", folder.encode(), b"fuse", 0, options):
        sys.exit(f"cannot mount: {os.strerror(ctypes.get_errno())}")
    print("mounted", flush=True)
    ignored, hangs = {FORGET, INTERRUPT, BATCH_FORGET}, False
    while True:
        if sys.stdin in select.select([device] if hangs else [device, sys.stdin], [], [])[0]:
            ignored, hangs = ignored | {int(word) for word in sys.stdin.readline().split()}, True
            print("hanging", flush=True)
            continue
        request = os.read(device, 1 << 20)
        _, opcode, unique, node = struct.unpack_from("<2I2Q", request)
        if opcode not in ignored:
            reply = answer(opcode, node, request[40:], content)
            error, reply = (-reply, b"") if isinstance(reply, int) else (0, reply)
            os.write(device, struct.pack("<IiQ", 16 + len(reply), error, unique) + reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
