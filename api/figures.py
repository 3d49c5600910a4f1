"""Figures that every dialect shows, worked out once. Each writes them in its own way."""

from schemas.codes import Side
from schemas.markets import Market
from schemas.specs import Asset


def mean_price_units(market: Market, quote_units: int, lots: int) -> int:
    """Of `lots` that cost `quote_units`, rounded down. 0 if there are none."""
    one_base: int = 10**market.spec.base.scale
    return quote_units * one_base // (lots * market.spec.lot_units) if lots else 0


def fee_asset(market: Market, side: int, fee_units: int) -> Asset:
    """On spot a fee is in the asset received, and a rebate, which is below zero, in that paid."""
    is_in_base = not market.is_perpetual and (side == Side.BUY) == (fee_units >= 0)
    return market.spec.base if is_in_base else market.spec.quote


def places_of(step: str) -> int:
    """How many decimal places a tick or a lot needs."""
    return len(step.partition(".")[2].rstrip("0"))
