"""A running exchange's calls and streams, when all is well and when a process is not."""

import json
import os
import shutil
import signal
from decimal import Decimal

import pytest

from tests.api.clients import socket_to
from tests.pausing import paused
from tests.running import eventually, is_alive

pytestmark = pytest.mark.usefixtures("trade")


def get(exchange, call):
    status, answer = exchange.get(f"/api/v3/{call}")
    assert status == 200, answer
    return answer


def figures(exchange):
    """The count and the quote volume of all trades, by each call that knows them."""
    trades = get(exchange, "trades?symbol=BTCUSDT&limit=1000")
    ticker = get(exchange, "ticker/24hr?symbol=BTCUSDT")
    runs = get(exchange, "aggTrades?symbol=BTCUSDT")
    klines = get(exchange, "klines?symbol=BTCUSDT&interval=1s&limit=1000")
    return {
        (len(trades), sum(Decimal(trade["quoteQty"]) for trade in trades)),
        (ticker["count"], Decimal(ticker["quoteVolume"])),
        (runs[-1]["l"], sum(Decimal(run["p"]) * Decimal(run["q"]) for run in runs)),
        (sum(kline[8] for kline in klines), sum(Decimal(kline[7]) for kline in klines)),
    }


def test_every_answer_includes_the_trade_just_made(exchange, trade):
    [(count, volume)] = figures(exchange)
    for price in range(101, 106):
        trade(price)
        count, volume = count + 1, volume + price
        assert get(exchange, "ticker/24hr?symbol=BTCUSDT")["count"] == count
        assert figures(exchange) == {(count, volume)}
    ticker = get(exchange, "ticker/24hr?symbol=BTCUSDT")
    mean = f"{volume / count:.8f}"
    assert ticker["weightedAvgPrice"] == get(exchange, "avgPrice?symbol=BTCUSDT")["price"] == mean
    assert (Decimal(ticker["priceChange"]), ticker["priceChangePercent"]) == (5, "5.000")


def test_a_market_that_has_not_traded_has_zeros_and_no_candles(exchange):
    assert get(exchange, "klines?symbol=ETHUSDT&interval=1m") == []
    [ticker] = get(exchange, 'ticker/24hr?symbols=["ETHUSDT"]&type=MINI')
    assert (ticker["count"], ticker["firstId"], Decimal(ticker["lastPrice"])) == (0, -1, 0)
    assert "bidPrice" not in ticker
    assert Decimal(get(exchange, "avgPrice?symbol=ETHUSDT")["price"]) == 0
    assert get(exchange, "ticker/price?symbolStatus=HALT") == []


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("klines?symbol=BTCUSDT", -1102),
        ("klines?symbol=BTCUSDT&interval=2m", -1120),
        ("klines?symbol=BTCUSDT&interval=1d&timeZone=15", -1130),
        ("klines?symbol=BTCUSDT&interval=1d&timeZone=5:07", -1130),
        ("ticker/price?symbol=NONE", -1121),
        ("ticker/24hr?symbol=BTCUSDT&symbolStatus=HALT", -1220),
        ("depth?symbol=BTCUSDT&symbolStatus=HALT", -1220),
        ('ticker/bookTicker?symbol=BTCUSDT&symbols=["BTCUSDT"]', -1128),
    ],
)
def test_bad_parameters_get_binances_errors(exchange, call, code):
    status, answer = exchange.get(f"/api/v3/{call}")
    assert (status, answer["code"]) == (400, code)


def test_streams_have_no_hole_and_no_repeat_when_the_flow_is_killed(exchange, trade):
    runs, closed = [], []
    with socket_to(exchange, "/ws/btcusdt@aggTrade/btcusdt@kline_1s") as stream:

        def read_until(is_done):
            while not is_done():
                event = json.loads(stream.recv(30))
                closed.append(event["k"]) if event["e"] == "kline" else runs.append(event)

        read_until(lambda: closed)
        runs.clear()
        trade(100, 101)
        exchange.kill("market-data")
        trade(102, 102)
        read_until(lambda: len(runs) == 3 and closed[-1]["t"] > runs[-1]["T"])
    past = get(exchange, f"aggTrades?symbol=BTCUSDT&fromId={runs[0]['a']}")
    assert [{key: run[key] for key in past[0]} for run in runs] == past
    assert all(kline["x"] for kline in closed)
    bounds = f"startTime={closed[0]['t']}&endTime={closed[-1]['t']}"
    past = get(exchange, f"klines?symbol=BTCUSDT&interval=1s&{bounds}")
    assert [[kline[key] for key in "tohlcvTqnVQB"] for kline in closed] == past


def test_a_restarted_gateway_has_the_same_figures(exchange):
    before = figures(exchange)
    exchange.kill("gateway")
    eventually(exchange.is_healthy)
    assert figures(exchange) == before


@pytest.mark.parametrize("roles", [("market-data", "audit"), ("core",)])
def test_a_consumer_that_falls_behind_shows_in_health_and_metrics(exchange, trade, roles):
    def lags():
        status, health = exchange.get("/health")
        assert status == 200
        return [health["lag"][role.replace("-", "_")] for role in roles]

    with paused(*(exchange.pids()[role] for role in roles)):
        if "core" not in roles:
            trade(100)
            assert exchange.get("/api/v3/ticker/24hr")[0] == 503  # Never a stale answer.
        eventually(lambda: all(lag["batches"] and lag["seconds"] > 2 for lag in lags()))
        assert all(
            exchange.metric("lag_seconds", consumer=role.replace("-", "_")) > 2 for role in roles
        )
    eventually(lambda: all(lag["seconds"] < 2 for lag in lags()))
    assert len(figures(exchange)) == 1


def test_a_damaged_log_is_made_again_under_a_running_gateway(exchange, trade):
    [(count, volume)] = figures(exchange)
    with paused(exchange.process.pid):  # So that it does not start the flow again too soon.
        flow = exchange.pids()["market-data"]
        os.kill(flow, signal.SIGTERM)
        eventually(lambda: not is_alive(flow))
        [segment] = exchange.folder.market_data.directory.glob("*.log")
        content = bytearray(segment.read_bytes())
        content[-1] ^= 1
        segment.write_bytes(content)
    trade(100)
    eventually(lambda: exchange.get("/api/v3/ticker/24hr")[0] == 200)
    assert figures(exchange) == {(count + 1, volume + 100)}
    assert "rebuilding the market-data log" in exchange.output


def test_a_deleted_log_is_made_again(exchange):
    before = figures(exchange)
    exchange.stop()
    assert "Traceback" not in exchange.output
    shutil.rmtree(exchange.folder.market_data.directory)
    exchange.start()
    calls = ["ticker/24hr", "trades?symbol=BTCUSDT"]
    eventually(lambda: all(exchange.get(f"/api/v3/{call}")[0] == 200 for call in calls))
    assert figures(exchange) == before
