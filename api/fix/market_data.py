"""The security list, and market data: a feed's entries are encoded once for all its subscribers."""

from typing import NamedTuple

from api.fix.codec import Message, fields, timestamp
from api.fix.session import Session
from api.hub.depth_window import DepthChange, DepthWindow
from api.hub.trades import public_trades
from engine.admission.order_state import OrderState
from engine.admission.view import View
from engine.marketdata.depth import Depth
from schemas.batches import EventBatch
from schemas.codes import Phase, Side, names
from schemas.markets import Market
from schemas.rows import TradeCursor

DEPTHS = 0, 1, 5, 10, 20, 50, 100  # Few, so that feeds are shared. 0 is the whole book.
MAX_SUBSCRIPTIONS = 200  # For each session. Each symbol of a request is one.

_SUBSCRIBE, _UNSUBSCRIBE = "1", "2"  # SubscriptionRequestType.
_NEW, _CHANGE, _DELETE = "0", "1", "2"  # MDUpdateAction.
_BOOK_TYPES, _TRADE = {Side.BUY: "0", Side.SELL: "1"}, "2"  # MDEntryType.
_PHASES = names(Phase)


class _Topic(NamedTuple):
    depth: int
    entry_types: frozenset[str]


class _Feed:
    """It keeps the levels that its subscribers have, so each change is told as what it is."""

    def __init__(self, market: Market, book: Depth, topic: _Topic) -> None:
        self.subscribers: dict[tuple[Session, str], str] = {}  # Each one's MDReqID field.
        self._market = market
        self._book = book
        self._topic = topic
        self._sequence = 0
        sides = [side for side, code in _BOOK_TYPES.items() if code in topic.entry_types]
        self._levels = {side: self._best(side) for side in sides}

    def snapshot(self) -> str:
        entries = [
            f"269={_BOOK_TYPES[side]}\x01{_level(self._market, price_ticks, lots)}"
            for side, levels in self._levels.items()
            for price_ticks, lots in sorted(levels.items(), reverse=side == Side.BUY)
        ]
        head = ("55", self._market.symbol), ("83", self._sequence), ("268", len(entries))
        return fields(*head) + "".join(entries)

    def publish(self, trades: list[str], change: DepthChange | None) -> None:
        entries = list(trades) if _TRADE in self._topic.entry_types else []
        if change is not None:
            for side in self._levels:
                entries += self._update(side, change.lots_by_price[side])
        if entries:
            numbered = enumerate(entries, self._sequence + 1)
            body = f"268={len(entries)}\x01" + "".join(f"{e}83={n}\x01" for n, e in numbered)
            self._sequence += len(entries)
            for (session, _), request_id in self.subscribers.items():
                session.send("X", request_id + body, keep=False)

    def _update(self, side: int, changed: dict[int, int]) -> list[str]:
        """Deletions come first, so that a client never holds more levels than it asked for."""
        levels, entries = self._levels[side], []
        if changed and self._topic.depth:
            changed = dict.fromkeys(levels, 0) | self._best(side)
        for price_ticks, lots in sorted(changed.items(), key=lambda level: level[1] > 0):
            if lots == (before := levels.get(price_ticks, 0)):
                continue
            if lots:
                levels[price_ticks] = lots
            else:
                del levels[price_ticks]
            action = _DELETE if not lots else _CHANGE if before else _NEW
            head = f"279={action}\x01269={_BOOK_TYPES[side]}\x0155={self._market.symbol}\x01"
            entries.append(head + _level(self._market, price_ticks, lots))
        return entries

    def _best(self, side: int) -> dict[int, int]:
        levels = self._book.bids if side == Side.BUY else self._book.asks
        return dict(levels.top(self._topic.depth or 1 << 62))


