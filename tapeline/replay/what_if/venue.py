"""The venue of a rehearsal. It answers at once, and trading does not move its book."""

from engine.admission.view import View
from engine.desk.pricing import levels_for
from engine.matching.reach import is_beyond
from schemas.amounts import E8, MILLION, divide_up
from schemas.codes import VENUE_OF
from schemas.desk_notes import VenueDone, VenueFill, VenueFunding, VenueOrder
from schemas.notes import Note
from schemas.perpetual_notes import SettleFunding


class QuotedVenue:
    def __init__(self, view: View, fee_ppm: int) -> None:
        self._view = view
        self._fee_ppm = fee_ppm

    def answers(self) -> list[Note]:
        orders = self._view.registry.desk.venue_orders.values()
        return [note for order in orders for note in self._answer(order)]

    def payments(self, funding: SettleFunding) -> list[Note]:
        """At the time, rate and mark of customers' funding, and rounded against the house."""
        notes: list[Note] = []
        for house, venue in VENUE_OF.items():
            if other_side := self._view.futures.find(venue, funding.market):
                value_units = other_side.size_lots * other_side.contract.lot_value_units
                units = value_units * funding.rate_e8 // E8
                notes.append(VenueFunding(house, funding.market, units, funding.funding_us // 1000))
        return notes

    def _answer(self, order: VenueOrder) -> list[Note]:
        registry, time_ms = self._view.registry, self._view.time_us // 1000
        market, left_lots = registry.catalog.markets[order.market], order.lots
        fills: list[Note] = []
        for price_ticks, level_lots in levels_for(registry.desk.quotes[order.market], order.side):
            if not left_lots or is_beyond(order.side, price_ticks, order.price_ticks):
                break
            lots = min(left_lots, level_lots)
            fee_units = divide_up(market.notional_units(price_ticks, lots) * self._fee_ppm, MILLION)
            terms = order.side, lots, price_ticks, fee_units, time_ms
            fills.append(VenueFill(order.house, order.market, order.id, str(price_ticks), *terms))
            left_lots -= lots
        return [*fills, VenueDone(order.id, order.lots - left_lots)]
