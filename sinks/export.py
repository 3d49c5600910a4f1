"""Follows a replay's events: counts them, checks the journal, and makes the tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from schemas.batches import FIRST_DIGEST, Digest, EventBatch
from schemas.codes import Flag, House, names
from schemas.layouts import JournalLine, Trade
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.notes import Conditions, OpenAccount
from sinks import frames
from sinks.columns import Rows, view
from sinks.export_book import Books
from sinks.export_files import TableFiles
from sinks.export_notes import NOTED_TABLES, NotedTables
from sinks.export_selection import Selection
from sinks.export_state import Klines, LastBalances, OpenOrders
from sinks.perpetual_frames import PerpetualNotes, insurance

TABLES = ("trades", "orders", "journal", "balances", "klines")
PERPETUAL_TABLES = ("positions", "funding", "liquidations", "insurance")  # Only if they have rows.
BOOK_TABLES = ("book", "open_orders")
ALL_TABLES = TABLES + PERPETUAL_TABLES + NOTED_TABLES + BOOK_TABLES
STRETCH_BYTES = 32 << 20  # Events are gathered to this size, as polars charges for each call.


class Origin(Protocol):
    """An order file, which has its own names for orders and accounts, and its own rule for ids."""

    def order_ids(self, ids: pl.Series) -> pl.Series: ...

    def accounts(self, ids: pl.Series) -> pl.Series: ...

    def check_outcomes(self, last_events: Rows, last_sequence: int) -> None: ...


@dataclass
class Totals:
    commands: int = 0
    orders: int = 0
    trades: int = 0
    passed_over: int = 0  # Cancels and reduces of orders that had ended.
    journal_lines: int = 0
    journal_balanced: bool = True
    digest: Digest = FIRST_DIGEST


class Export:
    """With no `files`, it only counts and checks."""

    def __init__(
        self,
        files: TableFiles | None,
        scale: int,
        origin: Origin | None,
        selection: Selection,
        *,
        with_book: bool,
        on_trades: Callable[[pl.DataFrame], None] | None,
    ) -> None:
        self.totals = Totals()
        self.book = pl.DataFrame()  # By level, once finished, if it was asked for.
        self.accounts = list(names(House))  # And those that a log has opened.
        self._selection = selection
        self._books = Books() if with_book else None
        self._on_trades = on_trades
        self._files = files
        self._scale = scale
        self._origin = origin
        self.catalog = Catalog()
        self._stretch: list[EventBatch] = []
        self._stretch_bytes = 0
        self._open_orders = OpenOrders()
        self._balances = LastBalances()
        self._klines = Klines()
        self._conditions: dict[int, Conditions] = {}  # Of orders that have not been written.
        self._perpetuals = PerpetualNotes(self.catalog, scale, {})
        self._noted = NotedTables(self.catalog, scale)
        self._positions: list[pl.DataFrame] = []

    def add(self, events: EventBatch) -> None:
        for sequence, note in read_notes(events.notes):
            self.catalog.apply(note)
            if isinstance(note, OpenAccount):
                self.accounts.append(note.account)
            elif self._files and isinstance(note, Conditions):
                self._conditions[sequence] = note
            elif self._files:
                self._perpetuals.add(sequence, events.time_us, note)
                self._noted.add(sequence, events.time_us, note)
        self.totals.commands, self.totals.digest = events.last_sequence, events.digest
        self._stretch.append(events)
        tables = events.notes, events.orders, events.journal, events.balances, events.positions
        self._stretch_bytes += sum(map(len, tables)) + 256  # An empty batch takes room too.
        # Each stretch copies the state, so it must be larger if time is to stay linear.
        state_bytes = self._open_orders.events.nbytes + self._balances.updates.nbytes
        if self._stretch_bytes >= STRETCH_BYTES + 2 * state_bytes:
            self._flush(events.time_us)

    def finish(self) -> Totals:
        self._flush(None)
        open_orders = self._add_orders(self._open_orders.events, self._open_orders.labels)
        if self._books:
            self.book = self._books.levels(self._open_orders.events, self.catalog, self._scale)
            self._write("book", self.book)
            if open_orders is not None:
                self._write("open_orders", open_orders.sort("symbol", "side", "price", "order_id"))
        balances = frames.balance_updates(self._balances.updates, self.catalog, self._scale)
        self._write("balances", balances.sort("account", "wallet", "symbol", "asset"))
        for positions in self._positions:
            self._write("positions", positions.sort("account", "symbol"))
        for table, frame in self._noted.finish():
            self._write(table, frame)
        return self.totals

    def _flush(self, now_us: int | None) -> None:
        stretch, self._stretch, self._stretch_bytes = self._stretch, [], 0
        trades = view(b"".join(batch.trades for batch in stretch), Trade)
        lines = view(b"".join(batch.journal for batch in stretch), JournalLine)
        self.totals.trades += len(trades)
        self.totals.journal_lines += len(lines)
        self.totals.journal_balanced &= is_balanced(lines)
        labels = b"".join(batch.labels for batch in stretch)
        self._add_orders(*self._open_orders.follow([batch.orders for batch in stretch], labels))
        self.totals.passed_over = self._open_orders.failed_requests
        if self._books:
            self._books.follow(stretch)
        if self._on_trades:
            in_books = trades.compress(trades["flags"] & Flag.DELEVERAGE == 0)
            self._on_trades(frames.trades(in_books, self.catalog, self._scale))
        if self._files:
            self._balances.follow([batch.balances for batch in stretch])
            trade_frame = frames.trades(trades, self.catalog, self._scale)
            if not self._origin:
                trade_frame = trade_frame.hstack(
                    frames.trade_outcomes(trades, self.catalog, self._scale)
                )
                self._add_perpetuals(b"".join(batch.positions for batch in stretch), trades, lines)
                for table, frame in self._noted.take(trade_frame):
                    self._write(table, frame)
            self._write("trades", trade_frame)
            in_book = trade_frame.filter(trades["flags"] & Flag.DELEVERAGE == 0)
            self._write("klines", self._klines.follow(in_book, now_us))
            self._write("journal", frames.journal(lines, self.catalog, self._scale))

    def _add_perpetuals(self, positions: bytes, trades: Rows, lines: Rows) -> None:
        for table, frame in self._perpetuals.take(positions, trades):
            if table == "position_versions":
                versions = pl.concat([*self._positions, frame])
                self._positions = [versions.unique(["account", "symbol"], keep="last")]
            elif table in PERPETUAL_TABLES:
                self._write(table, frame)
        if len(changes := insurance(lines, self.catalog, self._scale)):
            self._write("insurance", changes)

    def _add_orders(self, last_events: Rows, labels: Rows) -> pl.DataFrame | None:
        self.totals.orders += len(last_events)
        if self._origin:
            self._origin.check_outcomes(last_events, self.totals.commands)
        if not self._files:
            return None
        orders = frames.order_events(last_events, labels.tobytes(), self.catalog, self._scale)
        if not self._origin:
            orders = self._with_terms(orders.hstack(frames.order_options(last_events)), last_events)
        self._write("orders", orders := orders.drop("change"))
        return orders

    def _with_terms(self, orders: pl.DataFrame, last_events: Rows) -> pl.DataFrame:
        """An order with no conditions has nulls for them."""
        terms = frames.conditions(self._conditions, last_events, self.catalog, self._scale)
        for order_id in terms["order_id"]:
            del self._conditions[order_id]
        return orders.join(terms, "order_id", "left", maintain_order="left")

    def _write(self, table: str, frame: pl.DataFrame) -> None:
        if not self._files:
            return
        if self._origin:
            columns = frame.to_dict()
            columns.pop("client_order_id", None)
            for name, column in columns.items():
                if name.endswith("order_id"):
                    columns[name] = self._origin.order_ids(column)
                elif name.endswith("account"):
                    columns[name] = self._origin.accounts(column)
            frame = pl.DataFrame(columns)
        self._files.append(table, self._selection.rows_of(table, frame, self.catalog))


def is_balanced(lines: Rows) -> bool:
    """Whether every entry of these journal lines sums to zero in each asset."""
    keys = lines["entry"] << 16 | lines["asset"]
    order = keys.argsort(kind="stable")  # They are nearly sorted already.
    starts = np.flatnonzero(np.diff(keys.take(order), prepend=-1))
    return not np.add.reduceat(lines["amount_units"][order], starts).any()
