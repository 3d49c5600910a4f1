"""A market's lots, ticks and units, as the desk's messages write them."""

from schemas.markets import Catalog
from sinks.decimals import trimmed


class Terms:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def symbol(self, market: int) -> str:
        return self._catalog.markets[market].symbol

    def size(self, market: int, lots: int) -> str:
        spec = self._catalog.markets[market].spec
        return trimmed(lots * spec.lot_units, spec.base.scale)

    def price(self, market: int, ticks: int) -> str:
        return self.amount(market, ticks * self._catalog.markets[market].spec.tick_units)

    def amount(self, market: int, units: int) -> str:
        return trimmed(units, self._catalog.markets[market].spec.quote.scale)

    def notional_units(self, market: int, price_ticks: int, lots: int) -> int:
        return int(self._catalog.markets[market].notional_units(price_ticks, lots))
