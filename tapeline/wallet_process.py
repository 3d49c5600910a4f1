"""The wallet worker's process. It has nothing to save, so SIGTERM simply ends it."""

import asyncio
import gc
import signal

import uvloop

from flows.link.remote import RemoteExchange
from flows.wallet import ChainWorker, run_workers
from tapeline.chains import node_for
from tapeline.errors import UserError
from tapeline.identity import read_master_key
from tapeline.plan import Plan
from tapeline.sequencer_process import until_one_ends
from tapeline.signing import signer_of


def run_wallet(plan: Plan) -> None:
    if not plan.config.chains:
        raise UserError("the wallet worker needs [chains] in the file that --config names")
    signer = signer_of(plan)
    workers = {
        name: ChainWorker(name, settings, node_for(name, settings), signer, is_sandbox=plan.sandbox)
        for name, settings in plan.config.chains.items()
    }
    uvloop.run(_run(plan, workers))


async def _run(plan: Plan, workers: dict[str, ChainWorker]) -> None:
    folder, stop = plan.folder, asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)

    async def stopped() -> None:
        await stop.wait()

    exchange = await RemoteExchange.open(
        plan.sequencers, read_master_key(folder), folder.events, folder.wallet_checkpoint
    )
    gc.freeze()
    await until_one_ends(exchange.run(), run_workers(exchange, workers), stopped())
