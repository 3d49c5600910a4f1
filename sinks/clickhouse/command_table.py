"""The rows of `commands`, the one table that is made from the command log and not from events."""

import polars as pl
from msgspec import json, to_builtins

from schemas.amounts import MAX_SCALE
from schemas.batches import CommandBatch
from schemas.codes import Action, OrderType, Reason, Side, names
from schemas.custody_notes import Withdrawal
from schemas.desk_notes import Quote
from schemas.layouts import Command
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.notes import Conditions, ListMarket, Note
from sinks.clickhouse.note_tables import action_name
from sinks.columns import Markets, Rows, named, stamp, view
from streams.commands import Voids
from streams.log import Log, LogDamaged, Position, Record

_OF_A_NOTE = {
    "sequence": pl.Int64,
    "action": pl.String,
    "account": pl.Int32,
    "symbol": pl.String,
    "operator": pl.String,
    "details": pl.String,
}


class CommandFollower:
    """Reads the batches that some events came from, as the core was given them."""

    def __init__(self, log: Log, after_number: int) -> None:
        self._voids = Voids(log)  # None is added while the exchange runs.
        self._reader = log.reader(Position(after_number))  # On a broker, costly to open.
        self._waiting: list[Record] = []

    def read_to(self, number: int) -> list[CommandBatch]:
        while self._reader.position.number < number:
            if not (records := self._reader.read()):
                raise LogDamaged(f"batch {number} has events, and is not in the command log")
            self._waiting += records
        count = len(self._waiting) - (self._reader.position.number - number)
        due, self._waiting = self._waiting[:count], self._waiting[count:]
        return [self._voids.decode(record) for record in due]

    def close(self) -> None:
        self._reader.close()


def command_rows(batches: list[CommandBatch], catalog: Catalog) -> pl.DataFrame:
    """The catalog must have followed these batches. A null stands for the column's default."""
    rows = view(b"".join(batch.commands for batch in batches), Command)
    market, is_new = Markets(rows["market"], catalog, MAX_SCALE), rows["action"] == Action.PLACE
    commands = pl.DataFrame(
        {
            **stamp(rows),
            "action": named(rows["action"], Action),
            "account": rows["account"],
            "symbol": market.symbol(),
            "order_id": rows["order_id"],
            "side": _if_new(rows["side"], is_new, Side),
            "type": _if_new(rows["order_type"], is_new, OrderType),
            "price": market.price(rows["price_ticks"]),
            "quantity": market.quantity(rows["quantity_lots"]),
            "flags": rows["flags"],
            "reason": named(rows["reason"], Reason),
        }
    )
    notes = read_notes(b"".join(batch.notes for batch in batches))
    if not notes:
        return commands
    noted = pl.DataFrame([_noted(*each, catalog) for each in notes], _OF_A_NOTE, orient="row")
    both = commands.join(noted, "sequence", "left", suffix="_noted", maintain_order="left")
    shared = "action", "account", "symbol"
    merged = {name: pl.col(f"{name}_noted").fill_null(pl.col(name)) for name in shared}
    return both.with_columns(**merged).drop(f"{name}_noted" for name in shared)


def _if_new(codes: Rows, is_new: Rows, kind: type) -> pl.Series:
    """Empty rather than null, which ClickHouse is slower to take."""
    texts = ["", *names(kind).values()]
    return pl.Series(texts, dtype=pl.Enum(texts)).gather((codes + 1) * is_new)


def _noted(sequence: int, note: Note, catalog: Catalog) -> tuple[object, ...]:
    """A refusal may name an account or a market that could not exist."""
    if isinstance(note, Quote):  # There are several each second, with up to 100 levels.
        return sequence, action_name(Quote), 0, catalog.markets[note.market].symbol, "", ""
    details = to_builtins(note)
    del details["type"]
    details.pop("sealed_hash", None)
    operator, account = details.pop("operator", ""), details.get("account", 0)
    if isinstance(note, Withdrawal):
        account = note.terms.account
    text = json.encode(details).decode()
    if isinstance(note, Conditions):
        return sequence, None, None, None, operator, text
    market_id = note.market.id if isinstance(note, ListMarket) else details.get("market", 0)
    symbol = market.symbol if (market := catalog.markets.get(market_id)) else ""
    known_account = account if abs(account) < 1 << 31 else 0
    return sequence, action_name(type(note)), known_account, symbol, operator, text
