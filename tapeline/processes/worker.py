"""What the venue and wallet workers' processes share. Neither saves anything as it stops."""

import asyncio
import gc
import signal
from collections.abc import Callable
from pathlib import Path

from flows.link.remote import RemoteExchange
from tapeline.identity import read_master_key
from tapeline.plan import Plan
from tapeline.processes.jobs import Job, until_one_ends


async def run_worker(plan: Plan, checkpoint: Path, work: Callable[[RemoteExchange], Job]) -> None:
    folder, stop = plan.folder, asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)

    async def stopped() -> None:
        await stop.wait()

    exchange = await RemoteExchange.open(
        plan.sequencers, read_master_key(folder), folder.events, checkpoint
    )
    gc.freeze()
    await until_one_ends(exchange.run(), work(exchange), stopped())
