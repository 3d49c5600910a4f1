"""What is listed after the spot flow's own markets. USDT joins every feature to the others."""

from msgspec.structs import replace

from schemas.specs import (
    MAX_POSITION_UNITS,
    Asset,
    DealerRules,
    Fees,
    MarginTier,
    MarketRules,
    MarketSpec,
    PerpetualRules,
)
from tests.engine.flow_notes import MARKETS

ACCOUNTS = [1, 2, 3, 4, 5]
ETH, USDT, BTC, DUST = (
    Asset("ETH", 8, 6),
    Asset("USDT", 2, 7),
    Asset("BTC", 8, 8),
    Asset("DUST", 0, 9),
)
COINS = len(MARKETS) + 1, len(MARKETS) + 2
DEAR, CHEAP, HUGE, *DEALT = range(COINS[-1] + 1, COINS[-1] + 6)  # Positions in HUGE reach 2^56.
START_TICKS = {DEAR: 10_000, CHEAP: 500, HUGE: 2**20, DEALT[0]: 10_000, DEALT[1]: 1_000}
TICK_UNITS = {DEAR: 20, CHEAP: 200, HUGE: 1, DEALT[0]: 1, DEALT[1]: 10}
_TIERS = (
    MarginTier(2 * 10**6, 50, 15_000),
    MarginTier(2 * 10**8, 20, 45_000),
    MarginTier(2 * 10**9, 5, 90_000),
)


def listings(funding_interval_us, is_calm):
    """When it is calm there is no fee, funding or basis: money moves only by the prices traded."""
    usdt = replace(USDT, id=0)
    for base in ETH, BTC:
        rules = MarketRules((Fees(0, 900),))
        yield MarketSpec(base.name, replace(base, id=0), usdt, 10_000, 10**7, rules)
    usual = PerpetualRules(
        _TIERS, funding_interval_us=funding_interval_us, basis_window_us=2_000_000
    )
    if is_calm:
        usual = replace(usual, max_basis_ppm=0, max_funding_ppm=0)
    for market, tick_units in TICK_UNITS.items():
        name, quote = f"P{market}", usdt
        rules = MarketRules(
            (Fees(0, 0) if is_calm else Fees(-100, 500),), band_ppm=100_000, perpetual=usual
        )
        if market == HUGE:
            perpetual = replace(usual, tiers=(MarginTier(MAX_POSITION_UNITS, 125, 4000),))
            rules, quote = replace(rules, perpetual=perpetual), replace(DUST, id=0)
        elif market in DEALT:
            perpetual = replace(usual, tiers=(MarginTier(10**9, 10, 40_000),))
            dealer = DealerRules(name, 25_000, 300)
            rules = MarketRules(
                (Fees(0, 500),), band_ppm=50_000, perpetual=perpetual, dealer=dealer
            )
        yield MarketSpec(name, Asset("A", 0), quote, tick_units, 1, rules)
