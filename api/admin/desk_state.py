"""The dealer desk as operators see it. Amounts are in its asset, and a size below zero is short."""

from pydantic import BaseModel

from api.admin.fields import plain, plain_quantity
from connectors.hyperliquid.settings import ACCOUNT_NAMES
from engine.admission.view import View
from engine.desk.exposure import SOURCES, Exposure
from engine.desk.state import filled_lots
from schemas.amounts import MILLION
from schemas.codes import VENUE_OF, House, Reason, Side, names
from schemas.desk_notes import Mode, VenueOrder
from sinks.desk_refusals import DESK_REFUSALS


class DealtMarket(BaseModel):
    symbol: str
    coin: str
    users_net: str  # Of internal positions. The house has the opposite.
    exposure: str  # Its value at the mark.
    routed_net: str  # What the trading account holds at the venue.
    hedge_ratio: str
    hedge_held: str
    hedge_wanted: str  # The ratio's share of `users_net`.
    hedge_due: str  # The next trade, given hysteresis, margin and orders in flight.
    quote_age_s: float | None
    quote_stale: bool
    profit: dict[str, str]  # By source.


class OrderAtVenue(BaseModel):
    id: int
    venue_account: str
    symbol: str
    side: str
    quantity: str
    filled: str
    price: str
    age_s: float
    account: int | None  # These two are null for the house's own.
    order_id: int | None


class VenueAccount(BaseModel):
    """The figures are null until the venue has reported them."""

    name: str
    takes_new_risk: bool
    equity: str | None = None
    margin_used: str | None = None
    margin_ratio: str | None = None
    age_s: float | None = None


class UsedLimit(BaseModel):
    name: str  # Its setting's.
    used: str
    limit: str


class ShownDesk(BaseModel):
    asset: str
    mode: Mode
    chosen_mode: Mode
    held_by: str | None  # The code of the rule that holds it in HL_MODE.
    breaker_open_until_ms: int | None
    reserve: str  # Less the losses that other profit does not cover.
    min_reserve: str
    total_profit: str
    profit: dict[str, str]
    markets: list[DealtMarket]
    venue_accounts: list[VenueAccount]
    venue_orders: list[OrderAtVenue]
    limits: list[UsedLimit]


class DeskReport:
    """Of a view that has a dealer market."""

    def __init__(self, view: View) -> None:
        self._desk = desk = view.registry.desk
        self._markets = view.registry.catalog.markets
        self._exposure = Exposure(desk, view.futures, view.balances)
        self._now_us = int(view.time_us)
        assert desk.asset is not None
        self._asset = desk.asset

    def shown(self) -> ShownDesk:
        desk, review = self._desk, self._desk.review
        profit_units = self._exposure.profit_units()
        is_open = self._now_us < review.tripped_until_us
        return ShownDesk(
            asset=self._asset.name,
            mode=desk.mode,
            chosen_mode=desk.settings.mode,
            held_by=None if review.reason == Reason.NONE else DESK_REFUSALS[review.reason].code,
            breaker_open_until_ms=review.tripped_until_us // 1000 if is_open else None,
            reserve=self._amount(self._exposure.reserve_units(profit_units)),
            min_reserve=str(desk.settings.min_reserve),
            total_profit=self._amount(profit_units),
            profit=self._profit(desk.markets),
            markets=[*map(self._market, desk.markets)],
            venue_accounts=[*map(self._account, ACCOUNT_NAMES)],
            venue_orders=[*map(self._order, desk.venue_orders.values())],
            limits=self._limits(),
        )

    def _market(self, market: int) -> DealtMarket:
        exposure, spec = self._exposure, self._markets[market].spec
        net_lots, quote = exposure.users_net_lots(market), self._desk.quotes.get(market)
        units = exposure.value_units(market, net_lots)
        ratio_ppm = exposure.hedge_ratio_ppm(units)
        share_lots = abs(net_lots) * ratio_ppm // MILLION
        assert spec.rules.dealer is not None
        return DealtMarket(
            symbol=spec.symbol,
            coin=spec.rules.dealer.coin,
            users_net=self._size(market, net_lots),
            exposure=self._amount(units),
            routed_net=self._size(market, -exposure.held_lots(VENUE_OF[House.ROUTED], market)),
            hedge_ratio=plain(ratio_ppm),
            hedge_held=self._size(market, exposure.held_lots(House.HEDGE, market)),
            hedge_wanted=self._size(market, share_lots if net_lots > 0 else -share_lots),
            hedge_due=self._size(market, exposure.wanted_lots(House.HEDGE, market, self._now_us)),
            quote_age_s=None if quote is None else self._age_s(quote.time_us),
            quote_stale=self._desk.fresh_quote(market, self._now_us) is None,
            profit=self._profit([market]),
        )

    def _account(self, house: int) -> VenueAccount:
        name, has_margin = ACCOUNT_NAMES[house], self._desk.has_margin(house, self._now_us)
        if (balance := self._desk.balances.get(house)) is None:
            return VenueAccount(name=name, takes_new_risk=has_margin)
        equity_units, margin_units = balance.equity_units, balance.margin_units
        return VenueAccount(
            name=name,
            takes_new_risk=has_margin,
            equity=self._amount(equity_units),
            margin_used=self._amount(margin_units),
            margin_ratio=plain(100 * equity_units // margin_units, 2) if margin_units else None,
            age_s=self._age_s(balance.time_us),
        )

    def _order(self, order: VenueOrder) -> OrderAtVenue:
        spec = self._markets[order.market].spec
        return OrderAtVenue(
            id=order.id,
            venue_account=ACCOUNT_NAMES[order.house],
            symbol=spec.symbol,
            side=names(Side)[order.side],
            quantity=self._size(order.market, order.lots),
            filled=self._size(order.market, filled_lots(order)),
            price=self._amount(order.price_ticks * spec.tick_units),
            age_s=self._age_s(order.nonce_ms * 1000),
            account=order.account or None,
            order_id=order.order_id or None,
        )

    def _limits(self) -> list[UsedLimit]:
        """Losses are those that the breakers saw, at the last review."""
        desk, review = self._desk, self._desk.review
        hour_units, day_units = desk.volumes_units(self._now_us)
        used_units = {
            "max_exposure": self._exposure.largest_units(),
            "hourly_volume": hour_units,
            "daily_volume": day_units,
            "hourly_loss": max(0, review.hour_start_units - review.profit_units),
            "daily_loss": max(0, review.day_start_units - review.profit_units),
        }
        return [
            UsedLimit(name=name, used=self._amount(units), limit=str(getattr(desk.settings, name)))
            for name, units in used_units.items()
        ]

    def _profit(self, markets: list[int]) -> dict[str, str]:
        return {
            source: self._amount(sum(self._exposure.source_units(source, m) for m in markets))
            for source in SOURCES
        }

    def _amount(self, units: int) -> str:
        return plain(units, self._asset.scale)

    def _size(self, market: int, lots: int) -> str:
        spec = self._markets[market].spec
        return plain_quantity(spec, lots)

    def _age_s(self, time_us: int) -> float:
        return round(max(0, self._now_us - time_us) / 1e6, 3)
