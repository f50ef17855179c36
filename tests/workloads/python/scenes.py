"""Runs the scene that is named, for about as many seconds of CPU time as is given."""

import asyncio
import ctypes
import fcntl
import functools
import importlib
import marshal
import mmap
import os
import random
import select
import struct
import sys
import threading
import time
import types
import zlib


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def compress(seconds):
    data, end = os.urandom(1 << 18), time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.compress(data)  # compressing


def threads(seconds):
    """zlib lets go of the GIL. The busy threads are at the far end of the interpreter's list."""
    start, done = threading.Event(), threading.Event()

    def after_start(work):
        start.wait()
        work(seconds / 2)

    busy = [threading.Thread(target=after_start, args=(work,)) for work in (compress, spin)]
    for thread in busy + [threading.Thread(target=done.wait) for _ in range(100)]:
        thread.start()
    start.set()
    for thread in busy:
        thread.join()
    done.set()


def produce(seconds):
    for _ in range(20):
        spin(seconds / 20)
        yield


def relay(seconds):
    yield from produce(seconds)


async def handle(seconds):
    await asyncio.sleep(0)
    spin(seconds)


async def serve(seconds):
    for _ in range(20):
        await handle(seconds / 20)


def suspended(seconds):
    list(relay(seconds / 2))
    asyncio.run(serve(seconds / 2))


def forked_work(seconds):
    spin(seconds)


def forks(seconds):
    for _ in range(40):
        if not os.fork():
            forked_work(seconds / 40)
            os._exit(0)
        os.wait()


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Café:
    def __init__(self, seconds):
        self.seconds = seconds
        self.__private()

    def __private(self):
        return self.счёт

    @property
    def счёт(self):
        return self.計算(self.seconds)

    @staticmethod
    @logged
    def 計算(seconds):
        def 𠮷():
            spin(seconds)

        𠮷()


def names(seconds):
    Café(seconds)


def reuse(seconds):
    """Each function is freed before the next is made, so they and their names share addresses."""
    for number in range(1000, 1400):
        caller = (even, odd)[number % 2]
        scope = {"spin": spin}
        exec(compile(f"def made_{number}(s): spin(s)", f"made_{number}.py", "exec"), scope)
        caller(scope.pop(f"made_{number}"), seconds / 400)


def namesakes(seconds):
    """As reuse(), but each has the same bare name, and is where the last one was in the globals."""
    scope = {"spin": spin}
    for number in range(1000, 1200):
        source = f"def made_{number}():\n def run(s): spin(s)\n return run"
        exec(compile(source, f"made_{number}.py", "exec"), scope)
        scope["run"] = scope.pop(f"made_{number}")()
        scope["run"](seconds / 200)
        del scope["run"]


def long_tables(seconds):
    """As reuse(), with line tables too long for the kernel to send. A file is named for its line."""
    saved = {}
    for line in (5001, 5002):
        source = "x = 1\n" * 5000 + "\n" * (line - 5001) + "spin(s)"
        saved[line] = marshal.dumps(compile(source, "", "exec"))
    for number in range(1000, 1200):
        line = 5001 + number % 2
        code = marshal.loads(saved[line]).replace(co_filename=f"{number}/{line}")
        exec(code, {"spin": spin, "s": seconds / 200})
        del code


def even(function, seconds):
    function(seconds)


def odd(function, seconds):
    function(seconds)


def link(rest):
    rest[0](rest[1])


def crowd(seconds):
    """Runs 60,000 functions, and keeps them until its input ends."""
    chains = [(spin, seconds / 150)] * 150
    for number in range(60000):
        code = link.__code__.replace(co_filename=str(number))
        chains[number % 150] = (types.FunctionType(code, {}), chains[number % 150])
    for chain in chains:
        link(chain)
    print("done", flush=True)
    sys.stdin.read()


GUEST = """
import time
def inner(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
inner(%r)
"""


def subinterpreter(seconds):
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = importlib.import_module(name)
    guest = interpreters.create()
    interpreters.run_string(guest, GUEST % (seconds / 2))
    interpreters.destroy(guest)
    spin(seconds / 2)


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth else spin(seconds)


def deep(seconds):
    descend(900, seconds)


def garbage(seconds):
    """Overwrites the fields that name a running function, which the interpreter never reads."""

    def victim():
        spin(seconds / 200)

    code = victim.__code__
    fields = (ctypes.c_uint64 * 24).from_address(id(code))
    table = getattr(code, "co_linetable", None) or code.co_lnotab
    targets = {id(each) for each in (code.co_filename, code.co_name, table)}
    targets.add(id(getattr(code, "co_qualname", code.co_name)))
    places = [at for at, word in enumerate(fields) if word in targets]
    chance = random.Random(1)
    noise = ctypes.create_string_buffer(bytes(chance.randrange(256) for _ in range(65536)))
    for _ in range(200):
        for at in places:
            wild = [0, chance.getrandbits(64), ctypes.addressof(noise) + 8 * chance.randrange(8000)]
            fields[at] = chance.choice([*wild, id(code), id(fields)])
        victim()
    os._exit(0)


def unanswered(seconds):
    """Moves a function's file name to a page that nothing will ever fill, so that a read hangs."""
    userfaultfd = {"x86_64": 323, "aarch64": 282}[os.uname().machine]
    api, register, missing_pages = 0xC018AA3F, 0xC020AA00, 1
    page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    faults = ctypes.CDLL(None).syscall(userfaultfd, 0)
    fcntl.ioctl(faults, api, struct.pack("3Q", 0xAA, 0, 0))
    fcntl.ioctl(faults, register, struct.pack("4Q", address, mmap.PAGESIZE, missing_pages, 0))

    def victim():
        spin(seconds)

    fields = (ctypes.c_uint64 * 24).from_address(id(victim.__code__))
    fields[list(fields).index(id(victim.__code__.co_filename))] = address
    victim()
    print("done", flush=True)
    sys.stdin.read()
    os._exit(0)


def rename(name):
    with open("/proc/self/comm", "w") as file:
        file.write(name)


# Samples count from when the name changes. Input comes once wick has noticed the interpreter.
spin(0.3)
while not select.select([0], [], [], 0)[0]:
    spin(0.01)
rename("measured")
globals()[sys.argv[1]](float(sys.argv[2]))
rename("ending")
