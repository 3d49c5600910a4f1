"""The venue worker's process. It may be stopped at any moment."""

from functools import partial
from pathlib import Path

import uvloop

from connectors.hyperliquid.client import connect
from connectors.hyperliquid.settings import VenueSettings
from connectors.hyperliquid.signer import Signer
from flows.link.remote import RemoteExchange
from flows.venue.worker import Worker
from tapeline.errors import UserError
from tapeline.plan import Plan
from tapeline.processes.worker import run_worker


def run_venue(plan: Plan) -> None:
    if (settings := plan.config.desk) is None:
        raise UserError("the venue worker needs a [desk] table in the file that --config names")
    work = partial(_work, settings, read_signers(settings))
    uvloop.run(run_worker(plan, plan.folder.venue_checkpoint, work))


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


async def _work(
    settings: VenueSettings, signers: dict[int, Signer], exchange: RemoteExchange
) -> None:
    async with connect(settings) as client:
        await Worker(exchange, client, signers).run()
