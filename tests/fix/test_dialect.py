"""The dialect against the standard, against Binance's, and against what it must refuse."""

import random
import re
from contextlib import suppress
from xml.etree import ElementTree

import ccxt
import pytest

from api.fix.dictionary import FIELDS, REQUESTS, as_xml
from api.fix.reasons import TEXTS
from schemas.codes import Reason, names
from tests.fix.clients import STANDARD_DICTIONARY, stamp
from tests.fix.orders import BUY, SELL, Trader, funded, has, new_market
from tests.running import eventually, tapeline


def logged_on(raw, account, symbol, comp_id="CLIENT", logon=None):
    client = raw(account, comp_id)
    assert client.log_on(logon)[35] == "A"
    return Trader(client, symbol)


def test_the_dictionary_departs_from_the_standard_only_where_it_means_to():
    ours, standard = ElementTree.fromstring(as_xml()), ElementTree.parse(STANDARD_DICTIONARY)
    known = {field.get("name"): field for field in standard.find("fields")}
    for field in FIELDS.values():
        if int(field.tag) < 5000:
            theirs = known[field.name]
            # The standard's 99 for that one does not fit its own type, which is one character.
            kind = "INT" if field.name == "MassCancelRejectReason" else theirs.get("type")
            assert (field.tag, field.type) == (theirs.get("number"), kind)
            assert field.values.keys() <= {value.get("enum") for value in theirs}

    def names_in(element):
        for part in element.iterfind(".//*"):
            if part.tag == "component":
                yield from names_in(standard.find(f"components/*[@name='{part.get('name')}']"))
            yield part.get("name")

    added = set()
    for message in ours.find("messages"):
        theirs = standard.find(f"messages/*[@msgtype='{message.get('msgtype')}']")
        own = set(names_in(message))
        assert {f.get("name") for f in theirs.findall("field[@required='Y']")} <= own
        added |= {name for name in own - set(names_in(theirs)) if name in known}
    assert added == {"RptSeq", "TransactTime"}  # Both in market data.


def test_every_reason_has_a_plain_text():
    assert TEXTS.keys() == names(Reason).keys()
    assert all(re.fullmatch(r"[a-z_]+: [ -~]+", text) for text in TEXTS.values())


def test_quickfixs_settings_need_the_fix_port():
    assert "must name the FIX port" in tapeline("connect", "quickfix").stderr


def scenario():
    """Which of two traders acts, the name, side, quantity and price of an order, and the act."""
    chance, placed = random.Random(7), []
    for step in range(120):
        action = chance.choice(["GTC"] * 5 + ["IOC", "FOK", "post", "market", "cancel", "shrink"])
        if action in ("cancel", "shrink") and placed:
            who, name, side, _, price = placed.pop(chance.randrange(len(placed)))
            yield who, name, side, 1, price, action
            continue
        order = chance.randrange(2), f"o{step}", chance.choice([BUY, SELL]), chance.randint(2, 9)
        order += (chance.randint(97, 103),)
        placed += [order] if action == "GTC" else []
        yield *order, action if action not in ("cancel", "shrink") else "GTC"


def through_binance(client, symbol, name, side, quantity, price, action):
    named = {"symbol": symbol, "origClientOrderId": name}
    terms = {"symbol": symbol, "newClientOrderId": name, "quantity": quantity}
    terms["side"] = "BUY" if side == BUY else "SELL"
    with suppress(ccxt.ExchangeError):
        if action == "cancel":
            client.private_delete_order(named)
        elif action == "shrink":
            client.request("order/amend/keepPriority", "private", "PUT", named | {"newQty": 1})
        elif action == "market":
            client.private_post_order(terms | {"type": "MARKET"})
        elif action == "post":
            client.private_post_order(terms | {"type": "LIMIT_MAKER", "price": price})
        else:
            client.private_post_order(
                terms | {"type": "LIMIT", "price": price, "timeInForce": action}
            )


