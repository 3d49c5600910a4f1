"""The index feed, with another Tapeline and a misbehaving stub as its venues."""

import asyncio
import os
import signal
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from connectors.index_feed.feed import run_feed
from connectors.index_feed.records import IndexRule, Source
from tests.program.load import place
from tests.running import Running, eventually
from tests.warm import COLD

PAST_A_FLOAT = "100.123456789012345678"


@pytest.fixture(scope="module")
def venue(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("venue") / "data") as running:
        for base in ("AAA", "BBB", "CCC", "DDD"):
            running.list_market(base, band=0)
        funds = dict.fromkeys(["USDT", "AAA", "BBB", "CCC", "DDD"], 1000)
        running.traders = [running.ccxt(running.account(**funds)) for _ in "12"]
        for base, price in [("AAA", "100"), ("BBB", "101.01"), ("CCC", "150")]:
            trade(running, base, price)
        eventually(lambda: running.get("/api/v3/aggTrades?symbol=CCCUSDT")[0] == 200)
        yield running


def trade(venue, base, price):
    for client, side in zip(venue.traders, ("BUY", "SELL"), strict=True):
        place(client, side, price, symbol=f"{base}USDT")


@pytest.fixture(scope="module")
def stub(venue):
    """The first part of a path says how it behaves. Markets are the venue's."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, manner, path = self.path.split("/", 2)
            if manner == "silent" or (manner == "hang" and "aggTrades" in path):
                done.wait()
            elif manner == "garbage":
                self.answer([b'{"symbols": [1, "\xff"], "result": 7}'])
            elif "aggTrades" not in path:
                self.send_response(307)
                self.send_header("Location", f"{venue.url}/{path}")
                self.end_headers()
            elif manner == "endless":
                self.answer(iter(lambda: bytes(1 << 20), None))
            else:
                price = {"exact": PAST_A_FLOAT, "negative": "-100"}[manner]
                now_ms = time.time_ns() // 10**6
                self.answer([b'[{"a":1,"p":%s,"q":1,"T":%d,"m":true}]' % (price.encode(), now_ms)])

        def answer(self, chunks):
            self.send_response(200)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.writelines(chunks)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        done.set()
        server.shutdown()


def test_bad_sources_are_left_out_and_harm_no_other(venue, stub, caplog, capsys):
    good = [Source("binance", f"{base}/USDT", venue.url) for base in ("AAA", "BBB", "CCC")]
    failing = [
        *(Source("binance", "AAA/USDT", f"{stub}/{m}") for m in ("hang", "endless", "negative")),
        *(Source(exchange, "AAA/USDT", f"{stub}/garbage") for exchange in ("kraken", "okx")),
        Source("nowhere", "AAA/USDT", f"{stub}/garbage"),
        Source("binance", "UNLISTED/USDT", venue.url),
    ]
    silent = Source("binance", "AAA/USDT", f"{stub}/silent")
    rules = [
        IndexRule("median", (*good, *failing, silent), 2, 20_000, 3_600_000),
        IndexRule("too few", tuple(good), 3, 20_000, 3_600_000),  # One is an outlier.
        IndexRule("old", tuple(good), 1, 20_000, 500),
        IndexRule("exact", (Source("binance", "AAA/USDT", f"{stub}/exact"),), 1, 20_000, 60_000),
    ]
    sent = set()

    def is_left_out(source):
        return f"{source.exchange} {source.symbol} at {source.url} is left out" in caplog.text

    async def listen():
        feed = asyncio.create_task(run_feed(rules, lambda i: sent.add((i.symbol, i.price))))
        async with asyncio.timeout(60):
            while len(sent) < 2 or not all(map(is_left_out, failing)):
                await asyncio.sleep(0.05)
        feed.cancel()
        await asyncio.wait([feed])

    asyncio.run(listen())
    assert sent == {("median", "100.505000000000000000"), ("exact", PAST_A_FLOAT)}
    for cause in ("no exchange 'nowhere'", "not an unsigned decimal", "TimeoutError"):
        assert cause in caplog.text
    assert "not loopback" not in capsys.readouterr().err


def test_a_real_exchange_is_fed_and_never_takes_an_old_price_for_new(venue, tmp_path):
    market = '[[markets]]\nbase = "%s"\nquote = "USDT"\ntick = 0.1\nlot = 1\nperpetual = true\n'
    (config := tmp_path / "tapeline.toml").write_text(
        f"{market % 'ETH'}{market % 'DDD'}index_lasts_s = 2\n"
        "[indexes.DDDUSDT-PERP]\nmax_age_s = 3600\n"
        f'sources = [{{exchange = "binance", symbol = "DDD/USDT", url = "{venue.url}/"}}]'
    )
    trade(venue, "DDD", "20.06")
    with Running(tmp_path / "data", "--config", config, command=["serve"], env=COLD) as exchange:

        def contract():
            return exchange.perpetual("DDDUSDT-PERP")

        assert "gateway: ETHUSDT-PERP cannot trade with no index price" in exchange.output
        assert eventually(lambda: contract()["index"]) == "20.1"
        for role, has_ccxt in [("feed", True), ("gateway", False), ("risk", False)]:
            with open(f"/proc/{exchange.pids()[role]}/maps") as libraries:  # noqa: PTH123
                assert ("aiohttp" in libraries.read()) == has_ccxt

        # Prices wait for a gateway that is stopped, and then the feed stops too.
        pids = exchange.pids()
        os.kill(pids["gateway"], signal.SIGSTOP)
        time.sleep(1.5)
        os.kill(pids["feed"], signal.SIGSTOP)
        time.sleep(1.1)
        batch = exchange.folder.commands.last_number()
        os.kill(pids["gateway"], signal.SIGCONT)
        eventually(lambda: contract()["stale"])
        assert not exchange.has_logged("SetMark", batch)

        trade(venue, "DDD", "21")
        exchange.kill("feed")
        eventually(lambda: contract()["index"] == "21")
        assert (contract()["index_source"], contract()["stale"]) == ("feed", False)
        exchange.stop()
        assert "Traceback" not in exchange.output
