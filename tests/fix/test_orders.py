"""QuickFIX, validating against our dictionary, trades through every message."""

import pytest

from api.fix.dictionary import as_xml
from tests.fix.clients import stamp
from tests.fix.orders import BUY, SELL, Trader, funded, has, new_market, new_perpetual


@pytest.fixture
def symbol(exchange):
    return new_market(exchange)


@pytest.fixture
def validating(initiator, tmp_path):
    (path := tmp_path / "tapeline.xml").write_text(as_xml())
    return lambda account, **options: initiator(account, dictionary=path, **options)


@pytest.fixture
def trader(exchange, validating, symbol):
    return Trader(validating(funded(exchange, symbol)), symbol)


@pytest.fixture
def other(exchange, raw, symbol):
    client = raw(funded(exchange, symbol))
    client.log_on()
    return Trader(client, symbol)


def test_every_kind_of_order_and_its_reports(trader, other):
    other.rest("a", SELL, 1, 100)
    other.rest("b", SELL, 5, 101, {111: 2})
    trader.rest("market", BUY, 3)
    fill = {150: "F", 39: "1", 32: 1, 31: 100, 14: 1, 151: 2, 6: 100}
    trader.report(fill | {12: 0.001, 479: trader.symbol.removesuffix("USDT"), 851: "2"})
    trader.report({39: "2", 32: 2, 31: 101, 14: 3, 151: 0, 6: "100.666666666667"})
    other.report({11: "a", 39: "2", 12: 0.1, 479: "USDT", 851: "1"})
    other.report({11: "b", 39: "1", 111: 2, 151: 3})

    trader.rest("amount", BUY, None, more={152: 50.5})
    trader.report({39: "2", 152: 50.5, 14: 0.5})
    trader.order("post", BUY, 1, 101, {18: "6"})
    assert trader.report({150: "8", 39: "8", 18: "6"})[58].startswith("would_take")
    trader.rest("fok", BUY, 9, 101, {59: 4})
    trader.report({150: "C", 59: "4", 14: 0, 151: 0})

    has(trader.rest("stop", BUY, 1, more={40: 3, 99: 102}), {40: "3", 99: 102, 636: "N"})
    has(trader.rest("limit", SELL, 1, 90, {40: 4, 99: 91}), {40: "4", 44: 90})
    has(trader.rest("profit", SELL, 1, more={40: "J", 99: 200}), {40: "J", 44: None})
    other.order("c", SELL, 1.5, 102)
    while other.report({})[11] != "c":
        pass
    trader.rest("ioc", BUY, 3, 102, {59: 3})
    while (report := trader.report({}))[11] == "ioc":
        last = report
    has(last, {39: "2", 59: "3"})
    has(report, {11: "stop", 150: "D", 636: "Y"})
    trader.report({11: "stop", 39: "2", 31: 102})

    trader.rest("own", SELL, 1, 110)
    trader.rest("self", BUY, 1, 110, {7928: "T"})
    assert trader.report({11: "self", 150: "C", 7928: "T"})[58].startswith("self_trade")
    until = stamp(1)
    has(trader.rest("dated", BUY, 1, 50, {59: 6, 126: until}), {59: "6", 126: until})
    assert trader.report({11: "dated", 151: 0})[58].startswith("time_up")
    exec_ids = [report[17] for report in trader.client.received]
    assert len(set(exec_ids)) == len(exec_ids)


def test_refusals_name_their_cause(trader):
    trader.rest("taken", BUY, 1, 10)
    for quantity, price, more, code, cause in [
        (1, 10, {55: "NONE"}, "1", "unknown_market"),
        (999, 9999, {}, "3", "insufficient_funds"),
        (1, "10.001", {}, "99", "bad_price"),
        (None, 10, {}, "13", "bad_quantity"),
        (1, 10, {18: "6 E"}, "11", "bad_terms"),
        (1, 10, {59: 6}, "99", "bad_expiry"),
        (1, 10, {40: 4}, "99", "bad_stop_price"),
    ]:
        trader.order("new", BUY, quantity, price, more)
        assert trader.report({150: "8", 39: "8", 103: code})[58].startswith(cause)
    for price in (10, 11):
        trader.order("taken", BUY, 1, price)
        trader.report({150: "8", 103: "6", 39: "0", 44: 10})
    trader.order("day", BUY, 1, 10, {59: 0})
    trader.expect("3", {371: "59", 373: "5"})