def through_fix(trader, name, side, quantity, price, action):
    request_id = f"{name}-{action}" if action in ("cancel", "shrink") else name
    if action == "cancel":
        trader.cancel(name, request_id, side)
    elif action == "shrink":
        trader.replace(name, request_id, side, quantity, price)
    else:
        more = {"IOC": {59: 3}, "FOK": {59: 4}, "post": {18: 6}}.get(action)
        trader.order(name, side, quantity, None if action == "market" else price, more)
    while trader.client.receive().get(11) != request_id:
        pass


def test_binances_dialect_and_fix_give_the_same_trades_and_balances(exchange, raw):
    outcomes = []
    for is_fix in (False, True):
        symbol = new_market(exchange, band=0)
        accounts = [funded(exchange, symbol) for _ in range(2)]
        clients = [exchange.ccxt(account) for account in accounts]
        traders = [logged_on(raw, account, symbol) for account in accounts if is_fix]
        for who, *step in scenario():
            if is_fix:
                through_fix(traders[who], *step)
            else:
                through_binance(clients[who], symbol, *step)
        trades = clients[0].public_get_trades({"symbol": symbol})
        balances = [
            (each["asset"] == "USDT", each["free"], each["locked"])
            for client in clients
            for each in client.private_get_account({"omitZeroBalances": "true"})["balances"]
        ]
        outcomes.append(([(t["price"], t["qty"], t["isBuyerMaker"]) for t in trades], balances))
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0][0]) > 20


def test_a_key_that_only_reads_cannot_trade_and_gets_no_reports(exchange, raw):
    account = exchange.account(USDT=1000)
    key = exchange.key(account, permissions=["read"])
    assert "may trade" in raw(key, "GUARDED").log_on({8013: "Y"})[58]
    reader = logged_on(raw, key, "BTCUSDT", "READER")
    logged_on(raw, account, "BTCUSDT").rest("bid", BUY, 1, 10)
    reader.order("new", BUY, 1, 10)
    reader.replace("bid", "less", BUY, 0.5, 10)
    reader.cancel("bid", "undo", BUY)
    reader.send("q", {11: "all", 530: 7, 60: stamp()})
    for kind in "DGFq":
        reader.expect("j", {372: kind, 380: "6"})
    has(reader.status("bid", BUY), {39: "0", 151: 1})


def test_no_message_shows_or_changes_what_is_another_account_s(exchange, raw):
    """Both have the same SenderCompID, so a session of the one must not serve the other."""
    ada, eve = (logged_on(raw, exchange.account(USDT=1000), "BTCUSDT") for _ in "ae")
    order_id = ada.rest("bid", BUY, 1, 10)[37]
    usual = {55: "BTCUSDT", 54: BUY, 1: ada.client.account.account}
    for name, ids in ("bid", {}), ("any", {37: order_id}), (f"tapeline-{order_id}", {}):
        eve.send("H", usual | ids | {11: name})
        eve.report({150: "I", 39: "8"})
        eve.send("F", usual | ids | {11: "undo", 41: name, 60: stamp()})
        eve.replace(name, "less", BUY, 0.5, 10, usual | ids)
        for _ in "FG":
            eve.expect("9", {102: "1", 39: "8"})
    eve.send("AF", {584: "all", 585: 7})
    eve.report({911: 0})
    eve.send("q", {11: "all", 530: 7, 60: stamp()})
    eve.expect("r", {533: 0})
    eve.send("2", {7: 1, 16: 0})
    assert not [each for each in eve.client.drain() if each.get(150) == "0"]
    has(ada.status("bid", BUY), {39: "0", 151: 1})


def test_rate_limits_are_shared_with_the_other_dialects(exchange, raw):
    symbol = new_market(exchange)
    account = funded(exchange, symbol, tier="standard")
    trader = logged_on(raw, account, symbol)
    for count in range(1001):  # One of the two windows that these may fall in has over 500.
        trader.order(f"o{count}", BUY, 1, "10.001")
    refusals = [m for m in (trader.client.receive() for _ in range(1001)) if m[35] == "j"]
    assert refusals[0][58].startswith("rate_limited: the limit is 500 in 10 s")

    def is_refused_by_both():
        trader.send("AF", {584: "heavy", 585: 7})
        if trader.client.receive()[35] == "j":
            try:
                exchange.ccxt(account).private_get_account()
            except (ccxt.RateLimitExceeded, ccxt.DDoSProtection):
                return True
        return False

    assert any(is_refused_by_both() for _ in range(200))


