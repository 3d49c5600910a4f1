"""The hub on real sockets, with the test as the publisher so that it can fill buffers at will."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
import uvloop
from librt.strings import BytesWriter
from uvicorn.server import ServerState
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from api.access import Access, AccessSettings
from api.binance import streams
from api.binance.stream_table import StreamTable
from api.hub import connection, door
from api.hub.depth_window import DepthWindow
from api.listing import Listing
from engine.admission.registry import Registry
from schemas.markets import Catalog
from schemas.rows import write_book_delta
from schemas.specs import Asset, MarketSpec


@asynccontextmanager
async def serving(is_ready=lambda: True):
    """The URL of a stream, and its channel, whose key is 1."""
    catalog, state, errors = Catalog(), ServerState(), []
    catalog.add(MarketSpec("AB", Asset("A", 0, 1), Asset("B", 0, 2), 1, 1, id=1))
    table, loop = StreamTable(Listing(catalog, is_perpetual=False)), asyncio.get_running_loop()
    channel = table.for_each_market("trade", "depth")
    loop.set_exception_handler(lambda _, context: errors.append(context))

    access = Access(Registry(), b"", AccessSettings(trusted_proxies=("127.0.0.1",)))
    entrance = door.Door(access, is_ready)

    def accept():
        return connection.Connection(
            entrance,
            lambda client, _: streams.StreamSession(table, client, "ab@trade", is_combined=False),
            server_state=state,
        )

    async with await loop.create_server(accept, "127.0.0.1", 0) as server, asyncio.timeout(30):
        port = server.sockets[0].getsockname()[1]
        yield f"ws://127.0.0.1:{port}/ws/ab@trade", channel
        while state.connections:
            await asyncio.sleep(0.01)
    assert (channel.audiences, errors) == ({}, [])


async def read_to_close(client):
    messages = []
    try:
        while True:
            messages.append(json.loads(await client.recv()))
    except ConnectionClosed as closed:
        return messages, closed.rcvd


def test_a_slow_reader_gets_no_gap_and_then_the_reason_while_others_go_on():
    async def scenario():
        async with (
            serving() as (url, channel),
            connect(url, proxy=None) as slow,
            connect(url, proxy=None) as quick,
        ):
            for number in range(400):
                channel.publish(1, [[number, "x" * 100_000]])
                assert json.loads(await quick.recv())[0] == number
            messages, close = await read_to_close(slow)
            assert 40 < len(messages) < 400
            assert [message[0] for message in messages] == list(range(len(messages)))
            assert (close.code, close.reason[:18]) == (1008, "Reading too slowly")

    uvloop.run(scenario())


def test_a_slow_reader_of_state_gets_the_latest_and_stays_connected():
    async def scenario():
        async with serving() as (url, channel), connect(url, proxy=None) as slow:
            for is_final in [False, True]:
                for number in range(400):
                    channel.publish_latest(1, [number, "x" * 100_000])
                if is_final:  # As a closed candle does, this outdates what was held back.
                    channel.publish(1, [[400]])
                numbers = [json.loads(await slow.recv())[0]]
                while numbers[-1] < 399:
                    numbers.append(json.loads(await slow.recv())[0])
                assert numbers == [*range(len(numbers) - 1), 399 + is_final]
                assert len(numbers) < 200
            channel.publish_latest(1, "next")
            assert await slow.recv() == '"next"'

    uvloop.run(scenario())


def test_a_client_that_vanishes_does_not_disturb_the_publisher():
    async def scenario():
        async with serving() as (url, channel):
            (await connect(url, proxy=None)).transport.abort()
            assert channel.audiences
            while channel.audiences:
                channel.publish(1, ["x" * 1000])
                await asyncio.sleep(0)

    uvloop.run(scenario())


def test_only_a_client_that_ignores_pings_is_dropped(monkeypatch):
    monkeypatch.setattr(connection, "PING_INTERVAL_S", 0.05)
    monkeypatch.setattr(connection, "CLOSE_TIMEOUT_S", 0.05)

    async def scenario():
        async with serving() as (url, channel), connect(url, proxy=None) as alive:
            deaf = await connect(url, proxy=None)
            deaf.transport.pause_reading()
            [audience] = channel.audiences[1].values()
            while len(audience) == 2:
                await asyncio.sleep(0.01)
            deaf.transport.abort()
            channel.publish(1, ["still here"])
            assert await alive.recv() == '"still here"'

    uvloop.run(scenario())


def test_connections_and_subscriptions_are_limited(monkeypatch):
    monkeypatch.setattr(door, "MAX_CONNECTIONS", 1)
    monkeypatch.setattr(streams, "MAX_STREAMS", 1)

    async def scenario():
        async with serving() as (url, _), connect(url, proxy=None) as client:
            with pytest.raises(InvalidStatus, match="HTTP 503"):
                await connect(url, proxy=None)
            await client.send('{"method": "SUBSCRIBE", "params": ["ab@depth"], "id": 1}')
            assert "at most 1 streams" in await client.recv()

    uvloop.run(scenario())


def test_each_address_but_loopback_has_a_limit_and_gets_its_places_back(monkeypatch):
    monkeypatch.setattr(door, "MAX_CONNECTIONS_PER_ADDRESS", 1)

    async def scenario():
        def by_way_of_proxy(address):
            return connect(url, proxy=None, additional_headers={"X-Forwarded-For": address})

        async with serving() as (url, channel):
            for _ in range(2):
                async with (
                    by_way_of_proxy("2001:db8::1"),
                    by_way_of_proxy("192.0.2.1"),
                    connect(url, proxy=None),
                    connect(url, proxy=None),
                ):
                    for address in ["192.0.2.1", "2001:db8::2"]:
                        with pytest.raises(InvalidStatus, match="HTTP 429"):
                            await by_way_of_proxy(address)
                while channel.audiences:
                    await asyncio.sleep(0.01)

    uvloop.run(scenario())


def test_no_one_joins_while_old_events_are_replayed():
    async def scenario():
        async with serving(is_ready=lambda: False) as (url, _):
            with pytest.raises(InvalidStatus, match="HTTP 503"):
                await connect(url, proxy=None)

    uvloop.run(scenario())


def test_a_depth_change_misses_nothing_while_its_audience_is_away():
    watched = {1}
    window = DepthWindow(watched)

    def add(update_id, market, lots):
        out = BytesWriter()
        level = {"price_ticks": 5, "quantity_lots": lots, "market": market, "side": 0}
        write_book_delta(out, sequence=0, update_id=update_id, **level)
        window.add(out.getvalue())

    add(1, market=1, lots=10)
    watched.clear()
    add(2, market=1, lots=0)
    add(1, market=2, lots=3)
    [(market, change)] = window.take().items()
    assert (market, change.first_id, change.last_id, change.lots_by_price[0]) == (1, 1, 2, {5: 0})


def test_an_address_has_a_limit_on_handshakes(monkeypatch):
    monkeypatch.setattr(door, "HANDSHAKES_PER_MINUTE", 2)

    async def visit(url, address, times):
        for _ in range(times):
            async with connect(url, proxy=None, additional_headers={"X-Forwarded-For": address}):
                pass

    async def scenario():
        async with serving() as (url, _):
            with pytest.raises(InvalidStatus, match="HTTP 429"):
                await visit(url, "192.0.2.1", 5)  # Enough, even if a minute ends on the way.
            await visit(url, "192.0.2.2", 2)
            await visit(url, "127.0.0.1", 5)

    uvloop.run(scenario())
