"""The definitions of assets and markets, as the log records them."""

import re
from itertools import pairwise
from typing import Self

from msgspec import Struct

from schemas.amounts import MAX_SCALE, MAX_UNITS, MILLION, parse_units
from schemas.codes import Phase

MAX_ID = 0xFFFF  # Rows store market and asset ids in 16 bits.
MAX_FEE_PPM = MILLION // 10
MAX_FEE_TIERS = 32
MAX_MARGIN_TIERS = 32
MAX_LEVERAGE = 125
MAX_POSITION_UNITS = 1 << 56  # Leaves room in 64 bits for the price to move.
PERPETUAL_SUFFIX = "-PERP"
HOUR_US = 3_600_000_000
DAY_US = 24 * HOUR_US


class Asset(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    scale: int  # A unit is 10**-scale of the asset.
    id: int = 0  # Given at admission.

    def __post_init__(self) -> None:
        if not 0 <= self.scale <= MAX_SCALE:
            raise ValueError(f"{self.name}: an asset's scale must be from 0 to {MAX_SCALE}")


class Fees(Struct, frozen=True, forbid_unknown_fields=True):
    maker_ppm: int = 1000  # Below zero, a rebate.
    taker_ppm: int = 1000

    def __post_init__(self) -> None:
        if not (abs(self.maker_ppm) <= MAX_FEE_PPM and 0 <= self.taker_ppm <= MAX_FEE_PPM):
            raise ValueError("a taker fee must be from 0 to 10%, and a maker fee from -10% to 10%")


class MarginTier(Struct, frozen=True, forbid_unknown_fields=True):
    max_notional_units: int
    max_leverage: int
    maintenance_ppm: int  # On the part of a position's notional that falls in this tier.


class PerpetualRules(Struct, frozen=True, forbid_unknown_fields=True):
    tiers: tuple[MarginTier, ...]  # The last one's notional is the largest position allowed.
    liquidation_fee_ppm: int = 2000
    funding_interval_us: int = 8 * HOUR_US
    interest_ppm: int = 100  # For each interval.
    interest_clamp_ppm: int = 500
    max_funding_ppm: int = 7500
    max_basis_ppm: int = 5000  # How far the mark may be from the index.
    basis_window_us: int = 300_000_000
    index_lasts_us: int = 15_000_000  # An older index is stale.

    def __post_init__(self) -> None:
        if not 0 < len(self.tiers) <= MAX_MARGIN_TIERS:
            raise ValueError(f"a perpetual has from 1 to {MAX_MARGIN_TIERS} margin tiers")
        for lower, tier in pairwise((MarginTier(0, MAX_LEVERAGE, 1), *self.tiers)):
            if not (
                lower.max_notional_units < tier.max_notional_units <= MAX_POSITION_UNITS
                and 1 <= tier.max_leverage <= lower.max_leverage
                and lower.maintenance_ppm <= tier.maintenance_ppm <= MILLION // 2
            ):
                raise ValueError(
                    "from tier to tier the notional must rise, to 2^56 units at most; the leverage "
                    f"must not, from {MAX_LEVERAGE} at most; and the maintenance margin must not "
                    "fall, from above 0 to 50% at most"
                )
            if tier.maintenance_ppm * tier.max_leverage >= MILLION:
                raise ValueError("a tier's maintenance margin must be below its initial margin")
        if not 0 <= self.liquidation_fee_ppm < self.tiers[0].maintenance_ppm:
            raise ValueError("the liquidation fee must be below the lowest maintenance margin")
        for name in ("interest_ppm", "interest_clamp_ppm", "max_funding_ppm", "max_basis_ppm"):
            if not 0 <= getattr(self, name) <= MILLION // 10:
                raise ValueError(f"{name.removesuffix('_ppm')} must be from 0 to 10%")
        for name in ("funding_interval_us", "basis_window_us", "index_lasts_us"):
            if not 1_000_000 <= getattr(self, name) <= DAY_US:
                raise ValueError(f"{name.removesuffix('_us')} must be from 1 second to 24 hours")


class DealerRules(Struct, frozen=True, forbid_unknown_fields=True):
    coin: str  # The market's name at the venue, which has the same lot.
    venue_min_units: int  # The smallest order that the desk sends there.
    spread_ppm: int = 200  # On each side.

    def __post_init__(self) -> None:
        if not re.fullmatch("[A-Za-z0-9]{1,20}", self.coin):
            raise ValueError(f"{self.coin!r}: a coin's name is 1 to 20 letters or digits")
        if not (0 <= self.spread_ppm <= MILLION // 100 and 0 < self.venue_min_units < MAX_UNITS):
            raise ValueError("a spread is from 0 to 1%, and the venue's minimum order above 0")


class MarketRules(Struct, frozen=True, forbid_unknown_fields=True):
    """What an operator may change about a market. A limit of 0 is no limit."""

    fees: tuple[Fees, ...] = (Fees(),)  # By fee tier. The last also serves all higher tiers.
    min_notional_units: int = 0
    max_notional_units: int = 0
    max_quantity_lots: int = 0
    max_open_orders: int = 0  # For each account.
    # How far past the last trade an order may buy or sell. It doubles while nothing trades.
    band_ppm: int = 0
    band_doubles_us: int = 10_000_000
    # How far past the best price a market order may trade.
    market_protection_ppm: int = 0
    # With these the market is a perpetual, for good. Its band is around the mark, and never widens.
    perpetual: PerpetualRules | None = None
    dealer: DealerRules | None = None  # With these too, every order faces the house, for good.

    def __post_init__(self) -> None:
        if not 0 < len(self.fees) <= MAX_FEE_TIERS:
            raise ValueError(f"a market has from 1 to {MAX_FEE_TIERS} fee tiers")
        if (
            min(tier.maker_ppm for tier in self.fees) + min(tier.taker_ppm for tier in self.fees)
            < 0
        ):
            raise ValueError("a maker rebate is paid from the taker's fee, and cannot be more")
        for name in self.__struct_fields__[1:-2]:
            if not 0 <= getattr(self, name) < MAX_UNITS:
                raise ValueError(f"{name} is out of range")
        if 0 < self.max_notional_units < self.min_notional_units:
            raise ValueError("the maximum notional is below the minimum")
        if max(self.band_ppm, self.market_protection_ppm) > MILLION or not self.band_doubles_us:
            raise ValueError("a band or protection is at most 100%, and a band must widen in time")
        if self.perpetual is not None and not 0 < self.band_ppm <= MILLION // 2:
            raise ValueError("a perpetual needs a price band, of 50% at most")
        if self.dealer is not None and self.perpetual is None:
            raise ValueError("only a perpetual can be a dealer market")


class MarketSpec(Struct, frozen=True, forbid_unknown_fields=True):
    symbol: str
    base: Asset
    quote: Asset
    tick_units: int  # The price step, in quote units for one whole base.
    lot_units: int  # The quantity step, in base units.
    rules: MarketRules = MarketRules()
    phase: int = Phase.TRADING
    id: int = 0  # Given at admission.

    def __post_init__(self) -> None:
        if self.base.name == self.quote.name:
            raise ValueError(f"{self.symbol}: the base and quote assets must differ")
        if not (0 < self.tick_units < MAX_UNITS and 0 < self.lot_units < MAX_UNITS):
            raise ValueError(
                f"{self.symbol}: the tick and lot must be above 0 and below 2^62 units"
            )
        whole, rest = divmod(self.tick_units * self.lot_units, 10**self.base.scale)
        if rest or whole >= MAX_UNITS:
            raise ValueError(
                f"{self.symbol}: tick x lot must be a whole number of {self.quote.name} units "
                f"({self.quote.scale} decimal places) below 2^62, so that no notional is rounded"
            )

    @classmethod
    def from_text(
        cls, base: Asset, quote: Asset, *, tick: str, lot: str, rules: MarketRules
    ) -> Self:
        """A market as an operator states it, named BTCUSDT, or BTCUSDT-PERP for the perpetual."""
        for asset in (base, quote):
            if not re.fullmatch("[A-Z0-9]{1,10}", asset.name):
                raise ValueError(f"{asset.name!r}: an asset's name is 1 to 10 capitals or digits")
        tick_units, lot_units = parse_units(tick, quote.scale), parse_units(lot, base.scale)
        symbol = base.name + quote.name + (PERPETUAL_SUFFIX if rules.perpetual else "")
        return cls(symbol, base, quote, tick_units, lot_units, rules)
