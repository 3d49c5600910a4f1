"""Between a dealer market's ticks, lots and units, and the venue's decimals."""

import re
from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor

from connectors.hyperliquid.answers import Book, Context, Fill, Funding, Level, Listing, VenueError
from engine.desk.pricing import MAX_QUOTE_LEVELS
from schemas.codes import Side
from schemas.desk_notes import Levels, Quote, VenueFill, VenueFunding, VenueOrder
from schemas.perpetual_notes import SetMark
from schemas.specs import HOUR_US, MarketSpec

MIN_ORDER_VALUE = 10
_PRICE_DECIMALS = 6  # Less the decimals of the coin's sizes.
_PRICE_FIGURES = 5
_SETTLEMENT_DECIMALS = 6
_CLOID_MARK = "0x7470"


def cloid_of(order: VenueOrder) -> str:
    return f"{_CLOID_MARK}{order.nonce_ms:012x}{order.id:016x}"


def order_id_of(cloid: str | None) -> int:
    """0 unless the desk made this cloid."""
    parts = re.fullmatch(_CLOID_MARK + "[0-9a-f]{12}([0-9a-f]{16})", cloid or "")
    return int(parts[1], 16) if parts else 0


def price_step(price: Fraction, size_decimals: int) -> Fraction:
    """Between the venue's prices, around this one. A whole number is always a price."""
    step = Fraction(1, 10 ** max(0, _PRICE_DECIMALS - size_decimals))
    while step < 1 and price >= step * 10**_PRICE_FIGURES:
        step *= 10
    return step


class Coin:
    def __init__(self, spec: MarketSpec) -> None:
        assert spec.rules.dealer is not None
        self.spec = spec
        self.name = spec.rules.dealer.coin
        self.market = spec.id
        self.tick = Fraction(spec.tick_units, 10**spec.quote.scale)
        self.lot = Fraction(spec.lot_units, 10**spec.base.scale)

    def objection_to(self, listing: Listing, price: Fraction | None) -> str:
        """Why the market does not match the venue's. Its tick must do at a tenth of the price."""
        lot = Fraction(1, 10**listing.sz_decimals)
        step = price_step((price or Fraction(0)) / 10, listing.sz_decimals)
        if listing.is_delisted:
            return f"the venue has delisted {self.name}"
        if self.lot != lot:
            return f"its lot must be the venue's, {float(lot):g}"
        if not price:
            return f"the venue has no price for {self.name}"
        if step % self.tick:
            return f"its tick must divide the venue's, {float(step):g}"
        if self.spec.quote.scale < _SETTLEMENT_DECIMALS:
            return f"{self.spec.quote.name} needs a scale of {_SETTLEMENT_DECIMALS} or more"
        return ""

    def limit_price(self, order: VenueOrder) -> Fraction:
        """The nearest price that the venue takes, and that is not past the order's."""
        price = order.price_ticks * self.tick
        step = price_step(price, len(str(self.lot.denominator)) - 1)
        return step * (floor if order.side == Side.BUY else ceil)(price / step)

    def lots(self, size: Fraction) -> int:
        return _whole(size / self.lot, f"a size of {self.name} is not a whole number of lots")

    def units(self, amount: Fraction) -> int:
        quote = self.spec.quote
        return _whole(amount * 10**quote.scale, f"an amount is finer than {quote.name}'s scale")

    def quote(self, book: Book) -> Quote:
        bids, asks = book.levels
        return Quote(
            self.market, self._levels(bids, floor), self._levels(asks, ceil), book.time * 1000
        )

    def mark(self, context: Context) -> SetMark | None:
        assert self.spec.rules.perpetual is not None
        if not context.oracle_px:
            return None
        hours = Fraction(self.spec.rules.perpetual.funding_interval_us, HOUR_US)
        rate_e8 = round(context.funding * hours * 10**8)
        ticks = round(context.oracle_px / self.tick)
        return SetMark(self.market, ticks, venue_rate_e8=rate_e8, operator="index:venue")

    def fill(self, house: int, fill: Fill, venue_order: int) -> VenueFill:
        """A price between ticks, as a liquidation's may be, leaves its remainder in the fee."""
        side, ticks = Side.BUY if fill.side == "B" else Side.SELL, round(fill.px / self.tick)
        rest = (fill.px - ticks * self.tick) * (fill.sz if side == Side.BUY else -fill.sz)
        lots, fee_units = self.lots(fill.sz), self.units(fill.fee + rest)
        return VenueFill(
            house, self.market, venue_order, fill.id, side, lots, ticks, fee_units, fill.time
        )

    def funding(self, house: int, funding: Funding) -> VenueFunding:
        return VenueFunding(house, self.market, self.units(funding.delta.usdc), funding.time)

    def _levels(self, levels: list[Level], outwards: Callable[[Fraction], int]) -> Levels:
        lots_at: dict[int, int] = {}
        for level in levels[:MAX_QUOTE_LEVELS]:
            ticks = outwards(level.px / self.tick)
            lots_at[ticks] = lots_at.get(ticks, 0) + self.lots(level.sz)
        return tuple(lots_at.items())


def _whole(number: Fraction, objection: str) -> int:
    if number.denominator != 1:
        raise VenueError(objection)
    return number.numerator
