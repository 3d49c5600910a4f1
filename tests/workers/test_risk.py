"""The risk flow and a sandbox's indexes, on real processes."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import ccxt
import pytest

from tapeline.errors import UserError
from tests.pausing import paused_roles
from tests.program.load import check_nothing_is_lost, place
from tests.running import Running, eventually


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("risk") / "data") as running:
        yield running
        assert "Traceback" not in running.output


class Trader:
    def __init__(self, exchange, base, usdt):
        self.account = exchange.account(USDT=usdt)
        self._client, self._symbol = exchange.ccxt(self.account, futures=True), f"{base}USDT"
        self._client.sapiPostAssetTransfer(
            {"type": "MAIN_UMFUTURE", "asset": "USDT", "amount": usdt}
        )

    def order(self, side, quantity, price, **more):
        terms = {"symbol": self._symbol, "side": side, "type": "LIMIT", "timeInForce": "GTC"}
        terms |= {"quantity": quantity, "price": price}
        return self._client.fapiPrivatePostOrder(terms | more)

    def refusal(self, *terms, **more):
        """Why the order was refused, or "" if it was taken."""
        try:
            self.order(*terms, **more)
        except ccxt.BaseError as error:
            return str(error)
        return ""


def long_and_short(exchange, base, *, long_usdt=1000, short_usdt=1000):
    """They trade 10 at 100, which leaves the book empty."""
    long, short = Trader(exchange, base, long_usdt), Trader(exchange, base, short_usdt)
    short.order("SELL", 10, 100)
    long.order("BUY", 10, 100)
    return long, short


def test_a_crash_in_price_with_an_empty_book_during_restarts(tmp_path):
    with Running(tmp_path / "data") as exchange:
        symbol = "BTCUSDT-PERP"
        traders = [exchange.ccxt(exchange.account(USDT=10_000, BTC=1)) for _ in "12"]
        for client, side in zip(traders, ("BUY", "SELL"), strict=True):
            place(client, side, "1000")
        eventually(lambda: exchange.perpetual(symbol)["index"] == "1000")

        # Nobody has used futures, so an idle exchange logs nothing. The risk flow takes a snapshot.
        commands = exchange.metric("commands_total")
        exchange.stop()
        exchange.start()
        time.sleep(1.2)
        assert exchange.metric("commands_total") == commands

        exchange.set_index(symbol, 100)
        exchange.insure(40)
        long, short = long_and_short(exchange, "BTC", long_usdt=60)
        os.kill(risk := exchange.pids()["risk"], signal.SIGSTOP)
        exchange.set_index(symbol, 50)
        assert exchange.positions(long.account)[0]["equity"] == "-440.5"

        # The nomination is logged while the core cannot carry it out, and then all three die.
        batch = exchange.folder.commands.last_number()
        os.kill(exchange.pids()["core"], signal.SIGSTOP)
        os.kill(risk, signal.SIGCONT)  # A restart could outlast the patience for a silent core.
        eventually(lambda: exchange.has_logged("Liquidate", batch))
        for role in ("gateway", "risk", "core"):
            exchange.kill(role)
        eventually(exchange.is_healthy)
        eventually(lambda: not exchange.positions(long.account))
        eventually(lambda: not exchange.metric("open_liquidations"))

        assert not exchange.positions(short.account)
        assert exchange.perpetual(symbol)["index"] == "50"  # The pin outlasted the gateway.
        assert "ALERT deleveraging: account 4 closed against other positions" in exchange.output
        assert exchange.metric("alerts_total", kind="deleveraging") == 1
        assert exchange.metric("insurance_fund", asset="USDT") == 0
        steps = exchange.sql("SELECT account, step FROM liquidations ORDER BY sequence")
        ladder = ["cancel_orders", "close_all", "insurance", "deleverage", "done"]
        assert steps == [{"account": long.account.account, "step": step} for step in ladder]
        totals = exchange.sql(
            "SELECT account, toString(sum(amount)) AS usdt FROM journal "
            "WHERE asset = 'USDT' GROUP BY account"
        )
        usdt = {row["account"]: Decimal(row["usdt"]) for row in totals}
        assert sum(usdt.values()) == 0
        # The short gets all that the long and the fund had, less a maker's fee of 0.2.
        assert (usdt[long.account.account], usdt[short.account.account]) == (0, Decimal("1099.3"))
        check_nothing_is_lost(exchange, {})


def test_only_reducing_orders_are_taken_while_the_risk_flow_is_stopped(exchange):
    exchange.list_perpetual("LAG", 100)
    long, _ = long_and_short(exchange, "LAG")
    with paused_roles(exchange, "risk"):
        eventually(lambda: exchange.metric("lag_seconds", consumer="risk") > 5)
        assert '-4087,"msg":"Risk checks are behind' in long.refusal("BUY", 1, 95)
        assert long.order("SELL", 1, 105, reduceOnly="true")["status"] == "NEW"
        assert exchange.is_healthy()
    eventually(lambda: not long.refusal("BUY", 1, 95))


def test_only_reducing_orders_are_taken_while_the_index_is_stale(exchange):
    symbol = exchange.list_perpetual("OLD", 100)
    long, _ = long_and_short(exchange, "OLD")
    exchange.set_index(symbol, "stale")
    exchange.change_market(symbol, index_lasts_s=1)
    eventually(lambda: f"ALERT stale_index: {symbol}" in exchange.output)
    assert exchange.metric("index_age_seconds", symbol=symbol) > 1
    assert exchange.metric("index_stale", symbol=symbol) == 1
    assert symbol in exchange.admin("GET", "/status")["stale_indexes"]
    assert '-4087,"msg":"The index price is stale' in long.refusal("BUY", 1, 95)
    assert long.order("SELL", 1, 105, reduceOnly="true")["status"] == "NEW"
    exchange.change_market(symbol, index_lasts_s=15)
    exchange.set_index(symbol, 100)
    assert not long.refusal("BUY", 1, 95)
    assert exchange.metric("alerts_total", kind="stale_index") == 1


def test_a_margin_call_comes_once_and_before_liquidation(exchange):
    symbol = exchange.list_perpetual("CALL", 100)
    long, _ = long_and_short(exchange, "CALL", long_usdt=60)
    batch = exchange.folder.commands.last_number()
    exchange.set_index(symbol, "94.6")  # Maintenance is 4.73, of an equity of 5.5.
    eventually(lambda: exchange.has_logged("MarginCall", batch))
    exchange.kill("risk")
    batch = exchange.folder.commands.last_number()
    eventually(lambda: exchange.folder.commands.last_number() > batch + 1)
    eventually(lambda: exchange.metric("lag_batches", consumer="risk") == 0)
    [position] = exchange.positions(long.account)
    assert (position["equity"], position["liquidation_price"]) == ("5.5", "94.52")
    # The margin fails while no risk flow sees it, so only the one that starts next can nominate.
    os.kill(exchange.pids()["risk"], signal.SIGSTOP)
    exchange.set_index(symbol, "94.52")
    assert exchange.positions(long.account)
    exchange.kill("risk")
    eventually(lambda: not exchange.positions(long.account))
    calls = exchange.sql(f"SELECT 1 FROM margin_calls WHERE account = {long.account.account}")
    assert len(calls) == 1


def test_bad_debt_is_alerted(exchange):
    """The short, deep in a loss elsewhere, has little to give up."""
    first, second = exchange.list_perpetual("ONE", 100), exchange.list_perpetual("TWO", 100)
    _, short = long_and_short(exchange, "ONE", long_usdt=60, short_usdt=120)
    Trader(exchange, "TWO", 1000).order("SELL", 10, 100)
    short.order("BUY", 10, 100, symbol="TWOUSDT")
    with paused_roles(exchange, "risk"):
        exchange.set_index(first, 50)
        exchange.set_index(second, 41)
    eventually(lambda: "ALERT bad_debt: account" in exchange.output)
    [fund] = exchange.admin("GET", "/insurance")
    assert exchange.metric("bad_debt", asset="USDT") == float(fund["bad_debt"]) > 400


def test_an_order_that_races_its_accounts_liquidation_is_told_so(exchange):
    symbol = exchange.list_perpetual("LOCK")

    def race():
        """The ladder takes only a few batches, so a slow client can miss it."""
        exchange.set_index(symbol, 100)
        long, _ = long_and_short(exchange, "LOCK", long_usdt=60)
        answers, deadline_s = [""], time.monotonic() + 30
        with ThreadPoolExecutor() as pool:
            pool.submit(exchange.set_index, symbol, "94.5")
            while "-2022" not in answers[-1]:  # There is nothing left to reduce.
                assert time.monotonic() < deadline_s, answers[-1]
                answers.append(long.refusal("SELL", 1, 100, timeInForce="IOC", reduceOnly="true"))
        return any('-2023,"msg":"User in liquidation' in answer for answer in answers)

    eventually(race)


def test_an_index_follows_spot_at_its_own_tick_unless_pinned(exchange):
    spot, symbol = exchange.list_market("SOL", band=0), exchange.list_perpetual("SOL", tick="0.1")
    traders = [exchange.ccxt(exchange.account(USDT=1000, SOL=10)) for _ in "12"]
    Trader(exchange, "SOL", 1)

    def trade(price):
        for client, side in zip(traders, ("BUY", "SELL"), strict=True):
            place(client, side, price, symbol=spot)

    started_s = time.monotonic()
    for price in range(100, 130):
        trade(f"{price}.26")
    eventually(lambda: exchange.perpetual(symbol)["index"] == "129.3")
    marks = exchange.sql(f"SELECT 1 FROM marks WHERE symbol = '{symbol}'")
    assert len(marks) <= 1 + 4 * (time.monotonic() - started_s)
    eventually(lambda: exchange.perpetual(symbol)["index_age_s"] > 0)
    eventually(lambda: exchange.perpetual(symbol)["index_age_s"] == 0)  # It is refreshed.
    assert exchange.set_index(symbol, 90)["mark"] == "90"
    trade("140")
    assert exchange.perpetual(symbol)["index"] == "90"
    assert exchange.set_index(symbol, "spot")["index"] == "140"
    for target, price, cause in [
        (spot, 1, "not a perpetual"),
        (symbol, 0, "no index could"),
        (symbol, "0.01", "not a multiple"),
        (symbol, "1e99", "too large"),
    ]:
        with pytest.raises(UserError, match=cause):
            exchange.set_index(target, price)
