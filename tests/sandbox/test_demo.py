import re
import subprocess
import time
from itertools import pairwise

import pytest

from tapeline.admin import NewAccount
from tests import warm
from tests.running import ENVIRONMENT, TAPELINE, eventually, tapeline
from tests.sandbox.conftest import PAST_DAYS, run_python, sandbox


def candles_since(demo, path, days):
    """The closed ones."""
    start_ms, candles = time.time_ns() // 10**6 - days * 86_400_000, []
    while len(page := demo.get(f"{path}&limit=1000&startTime={start_ms}")[1]) == 1000:
        candles += page
        start_ms = page[-1][0] + 1
    return candles + page[:-1]


@pytest.mark.parametrize("api", ["/api/v3", "/fapi/v1"])
@pytest.mark.parametrize("symbol", ["BTCUSDT", "ETHUSDT"])
def test_the_past_has_no_empty_candle_and_no_jump_despite_the_kill(demo, api, symbol):
    for minutes, days, jump in ((5, PAST_DAYS, 0.05), (1, 2, 0.002)):
        candles = candles_since(demo, f"{api}/klines?symbol={symbol}&interval={minutes}m", days)
        assert len(candles) >= days * 1440 // minutes - 2
        for before, after in pairwise(candles):
            assert after[0] - before[0] == minutes * 60_000
            assert float(after[5]) > 0
            assert abs(float(after[1]) / float(before[4]) - 1) < jump
    with_wicks = [c for c in candles if len(set(c[1:5])) == 4]
    assert len(with_wicks) > 0.8 * len(candles)
    book = demo.get(f"{api}/depth?symbol={symbol}&limit=1000")[1]
    assert float(book["bids"][0][0]) == pytest.approx(float(candles[-1][4]), rel=0.02)
    assert min(len(book["bids"]), len(book["asks"])) > 200


def test_a_perpetuals_past_has_marks_and_funding_and_leaves_its_rules_as_they_were(demo):
    query = "symbol=BTCUSDT&interval=1h"
    marks = candles_since(demo, f"/fapi/v1/markPriceKlines?{query}", PAST_DAYS)
    spot = {c[0]: float(c[4]) for c in candles_since(demo, f"/api/v3/klines?{query}", PAST_DAYS)}
    assert len(marks) >= PAST_DAYS * 24 - 2
    assert [float(c[4]) for c in marks] == pytest.approx([spot[c[0]] for c in marks], rel=0.001)
    times = [each["fundingTime"] for each in demo.get("/fapi/v1/fundingRate?symbol=BTCUSDT")[1]]
    assert len(times) >= PAST_DAYS * 3
    assert {after - before for before, after in pairwise(times)} == {8 * 3_600_000}
    assert demo.admin("GET", "/markets/BTCUSDT-PERP")["index_lasts_s"] == "15"


def test_the_banners_examples_work(demo):
    status, book = demo.get(re.search(r"curl 'http://[^/]+(.*)'", demo.output)[1])
    assert (status, len(book["bids"]), len(book["asks"])) == (200, 5, 5)
    printed = run_python(re.search(r"(?s)import ccxt.*\"total\"\]\)", demo.output)[0])
    assert float(printed.split()[0]) == pytest.approx(float(book["asks"][0][0]), rel=0.02)
    assert "'BTC': 10.00999" in printed
    key = NewAccount(0, *re.search(r"API key +(\S+)\s+Secret +(\S+)", demo.output).groups())
    assert demo.ccxt(key, futures=True).fetch_balance()["total"]["USDT"] == 100_000


