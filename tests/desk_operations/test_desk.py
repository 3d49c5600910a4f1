"""One running exchange with a dealer market, as its traders, operators and consumers see it.

The fixture `day` trades once, so that each test can also run alone.
"""

import json
from collections import Counter, defaultdict
from contextlib import closing, suppress
from decimal import Decimal
from types import SimpleNamespace

import ccxt
import pytest
from jsonschema import Draft202012Validator

from schemas.batches import EventBatch
from schemas.desk_notes import ConfigureDesk
from schemas.note_codec import read_notes
from sinks.topics.desk_messages import DESK_TOPICS
from tapeline.errors import UserError
from tests.desk_operations.venue import Venue
from tests.running import Running, eventually, output_of
from tests.topics.test_topics import SCHEMAS, encoded

pytestmark = pytest.mark.xdist_group("desk_operations")

PAIR = "BTC/USDT:USDT"
CONFIG = """
[[markets]]
base = "BTC"
quote = "USDT"
tick = 1
lot = 0.0001
coin = "BTC"
"""


def desk(exchange):
    return exchange.admin("GET", "/desk")


def market(exchange):
    return desk(exchange)["markets"][0]


def configure(exchange, **changes):
    answer = exchange.admin("PATCH", "/desk/settings", changes)
    return {setting["name"]: setting["value"] for setting in answer}


def cli(exchange, *arguments):
    return output_of("desk", *arguments, "--data", exchange.folder.root)


def trader(exchange, funds):
    account = exchange.admin("POST", "/accounts", {"fund_futures": {"USDT": funds}})
    client = exchange.ccxt(SimpleNamespace(**account), futures=True)
    return account["account"], client


def from_history(call, *arguments):
    """On a busy machine the store lags, and the gateway says to try again."""

    def answer():
        with suppress(ccxt.OperationFailed):
            return call(*arguments)

    return eventually(answer)


def ended(client, order):
    eventually(lambda: not client.fetch_open_orders(PAIR))
    return from_history(client.fetch_order, order["id"], PAIR)


def refusal(call, *arguments):
    with pytest.raises(ccxt.ExchangeError) as caught:
        call(*arguments)
    return caught.value


def batches(exchange):
    found = []
    with closing(exchange.folder.events.reader(None)) as reader:
        while records := reader.read():
            found += [EventBatch.decode(record.payload) for record in records]
    return found


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    (config := folder / "config.toml").write_text(CONFIG)
    with Running(folder / "data", "--config", config) as running:
        yield running
        assert "Traceback" not in running.output


@pytest.fixture(scope="module")
def day(exchange, tmp_path_factory):
    seen = SimpleNamespace()
    with Venue(exchange.folder, tmp_path_factory.mktemp("venue") / "view") as venue:
        seen.account, client = trader(exchange, "100000")
        open_the_desk(exchange, client, seen)
        trade_on_both_routes(exchange, client, venue, seen)
        grow_until_hedged(exchange, client, venue, seen)
        be_refused(exchange, client, venue, seen)
        be_liquidated(exchange, venue, seen)
        trip_the_breaker(exchange, client, venue, seen)
    return seen


def open_the_desk(exchange, client, seen):
    eventually(lambda: desk(exchange)["held_by"] and not market(exchange)["quote_stale"])
    seen.unfunded = desk(exchange)
    configure(exchange, quote_lasts_ms=10_000, hedge_from="50,000", reserve_share="0%")
    seen.no_reserve = refusal(client.create_order, PAIR, "market", "buy", 0.0001)
    exchange.admin("POST", "/desk/reserve", {"amount": "500000"})
    eventually(lambda: desk(exchange)["mode"] == "NORMAL_MODE")