def test_a_chain_of_replacements_keeps_its_totals_and_its_place_while_it_shrinks(trader, other):
    first = trader.rest("c1", SELL, 10, 100)
    trader.rest("behind", SELL, 1, 100)
    trader.replace("c1", "c2", SELL, 8, 100)
    trader.report({150: "5", 11: "c2", 41: "c1", 37: first[37], 38: 8, 151: 8})
    other.order("x", BUY, 2, 100)
    trader.report({150: "F", 11: "c2", 14: 2, 151: 6})

    trader.replace("c2", "c3", SELL, 9, 103)
    trader.replace("c3", "c4", SELL, 7, 99)
    trader.report({150: "5", 11: "c3", 41: "c2", 39: "1", 38: 9, 14: 2, 151: 7, 6: 100})
    trader.report({150: "5", 11: "c4", 41: "c3", 44: 99, 38: 7, 14: 2, 151: 5})
    other.order("y", BUY, 2, 99)
    trader.report({150: "F", 11: "c4", 14: 4, 151: 3, 6: 99.5})
    trader.replace("c4", "c5", SELL, 4, 99)
    trader.expect("9", {11: "c5", 41: "c4", 39: "1", 434: "2"})
    trader.replace("c4", "behind", SELL, 6, 99)
    trader.expect("9", {102: "6"})
    trader.replace("c4", "c5", SELL, 6, 99)
    trader.report({150: "5", 11: "c5", 38: 6, 151: 2})
    trader.order("c5", SELL, 1, 200)
    trader.report({150: "8", 103: "6", 39: "1"})

    trader.cancel("c5", "c6", SELL)
    trader.report({150: "4", 11: "c6", 41: "c5", 14: 4, 151: 0})
    has(trader.status("c5", SELL), {39: "4", 14: 4, 6: 99.5, 17: "0"})
    trader.cancel("c5", "c7", SELL)
    trader.expect("9", {102: "0", 39: "4", 434: "1"})
    trader.cancel("never", "c8", SELL)
    trader.expect("9", {102: "1", 39: "8", 37: "NONE"})


@pytest.mark.parametrize(("quantity", "more"), [(1, {18: "6"}), (5000, {})])
def test_a_replacement_that_fails_after_its_cancel_tells_of_both(trader, other, quantity, more):
    other.rest("ask", SELL, 1, 100)
    trader.order("old", BUY, 1, 90)
    trader.replace("old", "new", BUY, quantity, 100, more)
    trader.report({150: "0", 11: "old"})
    trader.report({150: "4", 11: "old"})
    trader.expect("9", {11: "new", 41: "old", 39: "4"})
    has(trader.status("new", BUY), {11: "new", 39: "8"})


def test_mass_status_and_mass_cancel(exchange, trader):
    elsewhere = new_market(exchange)
    trader.order("a", BUY, 1, 10)
    trader.order("b", BUY, 1, 10, {55: elsewhere})
    trader.order("c", BUY, 1, 10)
    trader.cancel("c", "undo", BUY)
    trader.send("AF", {584: "all", 585: 7})
    assert [trader.report({})[11] for _ in range(4)] == ["a", "b", "c", "undo"]
    trader.report({150: "I", 11: "a", 584: "all", 911: 2, 912: "N"})
    trader.report({150: "I", 11: "b", 912: "Y"})
    for kind, symbol, name in [("1", elsewhere, "b"), ("7", None, "a")]:
        trader.send("q", {11: f"mass{kind}", 530: kind, 55: symbol, 60: stamp()})
        trader.report({150: "4", 11: name})
        trader.expect("r", {531: kind, 533: 1})
    trader.send("q", {11: "nowhere", 530: 1, 60: stamp()})
    trader.expect("r", {531: "0", 532: "1"})
    trader.send("AF", {584: "none", 585: 1, 55: elsewhere})
    trader.report({584: "none", 911: 0, 912: "Y"})


def test_a_drop_copy_has_every_dialects_reports_and_cannot_trade(exchange, validating, trader):
    account, symbol = trader.client.account, trader.symbol
    copy = Trader(validating(account, logon={9406: "Y"}), symbol)
    placed = trader.rest("fix", BUY, 1, 10)
    copy.report({17: placed[17], 11: "fix", 797: "Y"})
    terms = {"symbol": symbol, "side": "SELL", "type": "LIMIT_MAKER", "quantity": 1, "price": 20}
    answer = exchange.ccxt(account).private_post_order(terms)
    copy.report({11: answer["clientOrderId"], 37: str(answer["orderId"]), 18: "6"})
    copy.cancel("fix", "undo", BUY)
    copy.expect("j", {380: "6", 372: "F", 379: "undo"})
    exchange.change_account(account, frozen=True)
    assert all(copy.report({150: "4"})[58].startswith("by_operator") for _ in range(2))


