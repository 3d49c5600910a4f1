"""Admitting what the venue worker, the risk flow and operators tell the desk."""

from typing import Final, final

from msgspec import ValidationError
from msgspec.structs import replace

from engine.admission.dealing import Dealing
from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request, operate
from engine.admission.trader import Traders
from engine.admission.view import View
from engine.desk.pricing import is_well_formed, levels_for
from engine.desk.review import next_review
from engine.desk.routing import Route
from engine.desk.state import changed, filled_lots
from engine.matching.reach import tighter
from schemas.amounts import MAX_UNITS
from schemas.codes import VENUE_OF, Action, Reason, Side
from schemas.desk_notes import (
    ConfigureDesk,
    Deal,
    Quote,
    Rehedge,
    ReviewDesk,
    VenueBalance,
    VenueDone,
    VenueFill,
    VenueFunding,
)
from schemas.notes import MAX_ALERT_LENGTH, Note
from schemas.specs import MAX_POSITION_UNITS

_MAX_ID_LENGTH: Final = 64
_MAX_TIME_MS: Final = 1 << 43  # A time in microseconds would make every later one seem a repeat.


@final
class DeskOperations:
    def __init__(
        self, view: View, registry: Registry, traders: Traders, outbox: Outbox, dealing: Dealing
    ) -> None:
        self._view: Final = view
        self._markets: Final = registry.catalog.markets
        self._desk: Final = registry.desk
        self._traders: Final = traders
        self._outbox: Final = outbox
        self._dealing: Final = dealing
        self._filled_at: Final[dict[tuple[int, int], int]] = {}  # By house and market.
        # What fills and funding not yet in view may add to the books, and the last of them.
        self._unseen_units = self._unseen_at = 0

    def take(self, request: Request, note: Note) -> bool:
        """Log a note or its refusal, or say that it is not the desk's."""
        if type(note) is Quote:
            objection = self._quote(request, note)
        elif type(note) is VenueFill:
            objection = self._fill(request, note)
        elif type(note) is VenueDone:
            objection = self._finish(request, note)
        elif type(note) is VenueFunding:
            objection = self._fund(request, note)
        elif type(note) is Rehedge:
            objection = self._rehedge(request, note)
        elif isinstance(note, (VenueBalance, ReviewDesk, ConfigureDesk)):
            objection = self._record(request, note) if self._desk.markets else Reason.UNKNOWN_MARKET
        else:
            return False
        if objection:
            self._outbox.refuse(request, objection)
        return True

    def _quote(self, request: Request, quote: Quote) -> int:
        if not self._is_dealt(quote.market):
            return Reason.UNKNOWN_MARKET
        if not is_well_formed(quote, self._markets[quote.market]):
            return Reason.BAD_PRICE
        time_us = min(quote.time_us, int(self._outbox.draft.time_us))
        quote = Quote(quote.market, quote.bids, quote.asks, time_us)
        last = self._desk.quotes.get(quote.market)
        if last is not None and quote.time_us < last.time_us:
            return Reason.STALE_QUOTE
        if last is not None and quote == replace(last, dealt_lots=(0, 0)):
            return Reason.ALREADY_EXISTS  # Another worker's copy would restore what deals took.
        self._outbox.enact(request, quote)
        self._dealing.follow_quote(quote)
        return Reason.NONE

    def _fill(self, request: Request, fill: VenueFill) -> int:
        """It always posts to the house. The matcher gives the user what is left to give."""
        if objection := self._objection_to_fill(fill):
            return objection
        sent = self._desk.venue_orders.get(fill.venue_order)
        self._outbox.enact(request, fill)
        trader = None if sent is None else self._traders.get(sent.account)
        if sent is not None and trader is not None:
            price_ticks = tighter(sent.side, fill.price_ticks, sent.price_ticks)
            deal = Deal(
                sent.market,
                sent.account,
                sent.order_id,
                fill.lots,
                price_ticks,
                venue_order=sent.id,
            )
            self._outbox.enact(operate(deal), deal)
            trader.last_sequence = self._outbox.draft.last_sequence
        self._filled_at[fill.house, fill.market] = self._outbox.draft.last_sequence
        return Reason.NONE

    def _objection_to_fill(self, fill: VenueFill) -> int:
        if fill.house not in VENUE_OF or not self._is_dealt(fill.market):
            return Reason.UNKNOWN_MARKET
        if self._desk.has_booked(fill):
            return Reason.ALREADY_EXISTS
        market = self._markets[fill.market]
        if not 0 < fill.price_ticks <= int(market.max_price_ticks):
            return Reason.BAD_PRICE
        units = fill.lots * fill.price_ticks * int(market.tick_lot_units)
        if not (0 < fill.lots <= int(market.lot_limit) and abs(fill.fee_units) <= units):
            return Reason.BAD_QUANTITY
        sent = self._desk.venue_orders.get(fill.venue_order)
        terms = fill.house, fill.market, fill.side
        is_as_sent = sent is None or terms == (sent.house, sent.market, sent.side)
        is_named = 0 < len(fill.fill_id) <= _MAX_ID_LENGTH and fill.fill_id.isprintable()
        is_sound = is_as_sent and is_named and fill.side in (Side.BUY, Side.SELL)
        if not (is_sound and 0 <= fill.time_ms < _MAX_TIME_MS):
            return Reason.BAD_TERMS
        return self._try_booking(fill.market, units)

    def _try_booking(self, market: int, units: int) -> int:
        """Count the next command's amount, unless the house's books could then outgrow 64 bits."""
        if self._unseen_at <= self._view.last_sequence:
            self._unseen_units = 0
        gross_units = self._dealing.exposure.gross_units(market) + self._unseen_units
        if units >= MAX_POSITION_UNITS or gross_units >= MAX_UNITS // 4:
            return Reason.NOTIONAL_TOO_LARGE
        self._unseen_units += units
        self._unseen_at = self._outbox.draft.last_sequence + 1
        return Reason.NONE

    def _finish(self, request: Request, done: VenueDone) -> int:
        sent = self._desk.venue_orders.get(done.venue_order)
        if sent is None:
            return Reason.UNKNOWN_ORDER
        if done.filled_lots != filled_lots(sent):
            return Reason.BAD_QUANTITY
        if len(done.error) > MAX_ALERT_LENGTH or not done.error.isprintable():
            return Reason.BAD_TERMS
        self._outbox.enact(request, replace(done, market=sent.market, order_id=sent.order_id))
        if (trader := self._traders.get(sent.account)) is not None:
            trader.last_sequence = self._outbox.draft.last_sequence
        return Reason.NONE

    def _fund(self, request: Request, funding: VenueFunding) -> int:
        if funding.house not in VENUE_OF or not self._is_dealt(funding.market):
            return Reason.UNKNOWN_MARKET
        if not 0 <= funding.time_ms < _MAX_TIME_MS:
            return Reason.BAD_TERMS
        last = self._desk.fundings.get((funding.house, funding.market))
        if last is not None and funding.time_ms <= last.time_ms:
            return Reason.ALREADY_EXISTS
        if objection := self._try_booking(funding.market, abs(funding.amount_units)):
            return objection
        self._outbox.enact(request, funding)
        return Reason.NONE

    def _rehedge(self, request: Request, note: Rehedge) -> int:
        """Only once every fill of that account is in view, or it would trade the same gap twice."""
        house, market, now_us = note.house, note.market, self._outbox.draft.time_us
        if house not in VENUE_OF or not self._is_dealt(market):
            return Reason.UNKNOWN_MARKET
        is_settled = self._filled_at.get((house, market), 0) <= self._view.last_sequence
        lots = self._dealing.exposure.wanted_lots(house, market, now_us) if is_settled else 0
        if lots == 0:
            return Reason.NOT_AT_RISK
        order, route = Request(Action.PLACE, 0, market), Route()
        order.side = Side.BUY if lots > 0 else Side.SELL
        best_ticks = levels_for(self._desk.quotes[market], order.side)[0][0]
        route.venue_lots = abs(lots)
        route.venue_ticks = self._dealing.router.slipped_ticks(order.side, best_ticks)
        self._dealing.send(request, house, order, route)
        return Reason.NONE

    def _record(self, request: Request, note: VenueBalance | ReviewDesk | ConfigureDesk) -> int:
        now_us = int(self._outbox.draft.time_us)
        if isinstance(note, VenueBalance):
            if note.house not in VENUE_OF:
                return Reason.UNKNOWN_ACCOUNT
            if not (abs(note.equity_units) < MAX_UNITS and 0 <= note.margin_units < MAX_UNITS):
                return Reason.BAD_QUANTITY
            if len(note.signer) > _MAX_ID_LENGTH:
                return Reason.BAD_ADDRESS
            self._outbox.enact(request, replace(note, time_us=now_us))
        elif isinstance(note, ReviewDesk):
            if not (
                abs(note.profit_units) < MAX_UNITS // 4 and 0 <= note.exposure_units < MAX_UNITS
            ):
                return Reason.BAD_QUANTITY
            self._outbox.enact(request, next_review(note, self._dealing.exposure, now_us))
        else:
            try:
                changed(self._desk.settings, note.changes)
            except ValidationError:
                return Reason.BAD_TERMS
            self._outbox.enact(request, note)
        return Reason.NONE

    def _is_dealt(self, market: int) -> bool:
        """Its listing must be in view too."""
        return market in self._desk.markets and market in self._view.futures.contracts