# Prices are moved only after the tests of the past, which would see a jump.
def test_a_crash_past_the_band_fires_a_stop_and_the_traders_follow(demo):
    symbol = "BTC/USDT"
    client = demo.ccxt(demo.account(BTC=1))
    price = client.fetch_order_book(symbol)["bids"][0][0]
    stop = client.create_order(symbol, "market", "sell", 0.1, None, {"stopLossPrice": price * 0.8})
    moved = sandbox(demo, "move", "BTCUSDT", "-25%")
    assert float(moved["last_price"]) == pytest.approx(price * 0.75, rel=0.01)
    sold = client.fetch_order(stop["id"], symbol)
    assert sold["status"] == "closed"
    assert price * 0.7 < sold["average"] < price * 0.8
    eventually(lambda: price * 0.74 < client.fetch_order_book(symbol)["bids"][0][0] < price * 0.76)
    sandbox(demo, "move", "BTCUSDT", price)


def test_a_slow_move_fills_a_resting_order_on_its_way(demo):
    client = demo.ccxt(demo.account(ETH=1))
    ask = client.fetch_order_book("ETH/USDT")["asks"][0][0]
    order = client.create_limit_sell_order("ETH/USDT", 1, ask * 1.0005)
    demo.admin("POST", "/sandbox/prices/ETHUSDT", {"price": "0.3%", "over_s": 1})
    eventually(lambda: client.fetch_order(order["id"], "ETH/USDT")["status"] == "closed")


def test_a_move_takes_the_perpetual_along_firing_stops_and_liquidating(demo):
    symbol, (careful, reckless) = "ETH/USDT:USDT", (demo.ccxt(demo.account(USDT=900)) for _ in "ab")
    for client in (careful, reckless):
        client.transfer("USDT", 900, "spot", "linear")
        client.set_margin_mode("isolated", symbol)
        client.set_leverage(20, symbol)
        entry = client.create_market_buy_order(symbol, 1)["average"]
    careful.create_order(symbol, "market", "sell", 1, None, {"stopLossPrice": entry * 0.995})
    start = demo.get("/api/v3/ticker/price?symbol=ETHUSDT")[1]["price"]
    target = float(demo.admin("POST", "/sandbox/prices/ETHUSDT", {"price": "-6%"})["target"])
    prices = demo.get("/fapi/v1/premiumIndex?symbol=ETHUSDT")[1]
    prices |= demo.get("/fapi/v2/ticker/price?symbol=ETHUSDT")[1]
    for name in ("indexPrice", "markPrice", "price"):
        assert float(prices[name]) == pytest.approx(target, rel=0.01)
    eventually(lambda: careful.fetch_positions() == reckless.fetch_positions() == [])
    stopped_loss, liquidated_loss = (
        900 - client.fetch_balance({"type": "swap"})["total"]["USDT"]
        for client in (careful, reckless)
    )
    assert 0.004 * entry < stopped_loss < 0.025 * entry
    assert 0.03 * entry < liquidated_loss < 0.051 * entry  # At most its margin and its first fee.
    demo.admin("POST", "/sandbox/prices/ETHUSDT-PERP", {"price": f"{float(start):.1f}"})
    spot = demo.get("/api/v3/ticker/price?symbol=ETHUSDT")[1]["price"]
    assert float(spot) == pytest.approx(float(start), rel=0.01)


def test_a_temporary_folder_is_removed(tmp_path):
    command = [*TAPELINE, "demo", "--port", "0", "--past-days", "0"]
    environment = ENVIRONMENT | {"TMPDIR": str(tmp_path)}
    with warm.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert "is trading at" in demo.stdout.readline()
            assert list(tmp_path.glob("tapeline-demo-*/commands"))
        finally:
            demo.terminate()
        assert demo.wait(60) == 0
    assert not list(tmp_path.glob("tapeline-demo-*"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--speed", "2"], "goes with --play"),
        (["--play", __file__, "--speed", "nan"], "is from 0.001"),
        (["--play", "absent.csv"], "absent.csv is not a file"),
        (["--play", __file__], "test_demo.py: "),
    ],
)
def test_a_file_that_cannot_be_played_is_refused_in_one_line(flags, cause):
    result = tapeline("demo", "--port", 0, *flags)
    assert result.returncode == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
