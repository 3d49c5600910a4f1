"""The venue worker's process. It may be stopped at any moment."""

import asyncio
import gc
import signal
from pathlib import Path

import uvloop

from connectors.hyperliquid.client import connect
from connectors.hyperliquid.settings import VenueSettings
from connectors.hyperliquid.signer import Signer
from flows.link.remote import RemoteExchange
from flows.venue.worker import Worker
from tapeline.errors import UserError
from tapeline.identity import read_master_key
from tapeline.plan import Plan
from tapeline.sequencer_process import until_one_ends


def run_venue(plan: Plan) -> None:
    if (settings := plan.config.desk) is None:
        raise UserError("the venue worker needs a [desk] table in the file that --config names")
    uvloop.run(_run(plan, settings, read_signers(settings)))


def read_signers(settings: VenueSettings) -> dict[int, Signer]:
    try:
        signers = {
            house: Signer(Path(account.key_file), real_money=settings.real_money)
            for house, account in settings.accounts.items()
        }
    except ValueError as error:
        raise UserError(str(error)) from None
    if len({signer.address for signer in signers.values()}) < len(signers):
        raise UserError("the trading and hedge accounts must have different keys")
    return signers


async def _run(plan: Plan, settings: VenueSettings, signers: dict[int, Signer]) -> None:
    folder, stop = plan.folder, asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)

    async def stopped() -> None:
        await stop.wait()

    exchange = await RemoteExchange.open(
        plan.sequencers, read_master_key(folder), folder.events, folder.venue_checkpoint
    )
    gc.freeze()
    async with connect(settings) as client:
        await until_one_ends(exchange.run(), Worker(exchange, client, signers).run(), stopped())
