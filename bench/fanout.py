"""Many clients of one gateway: messages for each second of its CPU, and memory for connections."""

import asyncio
import logging
import socket
from collections.abc import Callable
from functools import partial

import uvloop
from websockets.asyncio.server import ServerConnection, broadcast, serve

from api.hub.door import max_connections, raise_file_limit
from bench.measure import compare, report, report_rates
from bench.served import Server, baseline, tapeline
from bench.settings import scaled
from bench.signed_orders import Traders
from bench.sockets import WebSocket, framed, read, websockets_to

_STREAM = "/ws/btcusdt@trade"
_CLIENTS, _BURST_TRADES = scaled(1000, 100), 10
_BURSTS = max(4, 40_000 // max(_CLIENTS, 1000))
_CONNECTIONS = 20_000
_TRADE = (
    '{"e":"trade","E":1800000000000,"s":"BTCUSDT","t":1000,"p":"100.00000000","q":"0.10000000",'
    '"T":1800000000000,"m":false,"M":true}'
)


def run() -> None:
    raise_file_limit()
    with tapeline() as (gateway, new_traders), websockets_to(gateway.port, "/ws-api/v3") as [api]:
        traders = new_traders()
        for what, count, measure in [
            ("Fan-out", _CLIENTS, _compare_fan_out),
            ("Connections", scaled(_CONNECTIONS), _hold_connections),
        ]:
            if count > max(_CONNECTIONS, max_connections()):
                reason = f"a gateway here takes {max_connections():,}"
                report(what, f"{count:,} clients", "cannot run", target=reason)
            else:
                count = min(count, max_connections() - 1)  # `ulimit -Hn` may allow fewer.
                measure(gateway, count, partial(_sweep, api, traders))


def _hold_connections(gateway: Server, count: int, trade: Callable[[int], None]) -> None:
    with websockets_to(gateway.port, _STREAM, count) as clients:
        trade(1)
        _read_trades(clients, 1)
        megabytes = gateway.resident_bytes() / 1e6
    is_met = count >= _CONNECTIONS and megabytes < 1000
    case = f"{count:,}, each sent a trade"
    report("Connections", case, f"{megabytes:,.0f} MB", "", "", "20,000 in 1 GB", is_met)


def _compare_fan_out(gateway: Server, count: int, trade: Callable[[int], None]) -> None:
    """The gateway's time includes taking the orders that make the trades."""
    with baseline(_serve_broadcasts) as peer, websockets_to(peer.port, "/") as [trigger]:
        rates = compare(
            count * _BURSTS * _BURST_TRADES,
            lambda: _cpu_s(gateway, count, lambda: trade(_BURST_TRADES)),
            lambda: _cpu_s(peer, count, lambda: trigger.socket.sendall(framed(b""))),
        )
    report_rates("Fan-out", f"{_BURST_TRADES} to {count:,} clients, CPU", rates, 2, "broadcast")


def _cpu_s(server: Server, count: int, send_burst: Callable[[], None]) -> float:
    """One side's clients are open at a time, to spare files."""
    with websockets_to(server.port, _STREAM, count) as clients:
        start_s = server.cpu_s()
        for _ in range(_BURSTS):
            send_burst()
            _read_trades(clients, _BURST_TRADES)
        return server.cpu_s() - start_s


def _sweep(api: WebSocket, traders: Traders, trades: int) -> None:
    api.socket.sendall(b"".join(framed(call.for_socket(0)) for call in traders.sweep(trades)))
    api.answers(trades + 1)


def _read_trades(clients: list[WebSocket], trades: int) -> None:
    for client in clients:
        data = b""
        while data.count(b'"M":true}') < trades:
            data += read(client.socket)


def _serve_broadcasts(listener: socket.socket) -> None:
    """The baseline. It has the gateway's event loop, and is spared encoding and compression."""
    audience: set[ServerConnection] = set()

    async def handle(client: ServerConnection) -> None:
        if client.request is not None and client.request.path == _STREAM:
            audience.add(client)
            await client.wait_closed()
            audience.remove(client)
        else:
            async for _ in client:
                for _ in range(_BURST_TRADES):
                    broadcast(audience, _TRADE)

    async def main() -> None:
        async with serve(handle, sock=listener, compression=None, ping_interval=None):
            await asyncio.Event().wait()

    logging.disable()  # The clients leave without a closing handshake.
    uvloop.run(main())
