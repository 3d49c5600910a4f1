"""The rows of the wallet's topics, from custody's notes."""

from collections.abc import Iterator
from typing import Any, TypeVar

import polars as pl

from schemas.batches import EventBatch
from schemas.codes import Stage, names
from schemas.custody_notes import Booking, Withdrawal
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.specs import Asset
from sinks.decimals import trimmed

Kind = TypeVar("Kind")
_STAGES = names(Stage)


def deposits(batches: list[EventBatch], catalog: Catalog) -> pl.DataFrame | None:
    return _frame(
        [
            place
            | _amounts(
                catalog.assets[credit.change.asset],
                amount=credit.amount_units,
                repaid=credit.repaid_units,
            )
            | {
                "chain": booking.chain,
                "account": credit.account,
                "address": credit.change.address,
                "status": "reversed" if booking.is_reversal else "credited",
                "transaction": booking.transaction.hash,
                "index": credit.change.index,
                "height": booking.transaction.height,
            }
            for place, booking in _notes(batches, Booking)
            for credit in booking.credits
        ]
    )


def withdrawals(batches: list[EventBatch], catalog: Catalog) -> pl.DataFrame | None:
    return _frame(
        [
            place
            | _amounts(
                catalog.assets[step.terms.asset], amount=step.terms.amount_units, fee=step.fee_units
            )
            | {
                "chain": step.terms.chain,
                "account": step.terms.account,
                "address": step.terms.address,
                "withdrawal_id": step.id,
                "client_id": step.terms.client_id,
                "stage": _STAGES[step.stage],
                "approvals_needed": step.approvals_needed,
                "operator": step.operator,
                "transaction": step.transaction,
                "remark": step.remark,
            }
            for place, step in _notes(batches, Withdrawal)
        ]
    )


def _notes(batches: list[EventBatch], kind: type[Kind]) -> Iterator[tuple[dict[str, Any], Kind]]:
    for batch in batches:
        for sequence, note in read_notes(batch.notes):
            if isinstance(note, kind):
                yield {"sequence": sequence, "time": batch.time_us}, note


def _amounts(asset: Asset, **units: int) -> dict[str, Any]:
    return {"asset": asset.name} | {name: trimmed(n, asset.scale) for name, n in units.items()}


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame | None:
    return pl.DataFrame(rows).cast({"time": pl.Datetime("us", "UTC")}) if rows else None
