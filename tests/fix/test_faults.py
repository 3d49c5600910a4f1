"""A real acceptor and store before an exchange that answers, or fails, as each test says."""

import asyncio
import socket
import sqlite3
from collections import Counter
from contextlib import ExitStack, closing, suppress
from threading import Thread
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from api.access import AccessSettings
from api.fix import acceptor, disconnecting, sessions
from api.fix.dialect import TradingDialect
from api.fix.settings import FixSettings
from api.fix.store import State, Store
from api.hub.door import Door
from api.rate_limits import RateLimitedError
from engine.admission.account_orders import AccountOrders
from schemas.codes import OrderType, Reason, SelfTrade, Side, Status
from schemas.markets import Catalog
from schemas.notes import CancelAll
from tapeline.listing import DEFAULT_MARKETS
from tests.fix.clients import RawClient, stamp
from tests.fix.orders import BUY, Trader
from tests.running import eventually

SYMBOL = DEFAULT_MARKETS[0].symbol
ACCOUNT = SimpleNamespace(api_key="key", secret="secret")


class Gateway:
    """What is submitted is answered with `reason`, or never if that is None."""

    def __init__(self, store_file):
        self.store_file, self.submitted, self.reason = store_file, [], 0
        (catalog := Catalog()).add(DEFAULT_MARKETS[0])
        view = Mock(number=0, orders={1: AccountOrders()}, snapshot=bytes)
        traffic = SimpleNamespace(requests=0, refusals=Counter())
        self.service = service = Mock(catalog=catalog, traffic=traffic, view=view)
        service.exchange = Mock(["listen"], is_ready=True, may_lag=False, submit=self._submit)
        service.access.settings = AccessSettings()
        service.access.credentials().account.id = 1
        service.access.caller().address = "127.0.0.1"
        self.door = Door(service.access, lambda: True)
        self.clients = ExitStack()

    def start(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.failure, self.loop = listener.getsockname()[1], None, None
        self.thread = Thread(target=asyncio.run, args=[self._serve(listener)])
        self.thread.start()
        eventually(lambda: self.loop)

    def stop(self):
        with suppress(RuntimeError):  # It has failed.
            self.loop.call_soon_threadsafe(self.task.cancel)
        self.thread.join()
        self.clients.close()

    def connect(self, comp_id="CLIENT", number=1):
        return self.clients.enter_context(closing(RawClient(self.port, ACCOUNT, comp_id, number)))

    def trader(self, comp_id="CLIENT", number=1, logon=None):
        client = self.connect(comp_id, number)
        assert client.log_on(logon)[35] == "A"
        return Trader(client, SYMBOL)

    def cancel_count(self):
        return sum(isinstance(request.note, CancelAll) for request in self.submitted)

    async def _serve(self, listener):
        port = acceptor.FixPort(listener, self.store_file, FixSettings())
        dialect = TradingDialect(self.service)
        self.acceptor = acceptor.Acceptor(port, self.service, self.door, dialect, Mock())
        self.task, self.loop = asyncio.current_task(), asyncio.get_running_loop()
        with listener, suppress(asyncio.CancelledError):
            try:
                await self.acceptor.run()
            except ExceptionGroup as group:
                [self.failure] = group.exceptions

    def _submit(self, request, on_answer):
        reason = self.reason
        self.submitted.append(request)
        if reason is not None:
            request.reason = reason
            on_answer(request)


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    monkeypatch.setattr(acceptor, "MAX_CONNECTIONS", 3)
    monkeypatch.setattr(disconnecting, "RETRY_S", 0.01)
    monkeypatch.setattr(sessions, "_TIDY_S", 0.01)
    (gateway := Gateway(tmp_path / "sessions.sqlite")).start()
    yield gateway
    gateway.stop()


@pytest.mark.parametrize(("kind", "expected"), [("D", "A"), ("F", "6"), ("q", None)])
def test_an_unknown_outcome_is_pending_and_not_rejected(gateway, kind, expected):
    gateway.reason, trader = Reason.OUTCOME_UNKNOWN, gateway.trader()
    terms = {"D": {40: 1, 38: 1}, "F": {41: "a"}, "q": {530: 7, 54: None}}[kind]
    trader.send(kind, {11: "b", 55: SYMBOL, 54: BUY, 60: stamp()} | terms)
    told = trader.expect("8" if expected else "B", {150: expected, 39: expected})
    assert told[58].startswith("outcome_unknown")


@pytest.mark.parametrize("price", [10, 11], ids=["in place", "cancel and new"])
def test_a_replacement_in_doubt_is_pending_and_places_nothing(gateway, price):
    market, view = gateway.service.catalog.markets_by_symbol[SYMBOL], gateway.service.view
    order = SimpleNamespace(
        **dict.fromkeys(["filled_lots", "flags", "other_leg_id", "time_us"], 0),
        order_id=7,
        client_id="a",
        account=1,
        market=market.id,
        side=Side.BUY,
        order_type=OrderType.LIMIT,
        self_trade=SelfTrade.EXPIRE_MAKER,
        conditions=None,
        status=Status.NEW,
        price_ticks=market.parse_price("10"),
        quantity_lots=market.parse_quantity("2"),
    )
    view.orders = {1: Mock(by_id={7: order}, open_id={"a": 7}.get, receipt=lambda *_: None)}
    gateway.reason, trader = Reason.OUTCOME_UNKNOWN, gateway.trader()
    trader.replace("a", "b", BUY, 1, price)
    trader.report({150: "E", 39: "E", 11: "b", 41: "a", 38: 2})
    assert trader.client.drain() == []
    assert [request.order_id for request in gateway.submitted] == [7]


def test_an_order_that_was_turned_away_is_not_placed_when_a_restart_asks_for_it(gateway):
    gateway.reason, trader = None, gateway.trader()
    gateway.service.access.charge_orders.side_effect = [None, RateLimitedError(1, 10), None, None]
    for name in ("unanswered", "refused"):
        trader.order(name, BUY, 1, 10)
    trader.expect("j", {379: "refused"})
    gateway.stop()
    gateway.start()
    back = gateway.trader(number=4)
    back.expect("2", {7: 2})
    for number, name in enumerate(("unanswered", "refused"), 2):
        order = {11: name, 55: SYMBOL, 54: BUY, 60: stamp(), 40: 2, 38: 1, 44: 10}
        back.client.send("D", order, {34: number, 43: "Y", 122: stamp(-1)})
    back.client.number = 4
    assert back.client.drain() == []
    assert [request.client_id for request in gateway.submitted] == ["unanswered"] * 2


def test_cancel_on_disconnect_is_tried_until_it_is_done(gateway):
    gateway.reason = Reason.NOT_READY
    gateway.trader("OTHER", logon={8013: "Y"})
    gateway.trader(logon={8013: "Y"}).client.close()
    eventually(lambda: gateway.cancel_count() > 1)
    gateway.reason = 0

    def follows_the_cancel():
        done = [type(each.note) is CancelAll and not each.reason for each in gateway.submitted]
        return True in done and gateway.submitted[done.index(True) + 1 :]

    assert eventually(follows_the_cancel)[0].note.countdown_us == 10**7  # For the other session.


def test_a_cancel_on_disconnect_that_was_not_answered_is_sent_after_a_restart(gateway):
    gateway.reason = None
    gateway.trader(logon={8013: "Y"}).client.close()
    eventually(gateway.cancel_count)
    gateway.stop()
    gateway.start()
    eventually(lambda: gateway.cancel_count() == 2, 20)


def test_nothing_is_sent_or_saved_after_the_store_has_failed_once(gateway, monkeypatch):
    trader, other = gateway.trader(), gateway.trader("OTHER")
    error = sqlite3.OperationalError("disk I/O error")
    monkeypatch.setattr(Store, "add_sent", Mock(side_effect=[None, error, None]))
    kept = gateway.acceptor._sessions
    # A report that is waiting when the periodic commit comes.
    monkeypatch.setattr(kept, "see_off", lambda session: session.send("8", "17=1\x01"))
    gateway.thread.join(20)
    assert gateway.failure is error
    with closing(Store(gateway.store_file)) as store:
        assert [state.next_out for state in store.states()] == [2, 2]
    for client in (trader.client, other.client):
        client.socket.setblocking(False)
        with suppress(BlockingIOError):
            assert not client.socket.recv(1)


def test_a_session_is_forgotten_only_after_its_days(gateway):
    gateway.stop()
    with closing(Store(gateway.store_file)) as store, store.commit(0):
        for days in (6, 8):
            left_ms = sessions.now_ms() - days * 86_400_000
            store.save_state(f"1/{days}", State(1, str(days), next_out=50, left_ms=left_ms))
    gateway.start()
    assert [gateway.connect(days).log_on()[34] for days in "68"] == ["50", "1"]


def test_connections_are_counted_and_capped(gateway):
    first, *_ = [gateway.trader(name) for name in "ABC"]
    assert gateway.connect("D").receive() is None
    assert gateway.door.open_count == 3
    first.client.close()
    eventually(lambda: gateway.door.open_count == 2)
    gateway.trader("D")


def test_a_long_name_is_not_repeated_in_what_is_kept(gateway):
    (trader := gateway.trader()).order("x" * 16_000, BUY, 1, 10)
    trader.expect("3", {371: "11", 58: "ClOrdID is over 64 characters"})
