"""The exchange's own child processes, without its gateway."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tapeline.folder import DataFolder
from tapeline.identity import establish_identity
from tapeline.plan import Config, Plan
from tapeline.processes.supervisor import Child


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
    started = [Child(role, []) for role in roles]
    try:
        for child in started:
            child.start(plan)
        yield plan, {child.role: child.process.pid or 0 for child in started if child.process}
    finally:
        for child in started:
            if child.process:
                child.process.kill()
                child.reap()
