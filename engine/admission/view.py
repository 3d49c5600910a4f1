"""The exchange as of the last event batch taken. Admission judges on it, and gateways read it."""

from typing import Final, final

from librt.strings import BytesWriter
from msgspec import msgpack
from mypy_extensions import i64

from engine.admission.account_orders import AccountOrders
from engine.admission.order_state import Fill, OrderState
from engine.admission.registry import Registry
from engine.admission.view_saving import restore_orders, save_orders
from engine.ledger.balances import Balances
from engine.marketdata.depth import Depth
from engine.records import SavedView
from engine.risk.futures import Futures
from schemas.batches import FIRST_DIGEST, Digest, EventBatch
from schemas.codes import Change, Flag, Side
from schemas.note_codec import read_notes, write_note
from schemas.notes import Conditions, ListMarket, OpenAccount
from schemas.perpetual_notes import Declined
from schemas.rows import BookDeltaCursor, LabelCursor, OrderEventCursor, TradeCursor
from schemas.snapshot import seal, unseal

_SNAPSHOT_VERSION: Final = 1


class EventGapError(Exception):
    """A batch of events is missing, or does not follow from those already taken."""


def check_follows(events: EventBatch, number: int, digest: Digest) -> None:
    if events.number != number + 1 or events.extend_digest(digest) != events.digest:
        raise EventGapError(f"event batch {events.number} does not follow batch {number}")


@final
class View:
    def __init__(self, snapshot: bytes | None = None) -> None:
        self.number = 0
        self.last_sequence: i64 = 0
        self.time_us: i64 = 0
        self.digest = FIRST_DIGEST
        self.registry: Final = Registry()
        self.balances: Final = Balances()
        self.futures: Final = Futures(self.registry.catalog, self.balances)
        self.declined: dict[int, int] = {}  # The ledger's reasons in the last batch, by sequence.
        self.orders: Final[dict[int, AccountOrders]] = {}  # By account.
        self.depths: Final[dict[int, Depth]] = {}  # By market.
        if snapshot is not None:
            saved = msgpack.decode(unseal(_SNAPSHOT_VERSION, snapshot), type=SavedView)
            self._load(saved.state)
            restore_orders(saved.orders, self.orders)
            for market, price_ticks in saved.last_prices_ticks.items():
                self.depths[market].last_price_ticks = price_ticks

    def apply(self, events: EventBatch) -> list[OrderState]:
        """Take the next batch, and return each change to an order in it."""
        check_follows(events, self.number, self.digest)
        return self._load(events)

    def orders_of(self, account: int) -> AccountOrders:
        """Admission may ask before the account's opening is in view."""
        if account not in self.orders:
            self.orders[account] = AccountOrders()
        return self.orders[account]

    def snapshot(self) -> bytes:
        notes, deltas = BytesWriter(), BytesWriter()
        for note in [*self.registry.as_notes(), *self.futures.marks()]:
            write_note(notes, 0, note)
        for market, depth in self.depths.items():
            depth.save(deltas, market)
        state = EventBatch(
            number=self.number,
            last_sequence=self.last_sequence,
            time_us=self.time_us,
            notes=notes.getvalue(),
            deltas=deltas.getvalue(),
            balances=self.balances.save(),
            positions=self.futures.save(),
            digest=self.digest,
        )
        prices = {market: depth.last_price_ticks for market, depth in self.depths.items()}
        return seal(
            _SNAPSHOT_VERSION, msgpack.encode(SavedView(state, prices, save_orders(self.orders)))
        )

    def _load(self, events: EventBatch) -> list[OrderState]:
        self.number = events.number
        self.last_sequence = events.last_sequence
        self.time_us = events.time_us
        self.digest = events.digest
        conditions: dict[int, Conditions] = {}  # By order id.
        for sequence, note in read_notes(events.notes):
            if type(note) is Conditions:
                conditions[sequence] = note
                continue
            self.registry.apply(note)
            self.futures.apply(note)
            if type(note) is ListMarket:
                self.depths[note.market.id] = Depth()
            elif type(note) is OpenAccount:
                self.orders_of(note.account)
        self.balances.load(events.balances)
        self.futures.load(events.positions)
        self.declined = {
            at: note.reason for at, note in read_notes(events.outcomes) if type(note) is Declined
        }
        delta = BookDeltaCursor(events.deltas)
        while delta.advance():
            self.depths[delta.market].apply(delta)
        return self._load_orders(events, conditions)

    def _load_orders(
        self, events: EventBatch, conditions: dict[int, Conditions]
    ) -> list[OrderState]:
        changes: list[OrderState] = []
        event, trade = OrderEventCursor(events.orders), TradeCursor(events.trades)
        label = LabelCursor(events.labels)
        has_label = label.advance()
        while event.advance():
            change = event.change
            if change == Change.UNCHANGED:
                order = OrderState(event, "", None, None)
            elif change == Change.PLACED or change == Change.REJECTED:
                is_labelled = has_label and label.order_id == event.order_id
                own_conditions = conditions.get(event.order_id) if conditions else None
                order = OrderState(
                    event, label.client_id if is_labelled else "", own_conditions, None
                )
                if is_labelled:
                    has_label = label.advance()
                if order.is_open:
                    self.orders[event.account].add(order)
            else:
                fill = self._next_fill(trade, event.side) if change == Change.FILLED else None
                if event.account < 0:  # The house's side of a deal.
                    continue
                order = self.orders[event.account].advance(event, fill)
            changes.append(order)
        return changes

    def _next_fill(self, trade: TradeCursor, side: i64) -> Fill:
        """A trade's two fills are adjacent, the buyer's first."""
        if side == Side.BUY:
            trade.advance()
            if not trade.flags & Flag.DELEVERAGE:
                self.depths[trade.market].last_price_ticks = trade.price_ticks
        buys = side == Side.BUY
        return Fill(
            trade.trade_id,
            trade.price_ticks,
            trade.quantity_lots,
            trade.buyer_fee_units if buys else trade.seller_fee_units,
            trade.buyer_profit_units if buys else trade.seller_profit_units,
            side != trade.taker_side,
        )
