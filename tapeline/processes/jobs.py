"""What the roles that run on an event loop share."""

import asyncio
import gc
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

Job = Coroutine[Any, Any, None]


def tune_collector() -> None:
    """Young collections stay short, and a full one comes only after a million new objects."""
    gc.set_threshold(1000, 5, 200)


async def until_one_ends(*jobs: Job) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    for task in tasks:
        with suppress(asyncio.CancelledError):
            task.result()
