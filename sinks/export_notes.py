"""The tables of an export that come from the notes of custody and the desk."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from schemas.codes import Reason, names
from schemas.custody_notes import Booking, Withdrawal
from schemas.desk_notes import Deal, VenueDone, VenueFill, VenueOrder
from schemas.markets import Catalog
from schemas.notes import Note
from sinks.clickhouse.note_tables import Row, as_frame, rows_of_note

NOTED_TABLES = ("deals", "venue_fills", "deposits", "withdrawals")
# What is written only at the end, as a later note may change it: from which rows, by which key.
_LATEST = {
    "deposits": ("deposit_events", ["account", "chain", "hash", "position"]),
    "withdrawals": ("withdrawal_steps", ["withdrawal_id"]),
}
_AMOUNTS = "amount", "repaid", "fee", "price", "quantity", "spread_price"


class NotedTables:
    def __init__(self, catalog: Catalog, scale: int) -> None:
        self._catalog = catalog
        self._decimal = pl.Decimal(38, scale)
        self._rows: dict[str, list[Row]] = defaultdict(list)
        self._kept: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._reasons: dict[int, int] = {}  # Of the orders that are at the venue.

    def add(self, sequence: int, time_us: int, note: Note) -> None:
        if isinstance(note, VenueOrder):
            self._reasons[note.id] = note.reason
        elif isinstance(note, VenueDone):
            self._reasons.pop(note.venue_order, None)
        elif isinstance(note, Deal | VenueFill | Booking | Withdrawal):
            for table, row in rows_of_note(note, self._catalog):
                if isinstance(note, Deal):
                    row["reason"] = names(Reason)[self._reasons.get(note.venue_order, Reason.NONE)]
                self._rows[table].append({"sequence": sequence, "time": time_us, **row})

    def take(self, trades: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """The desk's rows since the last call, given the trades of the same stretch."""
        noted, self._rows = self._rows, defaultdict(list)
        if rows := noted["deal_terms"]:
            yield "deals", self._deals(trades, self._frame(rows))
        if rows := noted["venue_fills"]:
            yield "venue_fills", self._frame(rows)
        for table, (source, _) in _LATEST.items():
            if rows := noted[source]:
                self._kept[table].append(self._frame(rows))

    def finish(self) -> Iterator[tuple[str, pl.DataFrame]]:
        for table, frames in self._kept.items():
            latest = pl.concat(frames).unique(_LATEST[table][1], keep="last", maintain_order=True)
            if table == "deposits":
                status = (
                    pl.when("is_reversal").then(pl.lit("reversed")).otherwise(pl.lit("credited"))
                )
                latest = latest.with_columns(status=status).drop("is_reversal", "position")
            yield table, latest

    def _frame(self, rows: list[Row]) -> pl.DataFrame:
        amounts = cs.by_name(*_AMOUNTS, require_all=False)
        return as_frame(rows).with_columns(amounts.cast(self._decimal))

    def _deals(self, trades: pl.DataFrame, terms: pl.DataFrame) -> pl.DataFrame:
        is_routed = pl.col("venue_order_id") > 0
        is_forced = pl.col("is_liquidation") & ~is_routed
        deals = trades.filter(pl.col("maker_account") < 0)
        return deals.join(terms.drop("time"), "sequence", maintain_order="left").select(
            *("sequence", "time", "symbol", "trade_id"),
            *(pl.col(f"taker_{name}").alias(name) for name in ("account", "order_id", "side")),
            pl.when(is_routed).then(pl.lit("routed")).otherwise(pl.lit("internal")).alias("route"),
            pl.when(is_forced).then(pl.lit("liquidation")).otherwise("reason").alias("reason"),
            *("price", "quantity", "quote_quantity"),
            spread=(pl.col("spread_price") * pl.col("quantity")).cast(self._decimal),
            fee="taker_fee",
            venue_order_id="venue_order_id",
        )