def trade_on_both_routes(exchange, client, venue, seen):
    seen.internal = client.create_order(PAIR, "market", "buy", 0.1)
    venue.is_answering = False
    seen.sent = client.create_order(PAIR, "limit", "buy", 1, 50_100)
    seen.cancel = refusal(client.cancel_order, seen.sent["id"], PAIR)
    seen.at_venue = desk(exchange)["venue_orders"]
    venue.is_answering = True
    seen.routed = ended(client, seen.sent)
    eventually(lambda: not desk(exchange)["venue_orders"])


def grow_until_hedged(exchange, client, venue, seen):
    configure(exchange, mode="BETTING_MODE")
    exchange.change_market("BTCUSDT-PERP", spread="0.001")
    venue.error = "no margin"
    seen.wider = client.create_order(PAIR, "market", "buy", 0.9)
    eventually(lambda: any(b"no margin" in batch.notes for batch in batches(exchange)))
    venue.error = ""
    eventually(lambda: market(exchange)["hedge_held"] != "0")
    seen.hedged, seen.position = desk(exchange), client.fetch_positions([PAIR])[0]
    seen.state = exchange.admin("GET", f"/desk/accounts/{seen.account}")
    seen.open_interest = client.fetch_open_interest(PAIR)["openInterestAmount"]
    seen.hedge_metric = exchange.metric("desk_hedge_held", symbol="BTCUSDT-PERP")
    seen.book, seen.trades = (
        client.fetch_order_book(PAIR),
        from_history(client.fetch_my_trades, PAIR),
    )


def be_refused(exchange, client, venue, seen):
    seen.refusals, venue.trading_equity = {}, 2000
    eventually(lambda: not desk(exchange)["venue_accounts"][0]["takes_new_risk"])
    for code, name, value, usual, size in [
        ("RISK_EXPOSURE_EXCEED", "max_exposure", 51_000, 10**6, 0.1),
        ("DAILY_LIMIT_EXCEED", "daily_volume", 1, 10**7, 0.1),
        ("ROUTING_MODE_HL_ONLY", "mode", "HL_MODE", "BETTING_MODE", 0.0001),
        ("HL_ACCOUNT_MARGIN_LOW", "mode", "HL_MODE", "BETTING_MODE", 0.1),
    ]:
        configure(exchange, **{name: value})
        seen.refusals[code] = refusal(client.create_order, PAIR, "market", "buy", size)
        configure(exchange, **{name: usual})
    venue.trading_equity = 500_000


def be_liquidated(exchange, venue, seen):
    seen.loser, client = trader(exchange, "560")
    client.set_leverage(10, PAIR)
    client.create_order(PAIR, "market", "sell", 0.1)
    venue.price = 54_800
    eventually(
        lambda: b"LIQUIDATION_EXECUTED" in b"".join(encoded([batches(exchange)])["ledger.events"])
    )


def trip_the_breaker(exchange, client, venue, seen):
    """Users are long, and only half of it is hedged. It rises on, in case a new hour begins."""

    def is_tripped():
        venue.price += 1
        return desk(exchange)["held_by"]

    configure(exchange, hourly_loss=1)
    eventually(is_tripped)
    seen.tripped = desk(exchange)
    seen.while_tripped = client.create_order(PAIR, "market", "buy", 0.01)
    ended(client, seen.while_tripped)
    eventually(lambda: "loss limit" in str(exchange.admin("GET", "/alerts")))
    configure(exchange, hourly_loss=25_000)
    eventually(lambda: not desk(exchange)["held_by"])


@pytest.fixture(scope="module")
def told(exchange, day):
    """The desk's messages, by kind."""
    values, by_kind = encoded([batches(exchange)]), defaultdict(list)
    for name in DESK_TOPICS:
        for message in map(json.loads, values[name]):
            by_kind[message["message"]].append(message)
    return by_kind


