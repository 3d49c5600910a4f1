"""A perpetual market with its mark price and its margin tiers."""

from typing import Final, final

from mypy_extensions import i64

from schemas.amounts import MILLION, divide_up
from schemas.codes import Side
from schemas.markets import Market
from schemas.perpetual_notes import SetMark
from schemas.specs import PerpetualRules

_DEFAULT_LEVERAGE: Final = 20


@final
class Contract:
    def __init__(self, market: Market) -> None:
        self.market = market
        self.rules = _rules_of(market)
        self.mark = SetMark(market.id, 0)
        self.mark_ticks = 0
        self.lot_value_units = 0  # One lot at the mark.
        self.open_interest_lots = 0
        self._fresh_until_us: i64 = 0
        self._tiers: list[tuple[int, int, int]] = []  # Notional, leverage and maintenance.
        self.configure(market)

    def configure(self, market: Market) -> None:
        self.market, self.rules = market, _rules_of(market)
        self._tiers = [
            (t.max_notional_units, t.max_leverage, t.maintenance_ppm) for t in self.rules.tiers
        ]
        self.set_mark(self.mark)

    def set_mark(self, mark: SetMark) -> None:
        self.mark, self.mark_ticks = mark, mark.mark_ticks
        self.lot_value_units = mark.mark_ticks * int(self.market.tick_lot_units)
        self._fresh_until_us = mark.time_us + self.rules.index_lasts_us if mark.mark_ticks else -1

    def is_fresh(self, now_us: i64) -> bool:
        return now_us <= self._fresh_until_us

    def loss_units(self, side: i64, price_ticks: int, lots: int) -> int:
        """What trading at this price loses against the mark, or 0."""
        excess_units = lots * (price_ticks * int(self.market.tick_lot_units) - self.lot_value_units)
        return max(0, excess_units if side == Side.BUY else -excess_units)

    def default_leverage(self) -> int:
        return min(_DEFAULT_LEVERAGE, self._tiers[0][1])

    def max_notional_units(self, leverage: int) -> int:
        """The largest position at this leverage, which is 0 if no tier allows it."""
        largest_units = 0
        for notional_units, max_leverage, _ in self._tiers:
            if leverage > max_leverage:
                break
            largest_units = notional_units
        return largest_units

    def tier_of(self, notional_units: int) -> tuple[int, int]:
        """The notional at which this one's tier starts, and that tier's maintenance rate."""
        floor_units = 0
        for cap_units, _, rate_ppm in self._tiers[:-1]:
            if notional_units <= cap_units:
                return floor_units, rate_ppm
            floor_units = cap_units
        return floor_units, self._tiers[-1][2]

    def maintenance_units(self, notional_units: int) -> int:
        """Each tier's rate applies to its own slice, so there is no jump between tiers."""
        total = floor_units = rate_ppm = 0
        for cap_units, _, rate_ppm in self._tiers:
            if notional_units <= cap_units:
                break
            total += (cap_units - floor_units) * rate_ppm
            floor_units = cap_units
        return divide_up(total + (notional_units - floor_units) * rate_ppm, MILLION)


def _rules_of(market: Market) -> PerpetualRules:
    rules = market.spec.rules.perpetual
    assert rules is not None
    return rules
