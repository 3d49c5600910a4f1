"""The subscriptions to one address's orders, fills, funding and balances."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from api.hyperliquid.info import accounts, activity, reports
from api.hyperliquid.info.queries import OfUser, Past
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import Json
from api.hyperliquid.ws.topics import HoldingChannel, Kind, Subscription, Topic, envelope, key_of
from engine.admission.order_state import Fill, OrderState
from schemas.batches import EventBatch
from schemas.codes import Change, Purpose, Reason, Side
from schemas.note_codec import read_notes
from schemas.perpetual_notes import SettleFunding
from schemas.rows import JournalLineCursor
from sinks import position_history
from sinks.position_history import FundingPayment, PositionFill

SNAPSHOT_ROWS = 500


class UserFeeds:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._view = context.service.view
        self._orders, self._events = HoldingChannel(), HoldingChannel()
        self._fills = {False: HoldingChannel(), True: HoldingChannel()}  # By whether aggregated.
        self._fundings = HoldingChannel()
        self._news = [self._orders, self._events, self._fundings, *self._fills.values()]
        self._margins, self._spots = HoldingChannel(), HoldingChannel()
        self.kinds = {
            "orderUpdates": Kind(OfUser, partial(_to_news, self._orders, "orderUpdates")),
            "userEvents": Kind(OfUser, partial(_to_news, self._events, "user")),
            "userFills": Kind(Past, self._to_fills),
            "userFundings": Kind(OfUser, self._to_fundings),
            "clearinghouseState": Kind(OfUser, self._to_margins),
            "spotState": Kind(OfUser, self._to_spots),
        }

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        if not any(channel.is_watched for channel in self._news):
            return
        has, by_account = self._context.universe.has, defaultdict[int, list[OrderState]](list)
        keys = {account: self._watched_key(account) for account in {o.account for o in changes}}
        for order in changes:
            if keys[order.account] and order.change != Change.UNCHANGED and has(order.market):
                by_account[order.account].append(order)
        for account, orders in by_account.items():
            self._publish_orders(keys[account], orders)
            self._publish_fills(keys[account], orders)
        for key, payment in self._payments(events, by_account):
            self._events.publish(key, [{"funding": self._funding(payment)}])
            self._fundings.publish(key, [[self._funding(payment)]])

    def push(self) -> None:
        for key in self._margins.audiences:
            self._margins.publish_latest(key, self._margin_state(key))
        for key in self._spots.audiences:
            self._spots.publish_latest(key, self._spot_state(key))

    def _to_fills(self, query: Past) -> Subscription:
        latest = Past(user=query.user, aggregate_by_time=query.aggregate_by_time)
        past = partial(activity.fills_by_time, self._context, latest, SNAPSHOT_ROWS)
        channel = self._fills[bool(query.aggregate_by_time)]
        return _to_series(channel, "userFills", "fills", query, past)

    def _to_fundings(self, query: OfUser) -> Subscription:
        async def past() -> list[Json]:
            span = activity.span_of(self._context, Past(user=query.user))
            paid = position_history.payments(self._context.service.history, span, SNAPSHOT_ROWS)
            return [self._funding(payment) for payment in await paid]

        return _to_series(self._fundings, "userFundings", "fundings", query, past)

    def _to_margins(self, query: OfUser) -> Subscription:
        opening = f'{{"dex":"","user":"{query.user.lower()}","clearinghouseState":'
        topic = Topic(self._margins, key_of(query), envelope("clearinghouseState", opening))
        return Subscription(topic, partial(self._margin_state, topic.key))

    def _to_spots(self, query: OfUser) -> Subscription:
        opening = f'{{"user":"{query.user.lower()}","spotState":'
        topic = Topic(self._spots, key_of(query), envelope("spotState", opening))
        return Subscription(topic, partial(self._spot_state, topic.key))

    def _margin_state(self, key: int) -> Json:
        return accounts.margin_state(self._context, self._account(key))

    def _spot_state(self, key: int) -> Json:
        return accounts.spot_balances(self._context, self._account(key))

    def _account(self, key: int) -> int:
        return OfUser(user=f"0x{key:040x}").account(self._context)

    def _watched_key(self, account: int) -> int:
        """0 unless the account can be read, and somebody is listening."""
        wallet = self._view.registry.signers.wallets.get(account)
        key = int(wallet.address, 16) if wallet else 0
        is_watched = key and any(channel.has_watchers(key) for channel in self._news)
        return key if is_watched and self._account(key) == account else 0

    def _publish_orders(self, key: int, orders: list[OrderState]) -> None:
        updates, ended = [], []
        for order in orders:
            fields = reports.basic_order(self._context, order)
            update = reports.with_status(order, fields)
            if order.change == Change.TRIGGERED:
                update["status"] = "triggered"
            updates.append(update)
            if order.change in (Change.CANCELED, Change.EXPIRED) and _is_imposed(order):
                ended.append({"coin": fields["coin"], "oid": order.order_id})
        self._orders.publish(key, [updates])
        if ended:
            self._events.publish(key, [{"nonUserCancel": ended}])

    def _publish_fills(self, key: int, orders: list[OrderState]) -> None:
        """The view has the position as the batch left it, so the fills are taken back from that."""
        later_lots, found = Counter[int](), []
        for order in reversed(orders):
            if order.fill is not None:
                later_lots[order.market] += _signed_lots(order)
                start_lots = self._size_lots(order.account, order.market) - later_lots[order.market]
                found.append(_position_fill(order, order.fill, start_lots))
        if found:
            found.reverse()
            single = reports.fills(self._context, found, aggregate=False)
            self._events.publish(key, [{"fills": single}])
            self._fills[False].publish(key, [single])
            if self._fills[True].has_watchers(key):
                self._fills[True].publish(
                    key, [reports.fills(self._context, found, aggregate=True)]
                )

    def _payments(
        self, events: EventBatch, by_account: dict[int, list[OrderState]]
    ) -> Iterator[tuple[int, FundingPayment]]:
        rates_e8 = {
            sequence: note.rate_e8
            for sequence, note in read_notes(events.notes)
            if isinstance(note, SettleFunding) and self._context.universe.has(note.market)
        }
        line = JournalLineCursor(events.journal)
        while rates_e8 and line.advance():
            is_payment = line.purpose == Purpose.FUNDING and line.sequence in rates_e8
            if is_payment and (key := self._watched_key(line.account)):
                at, market = line.sequence, line.market
                own = (o for o in by_account.get(line.account, []) if o.market == market)
                later_lots = sum(_signed_lots(order) for order in own if order.sequence > at)
                lots, units = self._size_lots(line.account, market) - later_lots, line.amount_units
                yield key, FundingPayment(at, line.time_us, market, units, lots, rates_e8[at])

    def _size_lots(self, account: int, market_id: int) -> int:
        return self._view.futures.position(account, market_id).size_lots

    def _funding(self, payment: FundingPayment) -> Json:
        return {"time": payment.time_us // 1000} | reports.funding(self._context, payment)


def _to_news(channel: HoldingChannel, name: str, query: OfUser) -> Subscription:
    return Subscription(Topic(channel, key_of(query), envelope(name)))


def _to_series(
    channel: HoldingChannel,
    name: str,
    field: str,
    query: OfUser,
    past: Callable[[], Awaitable[list[Json]]],
) -> Subscription:
    user = query.user.lower()

    async def snapshot() -> Json:
        return {"channel": name, "data": {"isSnapshot": True, "user": user, field: await past()}}

    opening = f'{{"isSnapshot":false,"user":"{user}","{field}":'
    return Subscription(Topic(channel, key_of(query), envelope(name, opening)), snapshot=snapshot)


def _is_imposed(order: OrderState) -> bool:
    """Whether an order ended for something that its owner did not ask for."""
    return order.reason not in (Reason.NONE, Reason.NO_LIQUIDITY, Reason.WOULD_TAKE)


def _signed_lots(order: OrderState) -> int:
    lots = order.fill.quantity_lots if order.fill else 0
    return lots if order.side == Side.BUY else -lots


def _position_fill(order: OrderState, fill: Fill, start_lots: int) -> PositionFill:
    return PositionFill(
        order.sequence,
        order.time_us,
        order.market,
        fill.trade_id,
        order.order_id,
        order.client_id,
        order.side,
        fill.price_ticks,
        fill.quantity_lots,
        start_lots,
        fill.fee_units,
        fill.profit_units,
        fill.is_maker,
    )