def test_a_dealer_market_has_cautious_defaults(exchange):
    terms = exchange.admin("GET", "/markets/BTCUSDT-PERP")
    assert max(tier["max_leverage"] for tier in terms["margin_tiers"]) == 10
    assert (terms["funding_interval_s"], terms["band"], terms["venue_min"]) == (
        "3600",
        "0.02",
        "11",
    )
    for new, cause in [
        ({"coin": "BTC"}, "BTC has a dealer market already"),
        ({"coin": "ETH", "quote": "USDC"}, "settles in USDT"),
        ({"coin": "ETH", "perpetual": False}, "only a perpetual"),
        ({"coin": "ETH", "spread": "0.02"}, "from 0 to 1%"),
        ({"spread": "0.001"}, "only a dealer market"),
    ]:
        with pytest.raises(UserError, match=cause):
            exchange.list_market("ETH", **new)


def test_an_empty_reserve_holds_the_desk_at_the_venue_and_alerts(exchange, day):
    shown = [day.unfunded[name] for name in ("mode", "chosen_mode", "held_by")]
    assert shown == ["HL_MODE", "NORMAL_MODE", "RISK_RESERVE_LOW"]
    assert "RISK_RESERVE_LOW" in str(day.no_reserve)
    assert "the risk reserve is below its minimum" in str(exchange.admin("GET", "/alerts"))


def test_a_loss_trips_the_breaker_and_new_risk_goes_to_the_venue(day):
    assert (day.tripped["mode"], day.tripped["chosen_mode"]) == ("HL_MODE", "BETTING_MODE")
    assert day.tripped["breaker_open_until_ms"] % 3_600_000 == 0
    assert day.while_tripped["status"] == "open"  # The house would have filled it at once.


def test_ccxt_trades_on_both_routes(day):
    assert (day.internal["status"], day.internal["average"]) == ("closed", 50_012)
    assert (day.sent["status"], day.routed["status"]) == ("open", "closed")
    assert (day.routed["average"], day.wider["average"]) == (50_001, 50_052)
    assert [trade["amount"] for trade in day.trades] == [0.1, 1, 0.9]
    assert day.book["asks"][0][0] == 50_052
    assert day.position["contracts"] == day.open_interest == 2


def test_a_cancel_of_an_order_at_the_venue_is_explained(day):
    assert not isinstance(day.cancel, ccxt.OrderNotFound)
    assert "may still fill" in str(day.cancel)
    [order] = day.at_venue
    assert (order["order_id"], order["venue_account"]) == (int(day.sent["id"]), "trading")


def test_the_risk_flow_hedges_in_the_users_direction(day):
    [shown] = day.hedged["markets"]
    assert (shown["users_net"], shown["exposure"], shown["routed_net"]) == ("1", "50000", "1")
    assert (shown["hedge_wanted"], shown["hedge_held"], day.hedge_metric) == ("0.5", "0.5", 0.5)
    profit = {"spread": "47", "position": "1", "hedge": "-0.5", "funding": "0", "fees": "58.0294"}
    assert day.hedged["profit"] == profit
    [position] = day.state["positions"]
    assert (position["internal"], position["routed"]) == ("1", "1")
    assert Decimal(day.state["total_equity"]) == 100_000 - Decimal("60.0294") - 49


def test_refusals_carry_their_codes(day, told):
    assert [code for code, error in day.refusals.items() if code not in str(error)] == []
    codes = [message["error_code"] for message in told["ORDER_REJECTED"]]
    assert codes == ["RISK_RESERVE_LOW", *day.refusals]


