"""Who has the processor first, when the roles share a machine."""

import ctypes
import os
import platform
import struct
from contextlib import suppress
from pathlib import Path

# A third of a trading process's share. Calls wait for followers, which any less would starve.
FOLLOWER_NICENESS = 5
# ClickHouse's merges give way to its inserts in turn. Put off, they join more parts at less cost.
_MERGE_NICENESS = 10
_SLICE_NS = 300_000  # About one order's work.
# Python has no `sched_setattr`, nor has glibc before 2.41.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_SCHED_ATTR = struct.Struct("IIQiIQQQ")
_KEEP_POLICY = 0x08


def wake_promptly() -> None:
    """For a process that an order waits on. It gets no more CPU time, but gets it sooner.

    Whoever is running may otherwise finish a slice of some milliseconds, however nice it is. From
    Linux 6.12, a shorter slice goes first. Older kernels ignore this, and a refusal does no harm.
    """
    if call := _SCHED_SETATTR.get(platform.machine()):
        terms = _SCHED_ATTR.pack(_SCHED_ATTR.size, 0, _KEEP_POLICY, os.nice(0), 0, _SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, terms, 0)


def give_way() -> None:
    """Linux gives each thread its own priority, and as root ClickHouse raises one as it starts."""
    niceness = os.nice(FOLLOWER_NICENESS)
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError, FileNotFoundError):
            is_merging = (thread / "comm").read_text() == "MergeMutate\n"
            own_niceness = niceness + _MERGE_NICENESS * is_merging
            os.setpriority(os.PRIO_PROCESS, int(thread.name), own_niceness)
