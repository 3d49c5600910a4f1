"""What one of several gateways tells the others, and hears from them and from the sequencer."""

import asyncio
import time

from msgspec import Struct

from api.access import Access
from api.exchange import Bulletins
from api.health.pipeline import Reached
from api.health.reconciliation import Reconciled, Reconciliation
from api.rate_limits import Payer

SHARE_INTERVAL_S = 0.1
_CHARGES_A_MESSAGE = 2048


class Charges(Struct, array_like=True):
    meter: int
    time_s: int  # They count only in the window that has this time.
    amounts: list[tuple[Payer, int]]


def hear_of_workers(bulletins: Bulletins, risk: Reached, reconciliation: Reconciliation) -> None:
    def on_reached(reached: Reached) -> None:
        risk.batch, risk.time_us = reached.batch, reached.time_us

    def on_reconciled(reconciled: Reconciled) -> None:
        reconciliation.last = reconciled

    bulletins.subscribe(Reached, on_reached)
    bulletins.subscribe(Reconciled, on_reconciled)


async def share_limits(bulletins: Bulletins, access: Access) -> None:
    """Count what other gateways charge, and tell them what this one does, until cancelled."""

    def on_charges(charges: Charges) -> None:
        meter, now_s = access.meters[charges.meter], int(time.time())
        if meter.window_of(charges.time_s) == meter.window_of(now_s):
            for payer, amount in charges.amounts:
                meter.add(payer, amount, now_s)

    bulletins.subscribe(Charges, on_charges)
    # No count goes below zero, so a refund that came before its order's charge would be lost.
    access.refund_delay_s = 3 * SHARE_INTERVAL_S
    while True:
        since_s = int(time.time())
        for meter in access.meters:
            meter.unshared = {}
        await asyncio.sleep(SHARE_INTERVAL_S)
        for number, meter in enumerate(access.meters):
            amounts = list((meter.unshared or {}).items())
            for at in range(0, len(amounts), _CHARGES_A_MESSAGE):
                bulletins.publish(Charges(number, since_s, amounts[at : at + _CHARGES_A_MESSAGE]))