def test_the_messages_tell_the_day(day, told):
    answers = told["ORDER_APPROVED"] + told["ORDER_REJECTED"]
    assert Counter(m["request_id"] for m in answers) == Counter(
        {message["request_id"] for message in told["ORDER_SUBMITTED"]}
    )
    routes = [message["routes"] for message in told["ORDER_APPROVED"]]
    assert routes == [["INTERNAL"], ["HYPERLIQUID"], ["INTERNAL"], ["INTERNAL"], ["HYPERLIQUID"]]
    changes = [(m["net_internal"], m["net_hyperliquid"]) for m in told["EXPOSURE_CHANGED"]]
    assert changes[:4] == [("0.1", "0"), ("0.1", "1"), ("1", "1"), ("0.9", "1")]
    assert told["EXPOSURE_CHANGED"][-2]["event_type"] == "LIQUIDATED"
    failed, completed = told["HEDGE_FAILED"][0], told["HEDGE_COMPLETED"][0]
    assert (failed["reason"], completed["notional"]) == ("no margin", "25000.5")
    jobs = {message["hedge_job_id"] for message in told["HEDGE_INSTRUCTION"]}
    assert {failed["hedge_job_id"], completed["hedge_job_id"]} <= jobs
    begun, done = told["LIQUIDATION_COMMAND"][0], told["LIQUIDATION_EXECUTED"][0]
    assert (begun["command_id"], begun["account"]) == (done["command_id"], day.loser)
    assert (done["symbols"], Decimal(done["realised_profit"]) < 0) == (["BTCUSDT-PERP"], True)
    assert [(m["new_mode"], m["trigger_reason"]) for m in told["ROUTING_MODE_CHANGED"][:3]] == [
        ("HL_MODE", "RISK_RESERVE_LOW"),
        ("NORMAL_MODE", "RULE_CLEARED"),
        ("BETTING_MODE", "OPERATOR"),
    ]


def test_topics_fit_their_schemas_wherever_the_publisher_restarts(exchange, day):
    events = batches(exchange)
    values = encoded([events])
    assert encoded([events[at : at + 9] for at in range(0, len(events), 9)]) == values
    for name, schema in json.loads(SCHEMAS)["$defs"].items():
        if name.startswith("wallet."):  # This exchange has no chain.
            continue
        validator = Draft202012Validator(schema)
        messages = [json.loads(value) for value in values[name]]
        assert [message["sequence"] for message in messages] == [*range(1, len(messages) + 1)]
        assert not validator.is_valid(messages[0] | {"command": "1"})
        for message in messages:
            validator.validate(message)
    assert all(json.loads(value)["order_id"] for value in values["order.lifecycle"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hedge_ratio": "95%"}, "hedge_ratio: it must be from 0.1 to 0.9, not 95%"),
        ({"normal_limit": "10,5"}, "normal_limit: .* from 1000 to 100000"),
        ({"min_margin": "300"}, "min_margin: it must be from 1 to 20"),
        ({"normal_limit": 60_000}, "betting_limit must not be below normal_limit"),
        ({"hedge_ratio": "0.85"}, "top_hedge_ratio must not be below hedge_ratio"),
        ({"daily_loss": 1, "mode": "fast"}, "mode: it must be one of HL_MODE"),
        ({"hedge_ratio_ppm": 1}, "unknown setting 'hedge_ratio_ppm'"),
        ({"daily_loss": True}, "daily_loss: give a whole number"),
        ({}, "name something to change"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(exchange, changes, cause):
    before = exchange.admin("GET", "/desk/settings")
    with pytest.raises(UserError, match=cause):
        configure(exchange, **changes)
    assert exchange.admin("GET", "/desk/settings") == before


def test_settings_are_logged_with_their_operator_and_outlast_a_kill(exchange, day):
    assert "0.6" in cli(exchange, "set", "hedge_ratio=60%", "min_margin=250%")
    notes = [note for batch in batches(exchange) for _, note in read_notes(batch.notes)]
    last = [note for note in notes if isinstance(note, ConfigureDesk)][-1]
    assert last.changes == {"hedge_ratio_ppm": 600_000, "min_margin_percent": 250}
    assert last.operator
    before = exchange.admin("GET", "/desk/settings"), desk(exchange)["reserve"]
    exchange.kill()
    exchange.start()
    assert (json.loads(cli(exchange, "settings", "--json")), desk(exchange)["reserve"]) == before
    status = cli(exchange, "status")
    assert [word for word in ("BETTING_MODE", "BTCUSDT-PERP", "Spread") if word not in status] == []
