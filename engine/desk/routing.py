"""Where an order in a dealer market trades: with the house, at the venue, or some of each."""

from typing import Final, final

from engine.desk.exposure import Exposure
from engine.desk.pricing import Sweep
from engine.desk.state import filled_lots, signed
from engine.matching.holders import reducible_lots
from engine.matching.reach import tighter, worse_by
from engine.risk.contract import Contract
from engine.risk.futures import Futures
from engine.risk.position import Position
from schemas.amounts import MILLION
from schemas.codes import House, Reason, Side
from schemas.desk_notes import Quote, VenueOrder

MAX_VENUE_ORDERS: Final = 64  # The venue keeps only its signers' 100 highest nonces.
MAX_OWN_VENUE_ORDERS: Final = 16  # For one account in one market, so that it leaves others room.


@final
class Route:
    def __init__(self, objection: int = Reason.NONE) -> None:
        self.objection = objection  # Why none of the order can trade now.
        self.sweep: Sweep | None = None  # What the house takes.
        self.opened_units = 0
        self.venue_lots = 0
        self.venue_ticks = 0
        self.reason = Reason.NONE  # Why those go to the venue.

    @property
    def house_lots(self) -> int:
        return 0 if self.sweep is None else self.sweep.lots


@final
class Router:
    """It judges an account that has nothing in flight, except at the venue."""

    def __init__(self, exposure: Exposure, futures: Futures) -> None:
        self._exposure: Final = exposure
        self._desk: Final = exposure.desk
        self._futures: Final = futures

    def usable_quote(self, contract: Contract, now_us: int) -> Quote | None:
        """The band limits only what is bad for an order. This refuses what is too good."""
        quote = self._desk.fresh_quote(contract.market.id, now_us)
        if quote is None or not contract.mark_ticks:
            return None
        mark_ticks, band_ppm = contract.mark_ticks, contract.market.band_ppm
        is_too_high = quote.bids[0][0] > worse_by(Side.BUY, mark_ticks, band_ppm)
        is_too_low = quote.asks[0][0] < worse_by(Side.SELL, mark_ticks, band_ppm)
        return None if is_too_high or is_too_low else quote

    def route(
        self, position: Position, side: int, lots: int, limit_ticks: int, reduces: bool, now_us: int
    ) -> Route:
        """A limit of 0 is any price within the band."""
        contract, market = position.contract, position.contract.market
        quote = self.usable_quote(contract, now_us)
        if quote is None:
            return Route(Reason.STALE_QUOTE)
        edge_ticks = worse_by(side, contract.mark_ticks, market.band_ppm)
        limit_ticks = tighter(side, limit_ticks or edge_ticks, edge_ticks)
        sent = self._desk.sent_by(House.ROUTED, market.id, position.account)
        sent_lots = sum(signed(side, o.lots - filled_lots(o)) for o in sent if o.side == side)
        if reduces:
            lots = min(lots, reducible_lots(position.size_lots + sent_lots, side))
            if lots == 0:
                return Route(Reason.NOTHING_TO_REDUCE)
        whole = Sweep(market, quote, side, lots, limit_ticks)
        if whole.lots == 0:
            return Route(Reason.NO_LIQUIDITY)

        # A position closes where it was opened, the internal part first.
        house_lots = min(lots, reducible_lots(position.size_lots - position.routed_lots, side))
        rest_lots, lot_units = lots - house_lots, whole.price_ticks * int(market.tick_lot_units)
        opening_lots = max(0, rest_lots - reducible_lots(position.routed_lots + sent_lots, side))
        route = Route()
        if rest_lots and (sent or opening_lots < rest_lots):
            route.reason = Reason.AT_VENUE
        elif rest_lots:
            route.reason = self._objection_to_risk(rest_lots * lot_units, now_us)
            if not route.reason and not self._has_room(market.id, side, lots, now_us):
                route.reason = Reason.EXPOSURE_LIMIT
        is_dust = rest_lots * lot_units < market.venue_min_units
        if not route.reason or (is_dust and not opening_lots and not sent):
            route.sweep = whole
            route.opened_units = max(0, whole.lots - (lots - opening_lots)) * lot_units
            return route
        objection = (
            route.reason if is_dust else self._objection_at_venue(sent, opening_lots, now_us)
        )
        if objection:  # Where a limit sent the order here, that limit is what its sender is told.
            return Route(route.reason if route.reason >= Reason.EXPOSURE_LIMIT else objection)
        if house_lots:
            route.sweep = Sweep(market, quote, side, house_lots, limit_ticks)
        if route.house_lots == house_lots:
            slipped_ticks = self.slipped_ticks(side, whole.last_venue_ticks)
            route.venue_lots = rest_lots
            route.venue_ticks = tighter(side, limit_ticks, slipped_ticks)
        return route

    def slipped_ticks(self, side: int, price_ticks: int) -> int:
        return max(1, worse_by(side, price_ticks, self._desk.settings.max_slippage_ppm))

    def closing_sweep(self, position: Position, quote: Quote, lots: int) -> Sweep:
        contract, side = position.contract, position.closing_side
        edge_ticks = worse_by(side, contract.mark_ticks, contract.market.band_ppm)
        return Sweep(contract.market, quote, side, lots, edge_ticks)

    def _objection_at_venue(self, sent: list[VenueOrder], opening_lots: int, now_us: int) -> int:
        if len(self._desk.venue_orders) >= MAX_VENUE_ORDERS or len(sent) >= MAX_OWN_VENUE_ORDERS:
            return Reason.VENUE_BUSY
        if opening_lots and not self._desk.has_margin(House.ROUTED, now_us):
            return Reason.VENUE_MARGIN_LOW
        return Reason.NONE

    def _objection_to_risk(self, units: int, now_us: int) -> int:
        """Why the house should not take this on, if there is a reason."""
        desk, settings = self._desk, self._desk.settings
        if settings.mode == "HL_MODE":
            return Reason.VENUE_ONLY
        is_betting = settings.mode == "BETTING_MODE"
        if units > desk.units(settings.betting_limit if is_betting else settings.normal_limit):
            return Reason.LARGE_ORDER
        if desk.review.reason:
            return desk.review.reason
        reserve_units = self._exposure.reserve_units(desk.review.profit_units)
        if reserve_units < desk.units(settings.min_reserve):
            return Reason.RESERVE_LOW
        hour_units, day_units = desk.volumes_units(now_us)
        if day_units + units > desk.units(settings.daily_volume):
            return Reason.DAILY_LIMIT
        if hour_units + units > desk.units(settings.hourly_volume):
            return Reason.HOURLY_LIMIT
        return Reason.NONE

    def _has_room(self, market: int, side: int, lots: int, now_us: int) -> bool:
        """What the order closes counts too, and so do deals in flight on the same side."""
        exposure, house = self._exposure, self._futures.position(House.DESK, market)
        sent_lots = house.sent_sell_lots if side == Side.BUY else house.sent_buy_lots
        net_lots = signed(side, exposure.users_net_lots(market)) + sent_lots + lots
        units = exposure.value_units(market, max(0, net_lots))
        if units > self._desk.units(self._desk.settings.max_exposure):
            return False
        hedge_units = units * exposure.hedge_ratio_ppm(units) // MILLION
        return hedge_units == 0 or hedge_units <= exposure.hedge_room_units(market, now_us)
