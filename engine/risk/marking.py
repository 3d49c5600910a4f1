"""The index, the mark and the funding rate. Ratios are whole numbers of 10^-8."""

from typing import Final

from msgspec.structs import replace

from schemas.amounts import E8, MILLION
from schemas.perpetual_notes import SetMark, SettleFunding
from schemas.specs import PerpetualRules

_E8_PER_PPM: Final = E8 // MILLION


def index_price(prices_ticks: list[int], max_deviation_ppm: int, min_sources: int) -> int:
    """The median of the fresh prices that are near the median of them all, or 0 if too few are."""
    if not prices_ticks:
        return 0
    centre_ticks = _median(prices_ticks)
    near_ticks = [
        price_ticks
        for price_ticks in prices_ticks
        if abs(price_ticks - centre_ticks) * MILLION <= centre_ticks * max_deviation_ppm
    ]
    return _median(near_ticks) if len(near_ticks) >= max(min_sources, 1) else 0


def next_mark(
    index: SetMark,
    last: SetMark,
    rules: PerpetualRules,
    bid_ticks: int,
    ask_ticks: int,
    now_us: int,
) -> SetMark:
    """Complete a feed's note. A sample weighs the time since the last, and an empty side is 0."""
    index_ticks = index.index_ticks
    weight_us = min(now_us - last.time_us, rules.index_lasts_us) if last.mark_ticks else 0
    max_basis_e8 = rules.max_basis_ppm * _E8_PER_PPM
    basis_e8 = 0
    if bid_ticks and ask_ticks:
        basis_e8 = _clamp(
            _ratio((bid_ticks + ask_ticks - 2 * index_ticks) * E8, 2 * index_ticks), max_basis_e8
        )
    pull_e8 = _ratio(
        (basis_e8 - last.basis_e8) * min(weight_us, rules.basis_window_us), rules.basis_window_us
    )
    average_e8 = _clamp(last.basis_e8 + pull_e8, max_basis_e8)
    premium_ticks = max(0, bid_ticks - index_ticks) - (
        max(0, index_ticks - ask_ticks) if ask_ticks else 0
    )
    premium_e8 = _clamp(_ratio(premium_ticks * E8, index_ticks), E8)
    return replace(
        index,
        mark_ticks=index_ticks + _ratio(index_ticks * average_e8, E8),
        time_us=now_us,
        basis_e8=average_e8,
        premium_sum=last.premium_sum + premium_e8 * (weight_us // 1000),
        premium_ms=last.premium_ms + weight_us // 1000,
        next_funding_us=last.next_funding_us or _funding_time_after(now_us, rules),
    )


def funding_rate_e8(mark: SetMark, rules: PerpetualRules) -> int:
    """The rate if the interval ended now."""
    if mark.venue_rate_e8 is not None:
        return _clamp(mark.venue_rate_e8, rules.max_funding_ppm * _E8_PER_PPM)
    premium_e8 = _average_premium_e8(mark)
    pull_e8 = _clamp(
        rules.interest_ppm * _E8_PER_PPM - premium_e8, rules.interest_clamp_ppm * _E8_PER_PPM
    )
    return _clamp(premium_e8 + pull_e8, rules.max_funding_ppm * _E8_PER_PPM)


def next_funding(mark: SetMark, rules: PerpetualRules) -> SettleFunding:
    following_us = _funding_time_after(mark.next_funding_us, rules)
    rate_e8, premium_e8 = funding_rate_e8(mark, rules), _average_premium_e8(mark)
    return SettleFunding(mark.market, mark.next_funding_us, rate_e8, following_us, premium_e8)


def after_funding(mark: SetMark, funding: SettleFunding) -> SetMark:
    return replace(mark, premium_sum=0, premium_ms=0, next_funding_us=funding.next_funding_us)


def _average_premium_e8(mark: SetMark) -> int:
    return _ratio(mark.premium_sum, mark.premium_ms) if mark.premium_ms else 0


def _funding_time_after(time_us: int, rules: PerpetualRules) -> int:
    return (time_us // rules.funding_interval_us + 1) * rules.funding_interval_us


def _median(values: list[int]) -> int:
    ordered = sorted(values)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) // 2


def _ratio(dividend: int, divisor: int) -> int:
    """Rounded toward zero, so that neither longs nor shorts are favoured."""
    return dividend // divisor if dividend >= 0 else -(-dividend // divisor)


def _clamp(value: int, limit: int) -> int:
    return max(-limit, min(value, limit))
