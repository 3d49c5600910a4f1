"""Hyperliquid's names and numbers for markets, accounts and orders."""

import re
from typing import Annotated, Any

from msgspec import Meta

from api.figures import mean_price_units, places_of
from api.listing import symbol_of
from engine.admission.registry import Registry
from schemas.amounts import format_units
from schemas.codes import OrderType, Side
from schemas.markets import Catalog, Market
from schemas.specs import Asset

Json = dict[str, Any]
Address = Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{40}\Z")]
Cloid = Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{32}\Z")]  # In lower case, it is a client id.

USDC = "USDC"  # The name shown for the settlement asset.
NO_ADDRESS = "0x" + "0" * 40
SIDES = {Side.BUY: "B", Side.SELL: "A"}
TIMES_IN_FORCE = {"Gtc": OrderType.LIMIT, "Ioc": OrderType.IOC, "Alo": OrderType.POST_ONLY}

_CLOID = re.compile("0x[0-9a-f]{32}")


class Universe:
    """The perpetuals that settle in the same asset as the first, in the order of their listing.

    No market is ever removed, so an asset index and a coin keep their meaning.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._seen = 0
        self._market_ids: list[int] = []
        self._coins: dict[int, str] = {}
        self._ids_by_coin: dict[str, int] = {}

    def markets(self) -> list[Market]:
        """By asset index."""
        self._catch_up()
        return [self._catalog.markets[market_id] for market_id in self._market_ids]

    def settlement_asset(self) -> Asset | None:
        first = self.at(0)
        return first.spec.quote if first else None

    def at(self, asset_index: int) -> Market | None:
        self._catch_up()
        is_listed = 0 <= asset_index < len(self._market_ids)
        return self._catalog.markets[self._market_ids[asset_index]] if is_listed else None

    def find(self, coin: str) -> Market | None:
        self._catch_up()
        return self._catalog.markets.get(self._ids_by_coin.get(coin, 0))

    def has(self, market_id: int) -> bool:
        self._catch_up()
        return market_id in self._coins

    def coin(self, market_id: int) -> str:
        self._catch_up()
        return self._coins[market_id]

    def asset_index(self, market_id: int) -> int:
        self._catch_up()
        return self._market_ids.index(market_id)

    def _catch_up(self) -> None:
        markets = self._catalog.markets  # Numbered from 1, with no gaps.
        while self._seen < len(markets):
            self._seen += 1
            market = markets[self._seen]
            first = markets[self._market_ids[0]] if self._market_ids else market
            if market.is_perpetual and market.quote_id == first.quote_id:
                self._add(market)

    def _add(self, market: Market) -> None:
        coin = symbol_of(market).removesuffix(market.spec.quote.name)
        if not coin or coin in self._ids_by_coin:
            coin = market.symbol
        self._market_ids.append(market.id)
        self._coins[market.id], self._ids_by_coin[coin] = coin, market.id


def address_of(registry: Registry, account: int) -> str:
    wallet = registry.signers.wallets.get(account)
    return wallet.address if wallet else NO_ADDRESS


def cloid_of(client_id: str) -> str | None:
    """An order from another dialect may have a client id that is no cloid."""
    return client_id if _CLOID.fullmatch(client_id) else None


def decimal(units: int, scale: int) -> str:
    """As short as can be, but with a decimal place: `0.0`, `12.5`, `30000.0`."""
    whole, _, fraction = format_units(units, scale).partition(".")
    return f"{whole}.{fraction.rstrip('0') or '0'}"


def price(market: Market, price_ticks: int) -> str:
    return usd(market, price_ticks * market.spec.tick_units)


def size(market: Market, lots: int) -> str:
    return decimal(lots * market.spec.lot_units, market.spec.base.scale)


def usd(market: Market, units: int) -> str:
    return decimal(units, market.spec.quote.scale)


def average_price(market: Market, quote_units: int, lots: int) -> str:
    return usd(market, mean_price_units(market, quote_units, lots))


def size_decimals(market: Market) -> int:
    return places_of(market.format_quantity(1))
