"""The link's guards and decoders, against a server of the test's own."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
from hypothesis import strategies as st
from msgspec import Raw, msgpack
from websockets import ConnectionClosed
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from engine.admission.request import Request, cancel_all, operate, pair, place
from flows.link import pipe as pipes
from flows.link.messages import CLIENT, SERVER, Bulletin, Hello, LinkError, Status, Submit
from flows.link.pipe import SUBPROTOCOLS, Pipe, dial
from flows.link.server import LinkServer
from flows.link.wire import read_request, write_request
from flows.live import LiveExchange
from schemas.notes import Conditions, IssueKey, UseNonce
from streams.sockets import host_and_port, listen
from tapeline.folder import DataFolder
from tests.futures_streams.clients import run
from tests.fuzz.cases import drawn
from tests.link.parts import running

KEY = b"master"
TERMS = {
    *("action", "account", "market", "side", "order_type", "self_trade", "price_ticks", "flags"),
    *("quantity_lots", "order_id", "client_id", "conditions", "note", "nonce", "deadline_us"),
}
ANSWER = {"reason", "order", "other_order", "other_leg", "cancels", "note_sequence", "fills"}
STAYING = {
    *("waiter", "log_end_at_arrival", "hold_units", "funds", "position", "sent_lots", "cause"),
    *("is_in_flight", "principal"),
}
REQUESTS = [
    pair(place(1, 2, 1, 3, 5, 6, "a", 2, Conditions(stop_ticks=7), 4), place(1, 2, 1, 0, 8, 6)),
    cancel_all(1, 2),
    operate(IssueKey("key", 1, ("read",))),
]
REQUESTS[1].nonce, REQUESTS[1].deadline_us = UseNonce("0x1", 3), 4
WRITTEN = [bytes(write_request(request)) for request in REQUESTS]


@asynccontextmanager
async def serving(root):
    folder, listener = DataFolder(root), listen("127.0.0.1:0")
    server = LinkServer(LiveExchange(folder.commands, folder.events, root / "view"), KEY)
    async with running(server.run(listener)):
        yield f"127.0.0.1:{listener.getsockname()[1]}", server


def test_each_field_of_a_request_crosses_or_is_known_to_stay():
    names = [name for name in dir(Request(0, 0, 0)) if name[0] != "_"]
    fields = {name for name in names if not callable(getattr(Request, name, None))}
    assert fields == TERMS | ANSWER | STAYING
    for request in [*REQUESTS, REQUESTS[0].other_leg]:
        twin = read_request(write_request(request))
        assert [getattr(twin, name) for name in TERMS] == [getattr(request, name) for name in TERMS]


@drawn(500, st.sampled_from(WRITTEN), st.integers(0, 99), st.integers(0, 9), st.binary(max_size=9))
def test_damaged_messages_are_read_or_refused(written, at, cut, put):
    def damaged(data):
        return data[: at % len(data)] + put + data[at % len(data) + cut :]

    if (request := read_request(Raw(damaged(written)))) is not None:
        assert write_request(read_request(write_request(request))) == write_request(request)
    for side, message in [(SERVER, Submit(1, 2, [Raw(written)])), (CLIENT, Status(problem="é"))]:
        with suppress(LinkError):
            read = side.decode(damaged(msgpack.encode(message)))
            assert side.decode(msgpack.encode(read)) == read


def test_deep_nesting_and_huge_numbers_are_refused():
    terms = msgpack.decode(WRITTEN[0])
    assert read_request(Raw(msgpack.encode([terms[0], (1 << 64) - 1, *terms[2:]]))) is None
    leg = msgpack.encode([*terms[:-1], None])[:-1]
    assert read_request(Raw(leg * 10_000 + b"\xc0")) is None
    with pytest.raises(LinkError):
        SERVER.decode(msgpack.encode(Submit(1, 2, [Raw(b"\x91" * 500_000 + b"\xc0")])))


@pytest.mark.parametrize(
    "address", ["host", ":1", "host:99999", "host:1/path", "a@host:1", "a.sock"]
)
def test_a_bad_address_is_refused(address):
    with pytest.raises(ValueError, match=r"neither host:port|out of range"):
        host_and_port(address)


def test_a_client_needs_the_key_and_cannot_replay_one_that_had_it(tmp_path):
    async def scenario():
        async with serving(tmp_path) as (address, _):
            async with dial(address, b"another", "stranger") as stranger:
                with pytest.raises(ConnectionClosed, match="same master key"):
                    await stranger.receive()
            url, heard = f"ws://{address}", []
            async with connect(url, subprotocols=SUBPROTOCOLS, proxy=None) as connection:
                send = connection.send
                connection.send = lambda data: heard.append(data) or send(data)
                pipe = await Pipe.open(connection, CLIENT, KEY)
                await pipe.send(Hello("friend"))
                assert isinstance(await pipe.receive(), Status)
            assert KEY not in b"".join(heard)
            async with connect(url, subprotocols=SUBPROTOCOLS, proxy=None) as connection:
                for data in heard:
                    await connection.send(data)
                await connection.recv()  # Its nonce.
                with pytest.raises(ConnectionClosed, match="same master key"):
                    await connection.recv()

    run(scenario)


def test_a_server_that_only_echoes_is_not_believed():
    async def echo(connection):
        with suppress(ConnectionClosed):
            async for message in connection:
                await connection.send(message)

    async def scenario():
        async with serve(echo, "127.0.0.1", 0, subprotocols=SUBPROTOCOLS) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with dial(address, KEY, "client") as pipe:
                with pytest.raises(LinkError, match="same master key"):
                    await pipe.receive()

    run(scenario)


def test_a_peer_that_stops_reading_is_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(pipes, "MAX_BACKLOG_BYTES", 1 << 16)

    async def count_until_closed(pipe):
        count = 0
        with suppress(ConnectionClosed):
            while count < 64:
                count += isinstance(await pipe.receive(), Bulletin)
        return count

    async def scenario():
        async with serving(tmp_path) as (address, server), dial(address, KEY, "stalled") as pipe:
            await pipe.receive()
            for _ in range(64):
                server.publish(bytes(1 << 20))
                await asyncio.sleep(0)
            assert await count_until_closed(pipe) < 64

    run(scenario)
