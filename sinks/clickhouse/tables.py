"""The rows that a run of event batches adds to each table, whatever batches the run is cut at.

ClickHouse stores a column's default in place of a null, or if the column is left out.
"""

from collections.abc import Iterator

import polars as pl

from schemas.aggregator import aggregate
from schemas.amounts import MAX_SCALE
from schemas.batches import CommandBatch, EventBatch
from schemas.codes import Side, names
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.notes import Conditions
from schemas.perpetual_notes import SetMark
from sinks import frames
from sinks.clickhouse.command_table import command_rows
from sinks.clickhouse.kline_parts import kline_parts
from sinks.clickhouse.note_tables import NOTE_TABLES, as_frame, rows_of_note, with_refusals
from sinks.perpetual_frames import PerpetualNotes

TABLES = (
    *NOTE_TABLES,
    *("marks", "funding", "margin_calls", "liquidations", "position_versions"),
    *("trades", "fills", "agg_trades", "kline_parts"),
    *("order_events", "journal", "balance_versions"),
)
_OF_EACH_SIDE = "account", "order_id", "fee", "fee_asset", "profit"


def all_rows(
    logged: list[CommandBatch],
    batches: list[EventBatch],
    catalog: Catalog,
    marks_ticks: dict[int, int],
    aggregate_ids: dict[int, int],
    klines_sequence: int = 0,
) -> Iterator[tuple[str, pl.DataFrame]]:
    """What the store inserts, and so what `tapeline audit` expects to find."""
    yield from new_rows(batches, catalog, marks_ticks)
    if logged:
        yield "commands", command_rows(logged, catalog)
    if trades := aggregate(b"".join(batch.trades for batch in batches), aggregate_ids):
        yield "agg_trades", frames.aggregate_trades(trades, catalog, MAX_SCALE)
    # A part sums many commands, so those that are stored must be left out first.
    missing = [trade for trade in trades if trade.sequence > klines_sequence]
    notes = read_notes(b"".join(batch.notes for batch in batches))
    marks = [(at, note) for at, note in notes if isinstance(note, SetMark) and at > klines_sequence]
    if missing or marks:
        yield "kline_parts", kline_parts(missing, marks, catalog)


def new_rows(
    batches: list[EventBatch], catalog: Catalog, marks_ticks: dict[int, int]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table that gains rows, with them. The catalog and the marks follow the notes."""
    conditions: dict[int, Conditions] = {}
    noted: dict[str, list[dict[str, object]]] = {table: [] for table in NOTE_TABLES}
    perpetuals = PerpetualNotes(catalog, MAX_SCALE, marks_ticks)
    for batch in batches:
        for sequence, note in with_refusals(read_notes(batch.notes), read_notes(batch.outcomes)):
            if isinstance(note, Conditions):
                conditions[sequence] = note
                continue
            perpetuals.add(sequence, batch.time_us, note)
            for table, row in rows_of_note(note, catalog):
                noted[table].append({"sequence": sequence, "time": batch.time_us, **row})
    for table, rows in noted.items():
        if rows:
            yield table, as_frame(rows)
    if orders := b"".join(batch.orders for batch in batches):
        labels = b"".join(batch.labels for batch in batches)
        events = _order_events(orders, labels, catalog)
        if conditions:
            events = _with_terms(events, frames.conditions(conditions, orders, catalog, MAX_SCALE))
        yield "order_events", events
    if matches := b"".join(batch.trades for batch in batches):
        trades = frames.trades(matches, catalog, MAX_SCALE)
        trades = trades.hstack(frames.trade_outcomes(matches, catalog, MAX_SCALE))
        yield "trades", trades
        yield "fills", pl.concat([_fills(trades, "taker"), _fills(trades, "maker")])
    yield from perpetuals.take(b"".join(batch.positions for batch in batches), matches)
    if lines := b"".join(batch.journal for batch in batches):
        yield "journal", frames.journal(lines, catalog, MAX_SCALE)
    if updates := b"".join(batch.balances for batch in batches):
        latest = frames.last_balances(updates)
        yield "balance_versions", frames.balance_updates(latest, catalog, MAX_SCALE)


def _order_events(events: bytes, labels: bytes, catalog: Catalog) -> pl.DataFrame:
    data = frames.changes(events)
    index = pl.int_range(pl.len(), dtype=pl.UInt32)
    starts_command = pl.col("sequence").ne_missing(pl.col("sequence").shift())
    rows = frames.order_events(data, labels, catalog, MAX_SCALE).with_columns(
        *frames.order_options(data),
        hold_change=frames.hold_changes(data, catalog, MAX_SCALE),
        step=index - pl.when(starts_command).then(index).forward_fill(),
    )
    name = (
        pl.when(frames.IS_FIRST_EVENT)
        .then("client_order_id")
        .fill_null("")
        .alias("client_order_id")
    )
    return rows.with_columns(name) if labels else rows.drop("client_order_id")


def _with_terms(events: pl.DataFrame, terms: pl.DataFrame) -> pl.DataFrame:
    key = pl.when(frames.IS_FIRST_EVENT).then("order_id").alias("key")
    keyed = events.with_columns(key)
    return keyed.join(terms.rename({"order_id": "key"}), "key", "left").drop("key")


def _fills(trades: pl.DataFrame, role: str) -> pl.DataFrame:
    buy, sell = names(Side)[Side.BUY], names(Side)[Side.SELL]
    buys = (pl.col("taker_side") == buy) == (role == "taker")
    return trades.select(
        *("sequence", "time", "symbol", "trade_id", "price", "quantity", "quote_quantity"),
        side=pl.when(buys).then(pl.lit(buy)).otherwise(pl.lit(sell)),
        is_maker=role == "maker",
        is_liquidation=pl.col("is_liquidation") & (role == "taker"),
        is_deleverage="is_deleverage",
        **{name: f"{role}_{name}" for name in _OF_EACH_SIDE},
    )
