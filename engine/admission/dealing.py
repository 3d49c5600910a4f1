"""Orders in dealer markets: admission decides each one's route and price, and logs both."""

from typing import Final, final

from engine.admission.order_state import OrderState
from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request, cancel, place
from engine.admission.trader import Trader, Traders
from engine.admission.view import View
from engine.admission.waiting import WaitingOrders
from engine.desk.exposure import Exposure
from engine.desk.pricing import levels_for, with_spread
from engine.desk.routing import Route, Router
from engine.matching.holders import reducible_lots
from engine.matching.reach import is_beyond, tighter
from engine.risk.position import Position
from schemas.codes import Action, Flag, House, OrderType, Phase, Reason, Side
from schemas.desk_notes import Deal, Quote, VenueOrder
from schemas.markets import Market


@final
class Dealing:
    def __init__(self, view: View, registry: Registry, traders: Traders, outbox: Outbox) -> None:
        self._view: Final = view
        self._registry: Final = registry
        self._desk: Final = registry.desk
        self._traders: Final = traders
        self._outbox: Final = outbox
        self.exposure: Final = Exposure(registry.desk, view.futures, view.balances)
        self.router: Final = Router(self.exposure, view.futures)
        self.waiting: Final = WaitingOrders(view)

    def objection_to_order(self, request: Request, market: Market) -> int:
        """For a settled account. An order that may rest needs no price yet."""
        if request.order_type == OrderType.POST_ONLY:
            return self.objection_to_price(request, market)
        objection = self._route(request, request.quantity_lots).objection
        must_wait = objection == Reason.STALE_QUOTE and request.order_type == OrderType.LIMIT
        return Reason.NONE if must_wait or objection == Reason.NO_LIQUIDITY else objection

    def objection_to_price(self, request: Request, market: Market) -> int:
        quote = self._desk.fresh_quote(market.id, self._outbox.draft.time_us)
        if quote is None or request.order_type != OrderType.POST_ONLY:
            return Reason.NONE
        best_ticks = with_spread(market, request.side, levels_for(quote, request.side)[0][0])
        is_passive = is_beyond(request.side, best_ticks, request.price_ticks)
        return Reason.NONE if is_passive else Reason.WOULD_TAKE

    def deal(self, request: Request, lots: int) -> None:
        """Follow an order's command with what becomes of it. These share its answer."""
        if request.flags & Flag.REDUCE_ONLY:
            size_lots = self.exposure.held_lots(request.account, request.market)
            lots = min(lots, reducible_lots(size_lots, request.side))
        route, may_rest = self._route(request, lots), request.order_type <= OrderType.POST_ONLY
        if request.order_type == OrderType.FOK and route.house_lots < lots:
            route = Route(route.objection or Reason.NO_LIQUIDITY)
        if route.objection and not may_rest:
            ending = cancel(request.account, request.market, request.order_id)
            ending.cause, ending.principal = route.objection, request
            self._outbox.write(ending)
        if route.sweep is not None:
            deal = Deal(
                request.market,
                request.account,
                request.order_id,
                route.sweep.lots,
                route.sweep.price_ticks,
                route.sweep.spread_ticks,
                route.opened_units,
                self._outbox.draft.time_us,
                ends=not (may_rest or route.venue_lots),
                sweep_side=request.side,
            )
            self._log_deal(request, deal)
        if route.venue_lots:
            self.send(_follower_of(request), House.ROUTED, request, route)

    def close(self, forced: Request, position: Position) -> None:
        """A liquidation always fills: the house bears whatever is past the bankruptcy price."""
        price_ticks, lots = position.contract.mark_ticks, int(forced.quantity_lots)
        quote = self.router.usable_quote(position.contract, self._outbox.draft.time_us)
        if quote is not None:
            price_ticks = (
                self.router.closing_sweep(position, quote, lots).price_ticks or price_ticks
            )
        price_ticks = tighter(forced.side, price_ticks, forced.price_ticks)
        deal = Deal(forced.market, forced.account, forced.order_id, lots, price_ticks, ends=True)
        self._log_deal(forced, deal)

    def send(self, carrier: Request, house: int, order: Request, route: Route) -> None:
        """Log an order for the venue. `order` has no account if it is the house's own."""
        now_ms = int(self._outbox.draft.time_us) // 1000
        balance = self._desk.balances.get(house)
        sent = VenueOrder(
            self._outbox.draft.last_sequence + 1,
            house,
            order.market,
            order.side,
            route.venue_lots,
            route.venue_ticks,
            nonce_ms=max(now_ms, self._desk.tally.nonce_ms + 1),
            expires_ms=now_ms + self._desk.settings.venue_order_lasts_ms,
            account=order.account,
            order_id=order.order_id,
            reason=route.reason,
            signer="" if balance is None else balance.signer,
        )
        self._outbox.enact(carrier, sent)

    def follow_quote(self, quote: Quote) -> None:
        market = self._registry.catalog.markets[quote.market]
        for side in [Side.BUY, Side.SELL]:
            if levels := levels_for(quote, side):
                self.waiting.wake(market.id, side, with_spread(market, side, levels[0][0]))

    def work(self, max_commands: int) -> None:
        """Deal the waiting orders that are due, each once its account is settled."""
        for order_id, account in list(self.waiting.due.items()):
            trader = self._traders.get(account)
            if len(self._outbox.drafted) >= max_commands:
                return
            if trader is not None and trader.last_sequence <= self._view.last_sequence:
                del self.waiting.due[order_id]
                order = trader.orders.by_id.get(order_id)
                if order is not None and self._may_trade(trader, order):
                    self._deal_waiting(trader, order)

    def _may_trade(self, trader: Trader, order: OrderState) -> bool:
        """If not it waits for the next quote, even if it is a stop's market order."""
        sent = self._desk.sent_by(House.ROUTED, order.market, order.account)
        contract = self._view.futures.contracts[order.market]
        return (
            self._registry.catalog.markets[order.market].phase == Phase.TRADING
            and self.router.usable_quote(contract, self._outbox.draft.time_us) is not None
            and not trader.account.is_liquidating
            and all(each.order_id != order.order_id for each in sent)
        )

    def _deal_waiting(self, trader: Trader, order: OrderState) -> None:
        terms = order.side, order.order_type, order.price_ticks, order.quantity_lots
        request = place(order.account, order.market, *terms, flags=order.flags)
        request.order_id = order.order_id
        last_sequence = self._outbox.draft.last_sequence
        self.deal(request, order.quantity_lots - order.filled_lots)
        if self._outbox.draft.last_sequence != last_sequence:
            trader.last_sequence = self._outbox.draft.last_sequence

    def _route(self, request: Request, lots: int) -> Route:
        return self.router.route(
            self._view.futures.position(request.account, request.market),
            request.side,
            lots,
            request.price_ticks,
            request.flags & Flag.REDUCE_ONLY != 0,
            self._outbox.draft.time_us,
        )

    def _log_deal(self, order: Request, deal: Deal) -> None:
        """Until it is in view, the house's side counts as in flight."""
        request = _follower_of(order)
        request.position = self._view.futures.position(House.DESK, deal.market)
        request.side, request.sent_lots = 1 - order.side, deal.lots
        request.position.send(request.side, deal.lots, 0)
        self._outbox.enact(request, deal)


def _follower_of(principal: Request) -> Request:
    request = Request(Action.NOTE, 0, 0)
    request.principal = principal
    return request
