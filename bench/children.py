"""The exchange's own child processes, without its gateway."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tapeline.child import run_child
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity
from tapeline.plan import Config, Plan


@contextmanager
def children(root: Path, *roles: str) -> Iterator[tuple[Plan, dict[str, int]]]:
    """Their plan, and their process ids by role."""
    establish_identity(DataFolder(root), sandbox=False)
    plan = Plan(
        root=str(root),
        sequencers=(DataFolder(root).link_address,),
        sandbox=False,
        config=Config(),
    )
    # Not forked, as by the supervisor: this process has threads, and a large flow in memory.
    spawn = multiprocessing.get_context("spawn").Process
    started = {role: spawn(target=_run, args=(role, plan, os.getpid())) for role in roles}
    with ExitStack() as processes:
        for process in started.values():
            process.start()
            processes.callback(process.join)
            processes.callback(process.kill)
        yield plan, {role: process.pid or 0 for role, process in started.items()}


def _run(role: str, plan: Plan, parent_pid: int) -> None:
    run_child(role, plan, parent_pid, cause_pipe=2, descriptors=[])