class MarketData:
    def __init__(self, view: View) -> None:
        self._view = view
        self._catalog = view.registry.catalog
        self._feeds: dict[int, dict[_Topic, _Feed]] = {}  # By market, while they have subscribers.
        self._window = DepthWindow(self._feeds)
        self._requests: dict[Session, dict[str, tuple[_Topic, list[int]]]] = {}

    def on_events(self, events: EventBatch, _: list[OrderState]) -> None:
        if not self._feeds:
            return
        self._window.add(events.deltas)
        changes = self._window.take()
        trades = public_trades(events.trades, self._feeds, self._trade_entry)
        for market_id in changes.keys() | trades.keys():
            for feed in self._feeds[market_id].values():
                feed.publish(trades.get(market_id, []), changes.get(market_id))

    def answer(self, session: Session, message: Message) -> None:
        request_id, own = message["262"], self._requests.setdefault(session, {})
        if message["263"] == _UNSUBSCRIBE and request_id in own:
            self._unsubscribe(session, request_id)
            return
        symbols = list(dict.fromkeys(message.group("146", "55")))
        topic = _Topic(message.integer("264"), frozenset(message.group("267", "269")))
        id_field = fields(("262", request_id))
        if objection := self._objection(session, message, topic, symbols):
            session.send("Y", id_field + fields(("281", objection[0]), ("58", objection[1])))
            return
        markets = [self._catalog.markets_by_symbol[symbol] for symbol in symbols]
        for market in markets:
            feed = self._feeds.get(market.id, {}).get(topic)
            feed = feed or _Feed(market, self._view.depths[market.id], topic)
            session.send("W", id_field + feed.snapshot(), keep=False)
            if message["263"] == _SUBSCRIBE:
                self._feeds.setdefault(market.id, {})[topic] = feed
                feed.subscribers[session, request_id] = id_field
                own[request_id] = topic, [market.id for market in markets]

    def forget(self, session: Session) -> None:
        for request_id in list(self._requests.get(session, ())):
            self._unsubscribe(session, request_id)
        self._requests.pop(session, None)

    def security_list(self, message: Message) -> str:
        markets = list(self._catalog.markets.values())
        if message["559"] == "0":
            markets = [market for market in markets if market.symbol == message.get("55")]
        response_id = f"{self._view.last_sequence}-{message.number}"
        head = ("320", message["320"]), ("322", response_id), ("560", 0 if markets else 2)
        counts = ("393", len(markets)), ("146", len(markets) or None)
        return fields(*head, *counts) + "".join(map(_security, markets))

    def _objection(
        self, session: Session, message: Message, topic: _Topic, symbols: list[str]
    ) -> tuple[str, str] | None:
        """An MDReqRejReason, if the standard has one, and a text."""
        own, is_lasting = self._requests[session], message["263"] == _SUBSCRIBE
        count = len(symbols) + is_lasting * sum(len(markets) for _, markets in own.values())
        if message["263"] == _UNSUBSCRIBE:
            return "", "No subscription has that MDReqID"
        if message["262"] in own:
            return "1", "A subscription has that MDReqID"
        if count > MAX_SUBSCRIPTIONS:
            return "2", f"The limit is {MAX_SUBSCRIPTIONS} symbols for a session"
        if not all(symbol in self._catalog.markets_by_symbol for symbol in symbols):
            return "0", "No market has that Symbol"
        if topic.depth not in DEPTHS:
            return "5", f"MarketDepth must be one of {', '.join(map(str, DEPTHS))}"
        if is_lasting and message.get("265", "1") != "1":
            return "6", "MDUpdateType must be 1"
        if message.get("266") == "N":
            return "7", "The book is given by price level only"
        if not topic.entry_types <= {*_BOOK_TYPES.values(), _TRADE}:
            return "8", "MDEntryType must be 0, 1 or 2"
        return None

    def _unsubscribe(self, session: Session, request_id: str) -> None:
        topic, market_ids = self._requests[session].pop(request_id)
        for market_id in market_ids:
            feeds = self._feeds[market_id]
            del feeds[topic].subscribers[session, request_id]
            if not feeds[topic].subscribers:
                del feeds[topic]
            if not feeds:
                del self._feeds[market_id]

    def _trade_entry(self, trade: TradeCursor) -> str:
        market = self._catalog.markets[trade.market]
        return (
            f"279={_NEW}\x01269={_TRADE}\x01278={trade.trade_id}\x0155={market.symbol}\x01"
            f"{_level(market, trade.price_ticks, trade.quantity_lots)}"
            f"5797={1 if trade.taker_side == Side.BUY else 2}\x01"
            f"60={timestamp(trade.time_us // 1000)}\x01"
        )


def _level(market: Market, price_ticks: int, lots: int) -> str:
    return f"270={market.format_price(price_ticks)}\x01271={market.format_quantity(lots)}\x01"


def _security(market: Market) -> str:
    return fields(
        ("55", market.symbol),
        ("167", "FUT" if market.is_perpetual else "FOR"),
        ("15", market.spec.quote.name),
        ("561", market.format_quantity(1)),
        ("6969", market.format_price(1)),
        ("6970", market.format_quote(market.min_notional_units)),
        ("58", _PHASES[market.phase]),
    )
