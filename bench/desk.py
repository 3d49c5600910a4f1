"""A dealer desk's two routes, with a second exchange as its venue. Orders go one at a time."""

import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from socketserver import BaseRequestHandler, ThreadingTCPServer
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.parse import urlsplit

from msgspec import convert

from bench.gateway import frames_of, report_latency
from bench.served import serving
from bench.settings import samples
from bench.signed_orders import Call
from bench.sockets import TIMEOUT_S, WebSocket, connect, succeeded, websockets_to
from connectors.hyperliquid.settings import VenueSettings
from tapeline.admin import AdminClient, NewAccount
from tapeline.demo.venue import local_venue
from tapeline.folder import DataFolder
from tests.running import eventually

SIZE = 300  # Routed orders. Ten times as many are filled by the house.
_PAUSE_S = 0.002
_CONFIG = """
markets = [{{ base = "BTC", quote = "USDT", tick = "0.01", lot = "0.00001", coin = "BTC" }}]

[desk]
url = "http://127.0.0.1:{port}"
weight_per_minute = {venue.weight_per_minute}
trading = {{ address = "{venue.trading.address}", key_file = "{venue.trading.key_file}" }}
hedge = {{ address = "{venue.hedge.address}", key_file = "{venue.hedge.key_file}" }}
"""


class _Tap(ThreadingTCPServer):
    """Passes bytes to the venue and back, and notes when each order's request reaches it."""

    daemon_threads = True

    def __init__(self, venue: VenueSettings) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.venue_port = urlsplit(venue.url).port or 0
        self.arrivals_s: SimpleQueue[float] = SimpleQueue()


class _Relay(BaseRequestHandler):
    server: _Tap

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connect(self.server.venue_port) as venue, suppress(ConnectionError):
            while True:
                for source in select.select([self.request, venue], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is self.request and b'"type":"order"' in data:
                        self.server.arrivals_s.put(time.perf_counter())
                    (self.request if source is venue else venue).sendall(data)


def run() -> None:
    size = samples(SIZE, 10)
    with _desk() as (admin, client, tap):
        fills_s = _fill_latencies_s(client, _customer(admin), 10 * size)
        report_latency("Desk fill", "internal", fills_s, 2)
        admin.call("PATCH", "/desk/settings", {"mode": "HL_MODE"})
        report_latency("Desk routing", "to venue", _route_latencies_s(admin, client, tap, size), 10)


@contextmanager
def _desk() -> Iterator[tuple[AdminClient, WebSocket, _Tap]]:
    with (
        TemporaryDirectory() as scratch,
        local_venue(DataFolder(Path(scratch) / "venue"), seed=1) as venue,
        _Tap(venue) as tap,
    ):
        Thread(target=tap.serve_forever, daemon=True).start()
        folder, config = DataFolder(Path(scratch) / "desk"), Path(scratch) / "desk.toml"
        config.write_text(_CONFIG.format(port=tap.server_address[1], venue=venue))
        with (
            serving(folder, "--sandbox", "--config", str(config)) as gateway,
            websockets_to(gateway.port, "/ws-fapi/v1") as [client],
        ):
            admin = AdminClient.as_owner(folder, f"http://127.0.0.1:{gateway.port}")
            admin.call("POST", "/desk/reserve", {"amount": "500000"})
            admin.call("PATCH", "/desk/settings", {"quote_lasts_ms": "10000"})
            eventually(lambda: _is_dealing(admin))
            yield admin, client, tap
        tap.shutdown()


def _is_dealing(admin: AdminClient) -> bool:
    desk = admin.call("GET", "/desk")
    has_margin = all(account["takes_new_risk"] for account in desk["venue_accounts"])
    is_priced = (
        not desk["markets"][0]["quote_stale"] and admin.call("GET", "/perpetuals")[0]["mark"]
    )
    return bool(desk["mode"] == "NORMAL_MODE" and has_margin and is_priced)


def _customer(admin: AdminClient) -> NewAccount:
    terms = {"fund_futures": {"USDT": "1000000"}, "tier": "market-maker"}
    return convert(admin.call("POST", "/accounts", terms), NewAccount)


def _trade(client: WebSocket, customer: NewAccount, number: int) -> tuple[float, bytes]:
    """Buys and sells take turns. Gives the time of sending, and the answer."""
    terms = {"side": ("BUY", "SELL")[number % 2], "type": "MARKET", "quantity": "0.001"}
    [frame] = frames_of([Call(customer, False, {**terms, "newOrderRespType": "RESULT"})])
    time.sleep(_PAUSE_S)
    sent_s = time.perf_counter()
    client.socket.sendall(frame)
    while not (answers := succeeded(client.receive())):
        pass  # That was a ping.
    return sent_s, answers[0]


def _fill_latencies_s(client: WebSocket, customer: NewAccount, count: int) -> list[float]:
    latencies_s = []
    for number in range(count):
        sent_s, answer = _trade(client, customer, number)
        latencies_s.append(time.perf_counter() - sent_s)
        assert b'"status":"FILLED"' in answer, answer
    return latencies_s


def _route_latencies_s(admin: AdminClient, client: WebSocket, tap: _Tap, count: int) -> list[float]:
    customer, latencies_s = _customer(admin), []
    for number in range(count):
        sent_s, _ = _trade(client, customer, number)
        latencies_s.append(tap.arrivals_s.get(timeout=TIMEOUT_S) - sent_s)
        eventually(lambda: not admin.call("GET", f"/accounts/{customer.account}")["open_orders"])
        assert tap.arrivals_s.empty(), "an order was sent twice, so the times no longer pair up"
    return latencies_s