@pytest.mark.parametrize("is_wanted", [True, False])
def test_cancel_on_disconnect_ends_even_an_order_in_flight(exchange, raw, is_wanted):
    symbol = new_market(exchange)
    account = funded(exchange, symbol)
    copy = logged_on(raw, account, symbol, "COPY", {9406: "Y"})
    trader = logged_on(raw, account, symbol, logon={8013: "Y" if is_wanted else "N"})
    trader.rest("old", BUY, 1, 10)
    trader.replace("old", "new", BUY, 1, 11)
    trader.send("5", {})
    while trader.client.receive():
        pass
    assert [copy.report({})[150] for _ in range(3)] == ["0", "4", "0"]
    if is_wanted:
        assert copy.report({11: "new", 150: "4"})[58].startswith("cancel_timer")
    has(copy.status("new", BUY), {39: "4" if is_wanted else "0"})


def test_fuzzed_values_are_each_answered_within_the_dictionary(exchange, raw):
    symbol, chance = new_market(exchange), random.Random(1)
    trader = logged_on(raw, funded(exchange, symbol), symbol)
    odd = ["0", "-1", "1e99", "9" * 30, "0.000000000001", "NaN", "\xb2", "\0", "=", " ", "6 E", "Y"]
    odd += ["x" * 500, "'; --", "19700101-00:00:00", "99991231-23:59:60", "tapeline-1", "1", "3"]
    usual = {55: symbol, 54: BUY, 60: stamp(), 40: 2, 38: 2, 44: 10, 530: 1, 585: 7, 559: 0}
    usual |= {584: "a", 320: "b", 262: "c", 263: 0, 264: 1}
    for step in range(1500):
        kind = chance.choice([*"DDDDGGF", *REQUESTS])
        tags = [int(member.field.tag) for member in REQUESTS[kind] if not member.group]
        known = usual | {11: f"n{step}", 41: f"n{step - chance.randint(1, 4)}", 44: 10 + step % 2}
        body = {tag: known[tag] for tag in tags if tag in known}
        body |= {tag: chance.choice(odd) for tag in chance.sample(tags, chance.randrange(3))}
        groups = {267: 1, 269: chance.choice(odd), 146: 1, 55: symbol} if kind == "V" else {}
        trader.client.send(kind, body | groups)
    trader.client.send("x", {320: "end", 559: 4})
    answers = []
    while (message := trader.client.receive()).get(320) != "end":
        answers.append(message)
    eventually(lambda: answers.extend(trader.client.drain()) or len(answers) >= 1500)
    assert {message[35] for message in answers} >= {*"389ryWY"}
    fields = {int(field.tag): field for field in FIELDS.values()}
    for tag, value in (pair for message in answers for pair in message.pairs):
        assert value
        assert not fields[tag].values or set(value.split()) <= fields[tag].values.keys()
    assert "Traceback" not in exchange.output


def test_a_key_that_only_reads_cannot_reset_a_session_that_trades(exchange, raw):
    account = exchange.account(USDT=1000)
    trader = logged_on(raw, account, "BTCUSDT")
    trader.rest("bid", BUY, 1, 10)
    assert exchange.metric("sockets") >= 1
    trader.send("5", {})
    trader.expect("5", {})
    reader = raw(exchange.key(account, permissions=["read"]))
    assert "another SenderCompID" in reader.log_on({141: "Y"})[58]
    back = Trader(raw(account, number=trader.client.number), "BTCUSDT")
    back.client.log_on()
    back.send("2", {7: 2, 16: 2})
    back.report({11: "bid", 43: "Y"})


def test_the_timer_of_a_past_connection_spares_the_orders_of_the_next(exchange, raw):
    account = exchange.account(USDT=1000)
    first = logged_on(raw, account, "BTCUSDT", logon={8013: "Y", 108: 1})  # A timer of 3 s.
    first.send("5", {})
    first.expect("5", {})
    back = logged_on(raw, account, "BTCUSDT", logon={141: "Y"})
    back.rest("bid", BUY, 1, 10, {59: 6, 126: stamp(3.5)})
    back.report({150: "C"})
