"""What the desk was given in a recorded batch, without anything that it decided."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from schemas.batches import EventBatch
from schemas.codes import Flag, Phase
from schemas.desk_notes import ConfigureDesk, Deal, FundReserve, Quote, VenueBalance, VenueOrder
from schemas.markets import Catalog
from schemas.note_codec import read_notes
from schemas.notes import ConfigureAccount, ConfigureMarket, ListMarket, Note, OpenAccount
from schemas.perpetual_notes import SetMark, SettleFunding
from schemas.rows import TradeCursor
from schemas.specs import MarketRules


@dataclass
class Demand:
    """What a customer came to trade, of an order that the desk routed at one moment."""

    account: int
    market: int
    order_id: int
    side: int
    lots: int


class Script:
    def __init__(self, routed_lots: Mapping[int, int]) -> None:
        self._routed_lots = routed_lots
        self._catalog = Catalog()

    def cues(self, events: EventBatch) -> list[Note | Demand]:
        cues: list[Note | Demand] = []
        dealt = _dealt(events)
        for sequence, note in read_notes(events.notes):
            self._catalog.apply(note)
            if isinstance(note, Deal) and not note.venue_order and sequence in dealt:
                cues.append(dealt[sequence])
            elif isinstance(note, VenueOrder) and (lots := self._routed_lots.get(note.id)):
                # An order may have gone partly to the house, in the command before.
                if (first := dealt.get(sequence - 1)) and first.order_id == note.order_id:
                    first.lots += lots
                else:
                    cues.append(Demand(note.account, note.market, note.order_id, note.side, lots))
            elif (given := self._given(note)) is not None:
                cues.append(given)
        return cues

    def _given(self, note: Note) -> Note | None:
        """Every market is listed and every account opened, so that each keeps its id."""
        match note:
            case Quote() | VenueBalance() | ConfigureDesk() | FundReserve() | OpenAccount():
                return note
            case ListMarket(market=spec):
                return ListMarket(replace(spec, rules=_lenient(spec.rules), phase=Phase.TRADING))
            case ConfigureMarket(rules=MarketRules() as rules):
                return ConfigureMarket(note.market, _lenient(rules))
            case ConfigureAccount(fee_tier=int()):
                return ConfigureAccount(note.account, fee_tier=note.fee_tier)
            case SetMark() if self._catalog.markets[note.market].is_dealer:
                return SetMark(note.market, note.mark_ticks, venue_rate_e8=note.venue_rate_e8)
            case SettleFunding() if self._catalog.markets[note.market].is_dealer:
                return note
        return None


def _dealt(events: EventBatch) -> dict[int, Demand]:
    """By the sequence of each deal, which may have made two trades, or none."""
    dealt: dict[int, Demand] = {}
    trade = TradeCursor(events.trades)
    while trade.advance():
        if trade.flags & Flag.DEALER:
            account = max(trade.buyer, trade.seller)
            order_id = max(trade.buy_order_id, trade.sell_order_id)
            nothing = Demand(account, trade.market, order_id, trade.taker_side, 0)
            dealt.setdefault(trade.sequence, nothing).lots += trade.quantity_lots
    return dealt


def _lenient(rules: MarketRules) -> MarketRules:
    """A fill may be below the smallest order. With no basis, the mark is the one that is given."""
    if rules.perpetual is None:
        return rules
    return replace(rules, min_notional_units=0, perpetual=replace(rules.perpetual, max_basis_ppm=0))
