"""Whatever a query or a message holds, it is answered, and the gateway is unharmed."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from api.hyperliquid.info.calls import CALLS
from tests.fuzz.cases import drawn

KINDS = ["allMids", "l2Book", "bbo", "trades", "candle", "activeAssetCtx", "orderUpdates"]
KINDS += ["userEvents", "userFills", "userFundings", "clearinghouseState", "spotState"]
JUNK = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.none())
NUMBERS = st.sampled_from([0, 1, 1 << 41, 1 << 53, (1 << 63) - 1])
SHARING = settings(max_examples=120, suppress_health_check=list(HealthCheck))


@st.composite
def queries(draw, types, market):
    """A good one with extreme numbers, of which one field may be spoilt."""
    fields = {
        "type": draw(st.sampled_from(types)),
        "coin": market.coin,
        "user": draw(st.sampled_from([market.user, "0x" + "0" * 40])),
        "interval": draw(st.sampled_from(["1m", "1w", "1M"])),
        "nSigFigs": draw(st.sampled_from([None, 2, 5])),
        **{name: draw(NUMBERS) for name in ("startTime", "endTime", "oid")},
    }
    fields |= draw(st.dictionaries(st.sampled_from([*fields, "dex"]), JUNK, max_size=1))
    return fields | {"req": fields}


def damaged(messages):
    whole = messages.map(lambda message: json.dumps(message).encode())
    splices = st.tuples(whole, st.integers(0, 300), st.binary(min_size=1, max_size=3))
    spliced = splices.map(lambda parts: parts[0][: parts[1]] + parts[2] + parts[0][parts[1] :])
    return st.one_of(whole, spliced)


@pytest.fixture
def traded(market):
    market.open("BUY", 1)
    market.rest("SELL", 1, 101)
    return market


def test_any_query_is_answered_or_refused(traded):
    def status_of(body):
        with closing(HTTPConnection("127.0.0.1", traded.exchange.port, timeout=30)) as connection:
            connection.request("POST", "/info", body)
            return connection.getresponse().status

    statuses = set()

    @SHARING
    @given(damaged(queries(list(CALLS), traded)))
    def ask(body):
        statuses.add(status := status_of(body))
        assert status in (200, 422)

    ask()
    assert statuses == {200, 422}
    assert status_of(b'{"a":' + b"[" * 60_000) == 422
    assert status_of(b" " * 70_000) == 413


@pytest.mark.fuzz
def test_any_message_leaves_the_socket_working(traded, socket):
    live, channels = socket(), set()
    live.send("ping")
    live.next("pong")
    methods = st.sampled_from(["subscribe", "unsubscribe"])
    changes = st.fixed_dictionaries({"method": methods, "subscription": queries(KINDS, traded)})

    @drawn(120, damaged(changes))
    def send(message):
        live.wire.send(message)
        live.send("ping")
        while (channel := live.read()["channel"]) != "pong":
            channels.add(channel)

    send()
    assert {"error", "subscriptionResponse"} <= channels
