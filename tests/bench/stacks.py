"""Judges every profiler's stacks by the same rules."""

from collections.abc import Iterable
from dataclasses import dataclass

# Entry stubs of executables and of the loader, and the frames whose return address is undefined.
ROOTS = {"_start", "_dl_start_user", "clone", "clone3", "__clone", "__clone3", "thread_start"}
EXEC_AND_EXIT = {"bprm_execve", "load_elf_binary", "do_exit"}


@dataclass
class Stack:
    """Frames run from the outermost to the leaf. One without a name is None."""

    user: list[str | None]
    kernel: list[str | None]
    count: int = 1
    is_marked_as_cut: bool = False
    process: str = ""

    @property
    def has_no_user_stack(self) -> bool:
        return not EXEC_AND_EXIT.isdisjoint(self.kernel)

    @property
    def is_whole(self) -> bool:
        outermost, second, *_ = [name or "" for name in self.user[:2]] + ["", ""]
        # In a stripped executable the entry stub has no name, but what it calls has.
        reaches_root = outermost in ROOTS or second.startswith("__libc_start_main")
        return reaches_root and not self.is_marked_as_cut


@dataclass
class Quality:
    samples: int = 0
    with_user_stack: int = 0
    whole: int = 0
    frames: int = 0
    named_frames: int = 0


def judge(stacks: Iterable[Stack]) -> Quality:
    quality = Quality()
    for stack in stacks:
        frames = stack.user + stack.kernel
        quality.samples += stack.count
        quality.frames += stack.count * len(frames)
        quality.named_frames += stack.count * sum(name is not None for name in frames)
        if not stack.has_no_user_stack:
            quality.with_user_stack += stack.count
            quality.whole += stack.count * stack.is_whole
    return quality
