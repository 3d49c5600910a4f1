"""The exchange's own child processes, without its gateway."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.channel import Channel
from tapeline.plan import Config, Plan
from tapeline.supervisor import Child


@contextmanager
def children(root: Path, *roles: str) -> Iterator[tuple[Plan, dict[str, int]]]:
    """Their plan, and their process ids by role."""
    risk, unused = Channel.open(), Channel(-1, -1)
    plan = Plan(
        root=str(root),
        listener_descriptor=-1,
        risk_channel=risk,
        feed_channel=unused,
        reconciler_channel=unused,
        sandbox=False,
        config=Config(),
    )
    started = [Child(role, [risk.worker_end]) for role in roles]
    try:
        for child in started:
            child.start(plan)
        yield plan, {child.role: child.process.pid for child in started if child.process}
    finally:
        for child in started:
            if child.process:
                child.process.kill()
                child.reap()
