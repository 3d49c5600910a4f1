"""Shows the detectors each trade, cancel and note in sequence order, wherever batches end."""

from typing import Final, final

from msgspec import msgpack
from mypy_extensions import i64

from engine.surveillance.casebook import Casebook
from engine.surveillance.large import Sizes
from engine.surveillance.records import SavedSurveillance
from engine.surveillance.specs import Thresholds
from engine.surveillance.spoofing import SpoofDetector
from engine.surveillance.wash import WashDetector
from engine.table import Table
from schemas.amounts import MILLION
from schemas.batches import EventBatch
from schemas.codes import Change, Flag, Reason, Side
from schemas.markets import Market
from schemas.note_codec import read_notes
from schemas.notes import Alert, ConfigureAccount, ListMarket
from schemas.rows import OrderEventCursor, TradeCursor
from schemas.snapshot import seal, unseal
from schemas.specs import MarketSpec

_SNAPSHOT_VERSION: Final = 1


@final
class Surveillance:
    """`apply` every batch, and ask for `alerts` only when caught up."""

    def __init__(self, thresholds: Thresholds, snapshot: bytes | None = None) -> None:
        self._thresholds: Final = thresholds
        self._casebook: Final = Casebook(thresholds.max_alerts)
        self._wash: Final = WashDetector(thresholds, self._casebook)
        self._spoofing: Final = SpoofDetector(thresholds, self._casebook)
        self._markets: Final[Table[Sizes]] = Table()
        self._window_ends_us: i64 = 0
        self._term = 0
        self._time_us = 0
        if snapshot is not None:
            self._load(msgpack.decode(unseal(_SNAPSHOT_VERSION, snapshot), type=SavedSurveillance))

    def apply(self, events: EventBatch) -> None:
        self._term, self._time_us = events.term, events.time_us
        order, trade = OrderEventCursor(events.orders), TradeCursor(events.trades)
        order.advance()
        trade.advance()
        for sequence, note in read_notes(events.notes):
            self._follow(order, trade, sequence)
            if type(note) is ListMarket:
                self._add_market(note.market)
            elif type(note) is ConfigureAccount and note.trade_group is not None:
                self._spoofing.groups[note.account] = note.trade_group
            elif type(note) is Alert:
                self._casebook.see_logged(note)
        self._follow(order, trade, events.last_sequence + 1)

    def alerts(self) -> list[Alert]:
        """The next few to send."""
        return self._casebook.due(self._term, self._time_us)

    def snapshot(self) -> bytes:
        saved = SavedSurveillance(
            self._window_ends_us,
            self._casebook.save(),
            [(each.market.spec, each.count, each.mean_units) for each in self._markets.values()],
            self._wash.save(),
            self._spoofing.save(),
            self._spoofing.groups,
        )
        return seal(_SNAPSHOT_VERSION, msgpack.encode(saved))

    def _load(self, saved: SavedSurveillance) -> None:
        self._window_ends_us = saved.window_ends_us
        self._casebook.load(saved.casebook)
        for spec, count, mean_units in saved.markets:
            sizes = self._add_market(spec)
            sizes.count, sizes.mean_units = count, mean_units
        self._wash.load(saved.dealers)
        self._spoofing.load(saved.suspects)
        self._spoofing.groups.update(saved.groups)

    def _add_market(self, spec: MarketSpec) -> Sizes:
        sizes = Sizes(Market(spec), self._thresholds, self._casebook)
        self._markets.add(sizes)
        return sizes

    def _sizes(self, market: i64) -> Sizes:
        sizes = self._markets.get(market)
        assert sizes is not None
        return sizes

    def _follow(self, order: OrderEventCursor, trade: TradeCursor, before: i64) -> None:
        while order.at < order.end and order.sequence < before:
            is_by_owner = order.change == Change.CANCELED and order.reason == Reason.NONE
            if is_by_owner and not order.flags & (Flag.UNTRIGGERED | Flag.PARKED | Flag.DEALER):
                self._follow_trades(trade, order.sequence)
                self._spoofing.see_cancel(order, self._sizes(order.market))
            order.advance()
        self._follow_trades(trade, before)

    def _follow_trades(self, trade: TradeCursor, before: i64) -> None:
        while trade.at < trade.end and trade.sequence < before:
            if trade.flags & (Flag.LIQUIDATION | Flag.DELEVERAGE):  # Nobody chose these.
                trade.advance()
            else:
                self._follow_taker(trade)

    def _follow_taker(self, trade: TradeCursor) -> None:
        """Move past the trades that one order made in one command."""
        sequence, order_id, sizes = trade.sequence, _taker_order(trade), self._sizes(trade.market)
        account = trade.buyer if trade.taker_side == Side.BUY else trade.seller
        if trade.time_us >= self._window_ends_us:
            self._window_ends_us = trade.time_us + self._thresholds.window_s * MILLION
            self._casebook.open_window(sequence)
            self._wash.forget()
            self._spoofing.forget()
        units = 0
        while trade.at < trade.end and trade.sequence == sequence:
            if _taker_order(trade) != order_id:
                break
            units += int(sizes.market.notional_units(trade.price_ticks, trade.quantity_lots))
            if not trade.flags & Flag.DEALER:  # There, nobody can meet or bait another user.
                self._wash.see_trade(trade, sizes.market)
                self._spoofing.see_trade(trade)
            trade.advance()
        sizes.add_order(account, order_id, sequence, units)


def _taker_order(trade: TradeCursor) -> i64:
    return trade.buy_order_id if trade.taker_side == Side.BUY else trade.sell_order_id
