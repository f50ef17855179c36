"""Ten minutes of a made-up host. After five, a new version of `api` spends far more in validate()."""

import time

from .made_up import HOSTILE, encode

WINDOW = 30
START = int(time.time()) // 60 * 60 - 15 * 60
MIDDLE, END = START + 300, START + 600
HOSTILE_LABEL = '"></script><svg onload=alert(2)>'
HEAP = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
]


def moment(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def window(start):
    """1,000 samples, or 1,300 in the second half. `db` has 400 of them, one request 50."""
    is_new = start >= MIDDLE
    api = {"service_name": "api", "comm": "api", "version": "2" if is_new else "1"}
    db = {"service_name": "db", "comm": "db", "team": HOSTILE_LABEL}
    handle = ["main", "serve", "handle_[py]"]
    return [
        ([*handle, "render_[py]"], 250, api),
        ([*handle, "render_[py]", "escape"], 50, {**api, "trace_id": f"t{start - START}"}),
        ([*handle, "validate_[py]"], 400 if is_new else 100, api),
        ([*handle, HOSTILE], 120, api),
        (["main", "serve", "write", "tcp_sendmsg_[k]"], 80, api),
        (["main", "scan", "scan", "compare"], 240, db),
        (["main", "flush", "write", "vfs_write_[k]"], 160, db),
    ]


def history():
    heap = [(["main", "grow"], [40, 40 * 10**6, 3, 3 * 10**6], {"service_name": "db"})]
    profiles = [encode(heap, START, WINDOW, HEAP, ("space", "bytes", 524288))]
    profiles += [encode(window(start), start, WINDOW) for start in range(START, END, WINDOW)]
    return profiles
