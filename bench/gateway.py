"""Order entry through a real gateway: latency, and orders for each second of its CPU."""

import os
import select
import time
from collections.abc import Callable, Iterable
from itertools import islice
from statistics import median
from tempfile import TemporaryFile

import msgspec

from bench import fastapi_peer
from bench.measure import compare, percentile, report, report_rates
from bench.served import Server, baseline, tapeline
from bench.settings import ROUNDS, samples, scaled
from bench.signed_orders import Call, Traders
from bench.sockets import TIMEOUT_S, converse, framed, succeeded, websockets_to

_API = "/ws-api/v3"
_PACED_CALLS, _PACE_S = samples(8000, 500), 0.001
SOCKET_CALLS, WINDOW = scaled(20_000, 2000), 200
SOCKET_CASE = f"usual, {SOCKET_CALLS:,}, {WINDOW} in flight"
_HTTP_CLIENTS, _HTTP_CALLS_EACH = scaled(50, 5), 100
_TRADES = _SYNCS = samples(1000, 100)


def run() -> None:
    with tapeline() as (gateway, new_traders):
        rate = SOCKET_CALLS / median(socket_cpu_s(gateway, new_traders()) for _ in range(ROUNDS))
        report("WS orders", SOCKET_CASE, f"{rate:,.0f}/s", "", "", "20,000/CPU s", rate >= 20_000)
        _compare_http(gateway, new_traders)
        report_latency("Order answer", "1,000/s", answer_latencies_s(gateway, new_traders()), 1)
        report_latency("Trade to WS", "from order", _trade_latencies_s(gateway, new_traders()), 5)


def report_latency(what: str, case: str, samples_s: list[float], target_ms: int) -> None:
    p50_ms, p99_ms = (percentile(samples_s, share) * 1000 for share in (0.5, 0.99))
    sync = f"{percentile(_sync_latencies_s(), 0.99) * 1000:.2f} ms sync"
    report(what, f"{case}, median", f"{p50_ms:.2f} ms")
    target = f"under {target_ms} ms"
    report(what, f"{case}, p99", f"{p99_ms:.2f} ms", sync, "", target, p99_ms < target_ms)


def _sync_latencies_s() -> list[float]:
    """The disk alone, for comparison: no answer can come before its command is synced."""
    latencies_s = []
    with TemporaryFile() as file:
        for _ in range(_SYNCS):
            start_s = time.perf_counter()
            os.pwrite(file.fileno(), bytes(256), 0)
            os.fdatasync(file.fileno())
            latencies_s.append(time.perf_counter() - start_s)
    return latencies_s


def frames_of(calls: Iterable[Call]) -> list[bytes]:
    return [framed(call.for_socket(number)) for number, call in enumerate(calls)]


def socket_cpu_s(gateway: Server, traders: Traders) -> float:
    frames = frames_of(islice(traders.usual(), SOCKET_CALLS))
    start_s = gateway.cpu_s()
    send_all(gateway, frames, WINDOW)
    return gateway.cpu_s() - start_s


def send_all(gateway: Server, frames: list[bytes], window: int) -> None:
    with websockets_to(gateway.port, _API) as [client]:
        sent = answered = 0
        while answered < len(frames):
            client.socket.sendall(b"".join(frames[sent : answered + window]))
            sent = answered + window
            answered += client.answers(1)


def _compare_http(gateway: Server, new_traders: Callable[[], Traders]) -> None:
    def cpu_s(server: Server, clients: list[Traders]) -> float:
        calls = [islice(traders.usual(), _HTTP_CALLS_EACH) for traders in clients]
        scripts = [[call.for_http() for call in script] for script in calls]
        start_s = server.cpu_s()
        converse(server.port, scripts)
        return server.cpu_s() - start_s

    ours = [new_traders() for _ in range(_HTTP_CLIENTS)]
    theirs = [Traders(fastapi_peer.ACCOUNT, fastapi_peer.ACCOUNT)] * _HTTP_CLIENTS
    with baseline(fastapi_peer.serve) as peer:
        cpu_s(peer, theirs[:1])  # Its start-up is not counted.
        count = _HTTP_CLIENTS * _HTTP_CALLS_EACH
        rates = compare(count, lambda: cpu_s(gateway, ours), lambda: cpu_s(peer, theirs))
    report_rates("REST orders", f"usual, {_HTTP_CLIENTS} clients, CPU", rates, 2, of="FastAPI")


def answer_latencies_s(gateway: Server, traders: Traders) -> list[float]:
    """Calls go out on schedule whatever is unanswered, so a stall counts against each it delays."""
    frames = frames_of(islice(traders.usual(), _PACED_CALLS))
    sent_s: list[float] = []
    latencies_s: list[float] = []
    with websockets_to(gateway.port, _API) as [client]:
        start_s = time.perf_counter()
        while len(latencies_s) < len(frames):
            is_sending = len(sent_s) < len(frames)
            due_s = start_s + len(sent_s) * _PACE_S - time.perf_counter()
            if select.select([client.socket], [], [], max(due_s, 0) if is_sending else TIMEOUT_S)[
                0
            ]:
                answers, now_s = succeeded(client.receive()), time.perf_counter()
                latencies_s += [now_s - sent_s[msgspec.json.decode(a)["id"]] for a in answers]
            else:
                assert is_sending, "the gateway has stopped answering"
                sent_s.append(time.perf_counter())
                client.socket.sendall(frames[len(sent_s) - 1])
    return latencies_s


def _trade_latencies_s(gateway: Server, traders: Traders) -> list[float]:
    """From the sending of the order that makes a trade, to another client's reading of it."""
    latencies_s = []
    with (
        websockets_to(gateway.port, _API) as [client],
        websockets_to(gateway.port, "/ws/btcusdt@trade") as [watcher],
    ):
        for _ in range(_TRADES):
            resting, taking = frames_of(traders.sweep(1))
            client.socket.sendall(resting)
            client.answers(1)
            start_s = time.perf_counter()
            client.socket.sendall(taking)
            while not watcher.receive():
                pass  # That was a ping.
            latencies_s.append(time.perf_counter() - start_s)
            client.answers(1)
    return latencies_s