def test_perpetuals_move_reduce_and_are_liquidated(exchange, validating):
    symbol = new_perpetual(exchange, 100)
    traders = []
    for margin in (60, 10_000):
        account = exchange.account(USDT=margin)
        transfer = {"type": "MAIN_UMFUTURE", "asset": "USDT", "amount": margin}
        exchange.ccxt(account).sapi_post_asset_transfer(transfer)
        traders.append(Trader(validating(account), symbol))
    long, short = traders
    first = short.rest("s1", SELL, 5, 101)
    short.replace("s1", "s2", SELL, 10, 100)
    short.report({150: "5", 11: "s2", 41: "s1", 37: first[37], 44: 100, 38: 10})
    long.order("early", SELL, 1, 104, {18: "E"})
    assert long.report({150: "8"})[58].startswith("nothing_to_reduce")
    long.rest("open", BUY, 10, 100)
    assert float(long.report({39: "2", 479: "USDT"})[12]) > 0
    has(long.rest("close", SELL, 10, 104, {18: "E"}), {18: "E"})
    short.report({11: "s2", 39: "2"})
    short.rest("bid", BUY, 10, 94.5)
    exchange.set_index(symbol, 94.5)
    while (report := long.report({}))[150] != "F":
        assert report[58].startswith("liquidat")
    assert report[58].startswith("liquidation")


def test_the_security_list(exchange, trader):
    trader.send("x", {320: "one", 559: 0, 55: trader.symbol})
    trader.expect("y", {560: "0", 146: 1, 55: trader.symbol, 167: "FOR", 6969: 0.01, 561: 0.0001})
    trader.send("x", {320: "all", 559: 4})
    listed = [market["symbol"] for market in exchange.admin("GET", "/markets")]
    assert sorted(trader.expect("y", {320: "all"}).all(55)) == sorted(listed)
    trader.send("x", {320: "none", 559: 0, 55: "NONE"})
    trader.expect("y", {560: "2"})


def request_book(client, request_id, symbol, depth=0, kind=1, types="012", more=None):
    groups = {267: [{269: each} for each in types], 146: [{55: symbol}]}
    client.send("V", {262: request_id, 263: kind, 264: depth} | (more or {}), groups)


def entries(message, first_tag):
    found = []
    for tag, value in message.pairs:
        found += [{}] if tag == first_tag else []
        if found:
            found[-1][tag] = value
    return found


def book_in(snapshot):
    return {(entry[269], entry[270]): entry[271] for entry in entries(snapshot, 269)}


@pytest.mark.parametrize("depth", [0, 1, 5])
def test_increments_lead_from_one_snapshot_to_the_next(trader, other, depth):
    client, symbol = trader.client, trader.symbol
    other.rest("first", BUY, 1, 95)
    request_book(client, "live", symbol, depth)
    snapshot = trader.expect("W", {262: "live", 268: 1})
    book, sequence, trades = book_in(snapshot), int(snapshot[83]), []
    for step in range(40):
        side, away = (BUY, -1) if step % 2 else (SELL, 1)
        other.order(f"o{step}", side, 1 + step % 3, 100 + away * (step * 7 % 11 - 1))
        while other.client.receive().get(11) != f"o{step}":
            pass
    trader.order("take", BUY, 2.5)
    while client.receive().get(39) != "2":
        pass
    request_book(client, "check", symbol, depth, kind=0)
    while client.receive().get(262) != "check":
        pass
    for message in (each for each in client.received if each[35] == "X"):
        for entry in entries(message, 279):
            assert int(entry[83]) == (sequence := sequence + 1)
            key = entry[269], entry[270]
            if entry[269] == "2":
                trades.append(entry)
                continue
            assert (key in book) == (entry[279] != "0")
            book[key] = entry[271]
            if entry[279] == "2":
                del book[key]
            assert not depth or sum(side == key[0] for side, _ in book) <= depth
    assert book == book_in(has(client.received[-1], {83: sequence}))
    assert sum(float(trade[271]) for trade in trades if trade[5797] == BUY) == 2.5

    request_book(client, "live", symbol, kind=2)
    trader.rest("unseen", BUY, 1, 98.5)
    has(trader.status("unseen", BUY), {39: "0"})


def test_market_data_rejects(trader):
    request_book(trader.client, "taken", trader.symbol)
    trader.expect("W", {268: 0})
    for terms, code in [
        ({"request_id": "taken"}, "1"),
        ({"symbol": "NONE"}, "0"),
        ({"depth": 3}, "5"),
        ({"more": {265: 0}}, "6"),
        ({"more": {266: "N"}}, "7"),
        ({"types": "04"}, "8"),
        ({"kind": 2}, None),
    ]:
        request_book(trader.client, **{"request_id": "new", "symbol": trader.symbol} | terms)
        trader.expect("Y", {281: code})
