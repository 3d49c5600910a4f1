"""`/info`, through the unmodified SDK."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from types import SimpleNamespace

import pytest
from eth_account import Account
from hyperliquid.api import API
from hyperliquid.exchange import Exchange
from hyperliquid.utils.error import ClientError, ServerError
from hyperliquid.utils.types import Cloid

from api.hyperliquid.info.queries import NOBODY, OfUser
from engine.admission.request import operate
from engine.admission.view import View
from schemas.desk_notes import ConfigureDesk, Quote
from schemas.notes import AddSigner
from streams.log import Position
from tests.fapi.conftest import pick
from tests.hyperliquid_info.conftest import CLOID, Coin
from tests.link.parts import remote_of
from tests.pausing import paused
from tests.running import eventually


def levels(book):
    return [[pick(level, "px", "sz") for level in side] for side in book["levels"]]


def test_markets_and_books(market):
    info, coin = market.info, market.coin
    assert info.all_mids()[coin] == "100.0"
    market.open("BUY", 2)
    for side, price in [("BUY", 99.99), ("BUY", 99.91), ("SELL", 100.02), ("SELL", 100.5)]:
        market.rest(side, 1, price)
    assert info.all_mids()[coin] == "100.005"
    assert levels(info.l2_snapshot(coin)) == [
        [("99.99", "1.0"), ("99.91", "1.0")],
        [("100.02", "1.0"), ("100.5", "1.0")],
    ]
    coarse = market.ask("l2Book", coin=coin, nSigFigs=3)
    assert levels(coarse) == [[("99.9", "2.0")], [("101.0", "2.0")]]

    asset, meta = info.name_to_asset(coin), info.meta()
    listed = meta["universe"][asset]
    assert pick(listed, "name", "szDecimals", "maxLeverage") == (coin, 4, 50)
    assert dict(meta["marginTables"])[listed["marginTableId"]]["marginTiers"] == [
        {"lowerBound": "0.0", "maxLeverage": 50},
        {"lowerBound": "2000.0", "maxLeverage": 10},
    ]
    eventually(lambda: info.meta_and_asset_ctxs()[1][asset]["dayNtlVlm"] == "200.0")
    context = info.meta_and_asset_ctxs()[1][asset]
    assert pick(context, "markPx", "oraclePx", "openInterest") == ("100.0", "100.0", "2.0")

    [trade] = market.ask("recentTrades", coin=coin)
    assert pick(trade, "side", "px", "sz") == ("B", "100.0", "2.0")
    assert market.user not in trade["users"]
    [candle] = info.candles_snapshot(coin, "1m", trade["time"], trade["time"])
    assert pick(candle, "s", "o", "v", "n") == (coin, "100.0", "2.0", 1)
    assert info.candles_snapshot(coin, "1M", 0, (1 << 63) - 1)[0]["v"] == "2.0"


def test_cross_and_isolated_margin(market):
    market.open("BUY", 10)
    market.mark(110)
    state = market.info.user_state(market.user)
    summary = {
        "accountValue": "1099.5",
        "totalNtlPos": "1100.0",
        "totalRawUsd": "-0.5",
        "totalMarginUsed": "55.0",
    }
    assert state["marginSummary"] == state["crossMarginSummary"] == summary
    assert pick(state, "crossMaintenanceMarginUsed", "withdrawable") == ("11.0", "944.5")
    position = state["assetPositions"][0]["position"]
    shown = pick(position, "szi", "entryPx", "unrealizedPnl", "returnOnEquity", "leverage")
    assert shown == ("10.0", "100.0", "100.0", "2.0", {"type": "cross", "value": 20})

    market.mark(100)
    market.open("SELL", 10)
    market.raw.ok("POST", "marginType", symbol=market.symbol, marginType="ISOLATED")
    market.open("SELL", 10)
    state = market.info.user_state(market.user)
    position = state["assetPositions"][0]["position"]
    assert pick(position, "szi", "entryPx", "marginUsed") == ("-10.0", "100.0", "50.0")
    assert position["leverage"] == {"type": "isolated", "value": 20, "rawUsd": "1050.0"}
    assert state["marginSummary"]["accountValue"] == "998.5"
    assert state["crossMarginSummary"]["accountValue"] == "948.5"
    [usdc] = market.info.spot_user_state(market.user)["balances"]
    assert pick(usdc, "coin", "total") == ("USDC", "1000.0")
    [moved] = market.info.user_non_funding_ledger_updates(market.user, 0)
    assert moved["delta"] == {"type": "accountClassTransfer", "usdc": "1000.0", "toPerp": True}


def test_an_order_is_found_at_once_in_every_state(market):
    info, user = market.info, market.user

    def status(oid):
        found = market.ask("orderStatus", user=user, oid=oid)["order"]
        return found["status"], found["order"]["sz"]

    assert info.query_order_by_cloid(user, Cloid(CLOID)) == {"status": "unknownOid"}
    oid = market.place("BUY", 3, 99, newClientOrderId=CLOID)
    market.rest("SELL", 1, 99)
    assert status(oid) == status("0x" + "AB" * 16) == ("open", "2.0")
    assert [pick(o, "oid", "cloid") for o in info.open_orders(user)] == [(oid, CLOID)]
    market.rest("SELL", 2, 99)
    assert status(CLOID) == status(oid) == ("filled", "0.0")
    assert status(market.place("BUY", 1, 99, timeInForce="IOC")) == ("iocCancelRejected", "1.0")
    strangers = market.rest("SELL", 1, 101)["orderId"]
    for unknown in (strangers, 0, (1 << 63) - 1):
        assert info.query_order_by_oid(user, unknown) == {"status": "unknownOid"}
    past = [each["status"] for each in info.historical_orders(user)]
    assert past == ["iocCancelRejected", "filled"]

    stop = {"algoType": "CONDITIONAL", "type": "STOP_MARKET", "triggerPrice": 90, "quantity": 1}
    market.raw.ok("POST", "algoOrder", symbol=market.symbol, side="SELL", **stop)
    [waiting] = info.frontend_open_orders(user)
    shown = pick(waiting, "isTrigger", "orderType", "triggerCondition", "triggerPx")
    assert shown == (True, "Stop Market", "Price below 90", "90.0")


def test_no_order_is_called_unknown_while_it_is_in_the_log(market):
    core, commands = market.exchange.pids()["core"], market.exchange.folder.commands

    def is_logged():
        with closing(commands.reader(Position(last_batch))) as reader:
            return any(CLOID.encode() in bytes(record.payload) for record in reader.read())

    last_batch = commands.last_number()
    with ThreadPoolExecutor(1) as trader, paused(core):
        trader.submit(market.place, "BUY", 1, 99, newClientOrderId=CLOID)
        eventually(is_logged)
        with pytest.raises(ServerError, match="503"):
            market.ask("orderStatus", user=market.user, oid=CLOID)
    eventually(market.exchange.is_healthy)
    assert market.ask("orderStatus", user=market.user, oid=CLOID)["order"]["status"] == "open"


def test_a_dealer_market_shows_the_desks_prices(market, tmp_path):
    exchange = market.exchange
    fees = {"maker_fee": "0.0002", "taker_fee": "0.0005"}  # As in the other markets.
    symbol = exchange.list_market("DEALT", coin="DEALT", lot="0.001", spread="0.001", **fees)

    async def quote(age_s):
        async with remote_of(exchange.folder, tmp_path / "view") as remote:
            dealt = remote.view.registry.catalog.markets_by_symbol[symbol].id
            time_us = time.time_ns() // 1000 - age_s * 10**6
            prices = Quote(dealt, ((10_000, 1000),), ((11_000, 2000),), time_us)
            for note in (ConfigureDesk({"quote_lasts_ms": 10_000}), prices):
                assert not (await remote.execute(operate(note))).reason
        return levels(market.ask("l2Book", coin="DEALT"))

    assert asyncio.run(quote(age_s=11)) == [[], []]
    assert asyncio.run(quote(age_s=0)) == [[("99.9", "1.0")], [("110.11", "2.0")]]


def test_fills_tell_the_position_that_they_met(market, socket):
    live = socket().subscribe("userFills", user=market.user)
    assert live.next("userFills") == {"isSnapshot": True, "user": market.user, "fills": []}
    market.open("BUY", 2)
    for price in (103, 102, 101):
        market.rest("BUY", 1.5, price)
    oid = market.place("SELL", 4.5, 101, newClientOrderId=CLOID)

    fills = market.info.user_fills_by_time(market.user, 0)
    assert [pick(f, "startPosition", "dir", "px", "closedPnl", "fee") for f in fills] == [
        ("0.0", "Open Long", "100.0", "0.0", "0.1"),
        ("2.0", "Close Long", "103.0", "4.5", "0.07725"),
        ("0.5", "Long > Short", "102.0", "1.0", "0.0765"),
        ("-1.0", "Open Short", "101.0", "0.0", "0.07575"),
    ]
    assert "cloid" not in fills[0]
    assert {pick(f, "oid", "cloid", "crossed") for f in fills[1:]} == {(oid, CLOID, True)}
    assert live.next("userFills")["fills"] + live.next("userFills")["fills"] == fills
    assert market.info.user_fills(market.user) == fills[::-1]
    last_ms = fills[-1]["time"]
    assert market.info.user_fills_by_time(market.user, last_ms, last_ms) == fills[1:]
    assert market.info.user_fills_by_time(market.user, 0, last_ms - 1) == fills[:1]
    [merged] = market.info.user_fills_by_time(market.user, last_ms, aggregate_by_time=True)
    assert pick(merged, "sz", "px", "closedPnl", "fee") == ("4.5", "102.0", "5.5", "0.2295")


def test_no_page_of_fills_splits_a_millisecond(market):
    maker = market.trader(100_000)
    wallet = market.exchange.admin("POST", f"/accounts/{maker.account.account}/wallet")
    client = Exchange(Account.from_key(wallet["private_key"]), market.exchange.url, timeout=30)
    client.update_leverage(10, market.coin)
    order = {"coin": market.coin, "is_buy": False, "sz": 0.1, "limit_px": 100, "reduce_only": False}
    for _ in range(11):
        client.bulk_orders([order | {"order_type": {"limit": {"tif": "Gtc"}}}] * 190)
    market.rest("BUY", 209, 100)
    starts = [Decimal(-at) / 10 for at in range(2090)]
    user = wallet["account_address"]
    assert [Decimal(f["startPosition"]) for f in market.info.user_fills_by_time(user, 0)] == starts
    assert [Decimal(f["startPosition"]) for f in market.info.user_fills(user)] == starts[:89:-1]


def test_funding_adds_up(exchange, socket):
    market = Coin(exchange, funding_interval_s="1")
    info, user = market.info, market.user
    live = socket().subscribe("userFundings", user=user)
    assert live.next("userFundings")["fundings"] == []
    told = []

    def pay_on(size):
        while not told or told[-1]["szi"] != size:
            told.extend(live.next("userFundings")["fundings"])

    for side, quantity, size in [("BUY", 2, "2.0"), ("SELL", 5, "-3.0"), ("SELL", 1, "-4.0")]:
        market.open(side, quantity)
        pay_on(size)
    paid = info.user_funding_history(user, 0, told[-1]["time"])
    assert [{"time": p["time"], **p["delta"]} for p in paid] == [
        {"type": "funding", **each} for each in told
    ]
    assert pick(told[0], "usdc", "fundingRate") == ("-0.02", "0.0001")
    rate = info.funding_history(market.coin, told[0]["time"] - 2000)[0]
    assert pick(rate, "fundingRate", "premium") == ("0.0001", "0.0")

    def totals_agree():
        deltas = [each["delta"] for each in info.user_funding_history(user, 0)]
        totals = info.user_state(user)["assetPositions"][0]["position"].get("cumFunding")
        sizes = {"allTime": "2.0 -3.0 -4.0", "sinceOpen": "-3.0 -4.0", "sinceChange": "-4.0"}
        return totals and all(
            Decimal(totals[name]) == -sum(Decimal(d["usdc"]) for d in deltas if d["szi"] in held)
            for name, held in sizes.items()
        )

    eventually(totals_agree)
    exchange.change_market(market.listed, funding_interval_s="3600")


@pytest.mark.parametrize(
    ("sandbox", "key_id", "account"), [(True, "", 7), (False, "issued", 7), (False, "", NOBODY)]
)
def test_a_users_own_address_is_readable_only_in_a_sandbox(sandbox, key_id, account):
    view, address = View(), "0x" + "a" * 40
    view.registry.signers.apply(AddSigner(address, 7, key_id=key_id))
    context = SimpleNamespace(service=SimpleNamespace(view=view), sandbox=sandbox)
    assert OfUser(user=address).account(context) == account


def test_only_a_wallets_address_shows_its_account(market):
    info, user = market.info, market.user
    market.open("BUY", 1)
    market.place("BUY", 1, 90)
    path = f"/accounts/{market.account.account}/agents"
    agent = market.exchange.admin("POST", path, {"name": "bot"})["signer_address"]
    assert info.user_role(user) == {"role": "user"}
    assert info.user_role(agent) == {"role": "agent", "data": {"user": user}}
    assert [pick(each, "name", "address") for each in info.extra_agents(user)] == [("bot", agent)]
    assert pick(info.user_fees(user), "userAddRate", "userCrossRate") == ("0.0002", "0.0005")

    market.exchange.admin("DELETE", f"/signers/{user}")
    assert info.user_role(user) == {"role": "missing"}
    for address in (user, agent, "0x" + "0" * 40):
        assert info.user_state(address)["marginSummary"]["accountValue"] == "0.0"
        assert info.spot_user_state(address) == {"balances": []}
        assert info.open_orders(address) == info.user_fills(address) == []
        assert info.historical_orders(address) == info.user_funding_history(address, 0) == []


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"type": "vaultDetails"}, "unknown type 'vaultDetails'"),
        ({"type": "l2Book", "coin": "NONE"}, "Unknown coin 'NONE'"),
        ({"type": "l2Book", "coin": "BTC", "mantissa": 2}, "`mantissa` needs"),
        ({"type": "openOrders", "user": "0x1"}, "$.user"),
        ({"type": "userFillsByTime", "user": "0x" + "1" * 40}, "`startTime`"),
        ({"type": "meta", "dex": "xyz"}, "$.dex"),
    ],
)
def test_a_bad_query_is_told_why(exchange, query, cause):
    with pytest.raises(ClientError) as raised:
        API(exchange.url, 30).post("/info", query)
    assert raised.value.status_code == 422
    assert cause in raised.value.error_message
