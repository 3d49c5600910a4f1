"""Listed markets: the arithmetic between ticks, lots and units, and the catalog of them all."""

from typing import Final, final

from msgspec.structs import replace
from mypy_extensions import i64

from schemas.amounts import MAX_UNITS, TooPreciseError, format_units, parse_units
from schemas.codes import Side
from schemas.notes import ConfigureMarket, ListMarket, Note
from schemas.specs import Asset, MarketSpec


@final
class Market:
    """A `MarketSpec` with its numbers at hand for compiled code."""

    def __init__(self, spec: MarketSpec) -> None:
        self.spec: Final = spec
        self.symbol: Final = spec.symbol
        self.id: i64 = spec.id
        self.base_id: i64 = spec.base.id
        self.quote_id: i64 = spec.quote.id
        self.lot_units: i64 = spec.lot_units
        # What one lot costs at a price of one tick.
        self.tick_lot_units: i64 = spec.tick_units * spec.lot_units // 10**spec.base.scale
        self.phase: i64 = spec.phase
        rules = spec.rules
        self.is_perpetual: bool = rules.perpetual is not None
        self.is_dealer: bool = rules.dealer is not None
        self.spread_ppm: int = 0 if rules.dealer is None else rules.dealer.spread_ppm
        self.venue_min_units: int = 0 if rules.dealer is None else rules.dealer.venue_min_units
        self.min_notional_units: i64 = rules.min_notional_units
        self.max_notional_units: i64 = rules.max_notional_units or MAX_UNITS - 1
        self.max_open_orders: i64 = rules.max_open_orders or MAX_UNITS
        self.band_ppm: i64 = rules.band_ppm
        self.band_doubles_us: i64 = rules.band_doubles_us
        self.market_protection_ppm: i64 = rules.market_protection_ppm
        self._maker_fees_ppm: Final = [tier.maker_ppm for tier in rules.fees]
        self._taker_fees_ppm: Final = [tier.taker_ppm for tier in rules.fees]
        self.max_fee_ppm: i64 = max(self._maker_fees_ppm + self._taker_fees_ppm)
        self.lot_limit: i64 = (MAX_UNITS - 1) // spec.lot_units
        self.max_lots: i64 = min(self.lot_limit, rules.max_quantity_lots or MAX_UNITS)
        self.max_tick_lots: i64 = self.max_notional_units // self.tick_lot_units
        self.max_price_ticks: i64 = (MAX_UNITS - 1) // spec.tick_units

    def fee_ppm(self, fee_tier: i64, is_maker: bool) -> i64:
        fees_ppm = self._maker_fees_ppm if is_maker else self._taker_fees_ppm
        return fees_ppm[min(fee_tier, len(fees_ppm) - 1)]

    def notional_fits(self, price_ticks: i64, lots: i64) -> bool:
        return price_ticks <= self.max_tick_lots // lots

    def notional_units(self, price_ticks: i64, lots: i64) -> i64:
        """Compiled, this wraps silently unless `notional_fits`, which admission has checked."""
        return price_ticks * lots * self.tick_lot_units

    def base_units(self, lots: i64) -> i64:
        return lots * self.lot_units

    def hold_units(self, side: i64, price_ticks: i64, lots: i64) -> i64:
        """What an order must hold to trade `lots` at its limit price."""
        return self.notional_units(price_ticks, lots) if side == Side.BUY else self.base_units(lots)

    def held_asset(self, side: i64) -> i64:
        return self.quote_id if side == Side.BUY else self.base_id

    def parse_price(self, text: str) -> int:
        return _parse_steps(text, self.spec.tick_units, self.spec.quote.scale)

    def parse_quantity(self, text: str) -> int:
        return _parse_steps(text, self.spec.lot_units, self.spec.base.scale)

    def format_price(self, price_ticks: int) -> str:
        return self.format_quote(price_ticks * self.spec.tick_units)

    def format_quantity(self, lots: int) -> str:
        return self.format_base(lots * self.spec.lot_units)

    def format_base(self, units: int) -> str:
        return format_units(units, self.spec.base.scale)

    def format_quote(self, units: int) -> str:
        return format_units(units, self.spec.quote.scale)


def _parse_steps(text: str, step_units: int, scale: int) -> int:
    units = parse_units(text, scale)
    if units >= MAX_UNITS:
        raise OverflowError(f"{text} is too large")
    if units % step_units:
        raise TooPreciseError(f"{text} is not a multiple of {format_units(step_units, scale)}")
    return units // step_units


@final
class Catalog:
    """Every listed market and asset, by id and by name."""

    def __init__(self) -> None:
        self.markets: Final[dict[int, Market]] = {}
        self.markets_by_symbol: Final[dict[str, Market]] = {}
        self.assets: Final[dict[int, Asset]] = {}
        self.assets_by_name: Final[dict[str, Asset]] = {}

    def add(self, spec: MarketSpec) -> None:
        self.markets[spec.id] = self.markets_by_symbol[spec.symbol] = Market(spec)
        for asset in [spec.base, spec.quote]:
            self.assets[asset.id] = self.assets_by_name[asset.name] = asset

    def apply(self, note: Note) -> Market | None:
        """Follow a note, and return the market that it listed or changed."""
        if type(note) is ListMarket:
            spec = note.market
        elif type(note) is ConfigureMarket:
            spec = self.markets[note.market].spec
            phase = spec.phase if note.phase is None else note.phase
            spec = replace(spec, rules=note.rules or spec.rules, phase=phase)
        else:
            return None
        self.add(spec)
        return self.markets[spec.id]

    def specs(self) -> list[MarketSpec]:
        return [market.spec for market in self.markets.values()]
