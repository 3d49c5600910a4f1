"""The worker against a second exchange, with every fault between them."""

import json
import os
import signal
from contextlib import contextmanager
from decimal import Decimal

import pytest
from msgspec.structs import replace

from connectors.hyperliquid.coin import cloid_of
from monitoring.clock import now_ms
from schemas.codes import House
from schemas.desk_notes import Quote, VenueBalance, VenueDone, VenueFill, VenueFunding, VenueOrder
from schemas.notes import Alert
from schemas.perpetual_notes import SetMark
from tapeline.audit import run
from tapeline.audit.schedule import reconcile
from tapeline.errors import UserError
from tapeline.plan import Plan, read_config
from tapeline.venue import recall_venue
from tests.api.clients import send
from tests.pausing import paused_roles
from tests.running import eventually, role_process, tapeline
from tests.venue.pair import LISTED, SYMBOL
from tests.venue.proxy import after, altered, answer_with, hang, take_and_hang

SIZE, LOTS = Decimal("0.3"), 3000


@pytest.fixture
def audit(desk, monkeypatch):
    """The venue's check alone."""
    monkeypatch.setattr(run, "CHECKS", [])
    monkeypatch.setattr("tapeline.audit.venue._TRIES", 1)
    folder = desk.running.folder
    patient = replace(recall_venue(folder), timeout_ms=30_000)
    monkeypatch.setattr(run, "recall_venue", lambda _: patient)

    def result():
        whole = run.Audit(folder, run.Bookmark(), folder.events.last_number(), is_running=True)
        return whole.run().checks[-1]

    return result


@pytest.fixture
def check(desk, venue, proxy, user, audit):
    """That an order ended so, was only ever sent as one action, and is the same on both sides."""

    def ended(order, lots=LOTS):
        done, cloid = desk.end_of(order), cloid_of(order)
        proxy.mend()
        theirs = [f for f in venue.ask("userFills", "trading") if f.get("cloid") == cloid]
        assert done.filled_lots == sum(fill.lots for fill in desk.fills_of(order)) == lots
        assert len(theirs) == len(desk.fills_of(order))
        assert sum(Decimal(f["sz"]) for f in theirs) == desk.position(user) == Decimal(lots) / 10**4
        assert len({body for body in proxy.orders if cloid.encode() in body}) == 1
        assert user.ok("GET", "openOrders") == []
        assert (result := audit()).outcome == "passed", result
        return done

    return ended


def sendings(proxy, order):
    return [body for body in proxy.orders if cloid_of(order).encode() in body]


def test_a_routed_order_fills_at_the_venues_prices(desk, venue, proxy, user, check):
    check(order := desk.route(user))
    assert [(f.price_ticks, f.lots) for f in desk.fills_of(order)] == [
        (500_010, 1000),
        (500_020, 2000),
    ]
    [held] = venue.ask("clearinghouseState", "trading")["assetPositions"]
    assert held["position"]["leverage"] == {"type": "cross", "value": 10}
    sent = json.loads(sendings(proxy, order)[0])
    assert (sent["nonce"], sent["expiresAfter"]) == (order.nonce_ms, order.expires_ms)


def test_marks_are_the_venues_and_the_sandbox_leaves_them_alone(desk, user):
    mark = eventually(lambda: desk.notes(SetMark))[-1]
    assert mark.index_ticks == 500_000
    assert mark.venue_rate_e8 > 0
    assert {each.operator for each in desk.notes(SetMark)} == {"index:venue"}
    with pytest.raises(UserError, match="takes its index from a feed"):
        desk.running.set_index(LISTED, 1)


def test_an_order_that_times_out_after_the_venue_took_it_is_not_placed_again(
    desk, proxy, user, check
):
    proxy.once["order"].append(take_and_hang)
    proxy.once["orderStatus"].append(answer_with(200, {"status": "unknownOid"}))  # A lagging node.
    check(order := desk.route(user))
    assert len(sendings(proxy, order)) > 1


def test_an_order_lost_on_the_way_or_throttled_is_sent_again_unchanged(desk, proxy, user, check):
    proxy.once["order"] += [hang, answer_with(429), answer_with(502), answer_with(200, "nonsense")]
    proxy.once["orderStatus"].append(answer_with(429))
    check(order := desk.route(user))
    assert len(sendings(proxy, order)) >= 5


def test_an_order_is_given_up_only_by_the_venues_clock(desk, venue, proxy, user, check):
    desk.configure(venue_order_lasts_ms=1000)
    proxy.always["order"] = hang
    asked_ms = []
    proxy.always["clearinghouseState"] = altered(
        lambda state: asked_ms.append(now_ms()) or state | {"time": state["time"] - 60_000}
    )
    order = desk.route(user)
    eventually(lambda: sum(time_ms > order.expires_ms + 2000 for time_ms in asked_ms) >= 2)
    assert order.id not in [done.venue_order for done in desk.notes(VenueDone)]
    del proxy.always["clearinghouseState"]
    desk.end_of(order)
    _, late = send(venue.running, "POST", "/exchange", sendings(proxy, order)[0])
    assert late["status"] == "err"
    assert "expired" in check(order, lots=0).error


def test_a_partial_fill_gives_the_user_that_part(desk, venue, proxy, user, check):
    proxy.once["order"].append(after(lambda: venue.quote(50_000, asks=["0.07"]), take_and_hang))
    proxy.always["order"] = hang
    check(desk.route(user), lots=700)


def test_a_refused_order_ends_with_the_venues_words(desk, venue, proxy, user, check):
    proxy.always["order"] = after(lambda: venue.quote(50_000, asks=[]))
    assert check(desk.route(user), lots=0).error


def test_a_refusal_is_not_believed_while_a_copy_could_be_taken(desk, venue, proxy, user, check):
    proxy.always["order"] = answer_with(200, {"status": "err", "response": "Too many requests"})
    proxy.once["orderStatus"].append(
        after(
            lambda: send(venue.running, "POST", "/exchange", proxy.orders[-1]),
            answer_with(200, {"status": "unknownOid"}),
        )
    )
    check(desk.route(user))


def test_fills_while_the_socket_is_down_are_fetched_and_booked_once(
    desk, venue, proxy, user, check
):
    proxy.once["order"].append(after(proxy.cut_sockets))
    desk.end_of(order := desk.route(user))
    eventually(lambda: not desk.notes(Quote)[-1].asks)
    assert (
        user.call("POST", "order", symbol=SYMBOL, side="BUY", type="MARKET", quantity=1)[0] != 200
    )
    stray = venue.traders["hedge"].place(symbol=SYMBOL, side="SELL", quantity="0.05", price=49_990)
    check(order)

    [unasked] = eventually(lambda: [f for f in desk.notes(VenueFill) if not f.venue_order])
    assert (unasked.house, unasked.lots, unasked.price_ticks) == (House.HEDGE, 500, 499_990)
    [alert] = [each for each in desk.notes(Alert) if each.key.startswith("unasked")]
    assert f"order {stray['orderId']}, which the desk did not send" in alert.message
    eventually(lambda: venue.position("hedge") == 0)  # The desk closes what nobody needs.


@pytest.mark.parametrize(
    "step", ["before sending", "on the way", "once taken", "asking", "fetching fills", "booking"]
)
def test_a_worker_killed_at_any_step_doubles_nothing(desk, proxy, user, check, step):
    kill = after(lambda: desk.running.kill("venue"), hang)
    if step == "before sending":
        desk.configure(quote_lasts_ms=10_000)
        os.kill(desk.running.pids()["venue"], signal.SIGSTOP)
    elif step == "on the way":
        proxy.once["order"].append(kill)
    elif step == "once taken":

        async def take_and_kill(call):
            await call.forward()
            await kill(call)

        proxy.once["order"].append(take_and_kill)
    elif step == "asking":
        proxy.once["order"].append(take_and_hang)
        proxy.once["orderStatus"].append(kill)
    else:  # The venue shows no fill, or only one of the two, until the worker is dead.
        shown, asked = int(step == "booking"), []
        proxy.muted.add("user")
        since_ms = now_ms()
        proxy.always["userFillsByTime"] = altered(
            lambda fills: asked.append(1) or [f for f in fills if f["time"] >= since_ms][:shown]
        )
    pid, order = desk.running.pids()["venue"], desk.route(user)
    if step in ("fetching fills", "booking"):
        eventually(lambda: asked and len(desk.fills_of(order)) == shown)
    if step in ("before sending", "fetching fills", "booking"):
        desk.running.kill("venue")
        proxy.mend()
    check(order)
    assert desk.running.pids()["venue"] != pid


@contextmanager
def second_worker(desk, proxy, config):
    folder, set_leverage = desk.running.folder, []
    plan = Plan(str(folder.root), True, config, sequencers=(folder.link_address,))
    proxy.always["updateLeverage"] = after(lambda: set_leverage.append(1))
    with role_process("venue", plan) as second:
        try:
            eventually(lambda: len(set_leverage) >= 2)
            yield
            assert second.poll() is None
        finally:
            second.kill()


def test_two_workers_at_once_do_no_harm(desk, venue, proxy, user, audit):
    before, orders = venue.position("trading"), []

    def is_sent_by_both():
        orders.append(desk.route(user))
        assert desk.end_of(orders[-1]).filled_lots == LOTS
        return len(sendings(proxy, orders[-1])) > 1

    with second_worker(desk, proxy, read_config(desk.running.flags[1])):
        for _ in range(4):
            eventually(is_sent_by_both)
    assert all(len(set(sendings(proxy, order))) == 1 for order in orders)
    assert venue.position("trading") - before == desk.position(user) == SIZE * len(orders)
    assert (result := audit()).outcome == "passed", result


def test_of_two_workers_with_different_keys_only_one_sends(desk, venue, proxy, user, tmp_path):
    agents = f"/accounts/{venue.traders['trading'].account.account}/agents"
    agent = venue.running.admin("POST", agents, {"name": "second"})
    (key_file := tmp_path / "second.key").write_text(agent["private_key"])
    config, before = read_config(desk.running.flags[1]), venue.position("trading")
    trading = replace(config.desk.trading, key_file=str(key_file))
    with second_worker(desk, proxy, replace(config, desk=replace(config.desk, trading=trading))):
        for _ in range(2):
            assert desk.end_of(order := desk.route(user)).filled_lots == LOTS
            assert len(set(sendings(proxy, order))) == 1
    assert venue.position("trading") - before == desk.position(user) == 2 * SIZE
    reports, first = desk.notes(VenueBalance), venue.wallets["trading"]["account_address"]
    count = len(reports)
    eventually(lambda: first in [each.signer.lower() for each in desk.notes(VenueBalance)[count:]])


def test_with_users_long_in_a_rising_market_the_hedge_is_long_and_halves_the_loss(
    desk, venue, user
):
    def profit():
        shown = desk.running.admin("GET", "/desk")["profit"]
        return Decimal(shown["position"]), Decimal(shown["hedge"])

    def move_to(mid):
        venue.quote(mid)
        eventually(lambda: Decimal(desk.running.perpetual(LISTED)["mark"]) == mid)
        desk.wait_for_quote(mid)

    def trade(side):
        for _ in range(3):
            desk.place(user, {"symbol": SYMBOL, "side": side, "type": "MARKET", "quantity": "0.8"})

    desk.configure(mode="BETTING_MODE")
    trade("BUY")
    eventually(lambda: venue.position("hedge") == Decimal("1.2"))
    desk.end_of(desk.notes(VenueOrder)[-1])
    position_before, hedge_before = profit()
    move_to(50_500)
    position, hedge = profit()
    assert (position - position_before, hedge - hedge_before) == (-1200, 600)
    trade("SELL")
    eventually(lambda: venue.position("hedge") == 0)


def test_quotes_and_fills_do_not_wait_for_the_venues_history(desk, venue, proxy, user, check):
    with paused_roles(venue.running, "audit"):
        proxy.cut_sockets()
        eventually(lambda: not desk.notes(Quote)[-1].asks)
        proxy.mend()
        desk.wait_for_quote(50_000)
        desk.end_of(order := desk.route(user))
    check(order)


def test_nothing_is_quoted_with_anothers_key_or_outside_the_standard_mode(desk, venue, proxy, user):
    def is_alerted(words):
        return any(words in alert.message for alert in desk.notes(Alert))

    hedges = {"role": "agent", "data": {"user": venue.wallets["hedge"]["account_address"]}}
    proxy.once["userRole"].append(answer_with(200, hedges))
    proxy.always["userAbstraction"] = answer_with(200, "unifiedAccount")
    desk.running.kill("venue")
    killed_us = now_ms() * 1000
    eventually(lambda: is_alerted("trading account is not the one that its key_file signs for"))
    eventually(lambda: is_alerted("not unifiedAccount"))
    assert desk.notes(Quote)[-1].time_us < killed_us
    proxy.mend()
    desk.wait_for_quote(50_000)


def test_a_market_that_does_not_match_the_venue_is_not_quoted_and_shows(desk, user, check):
    def stage():
        stages = desk.running.admin("GET", "/status")["stages"]
        return next(each for each in stages if each["name"] == "venue")

    eventually(lambda: stage()["state"] == "ok" and stage()["rate_per_s"] > 0)
    desk.running.list_market("NONE", coin="NONE")
    expected = "NONEUSDT-PERP is not quoted: the venue has no coin NONE"
    eventually(lambda: expected in [alert.message for alert in desk.notes(Alert)])
    eventually(lambda: stage()["state"] == "behind")
    assert desk.running.metric("lag_seconds", consumer="venue") > 10
    check(desk.route(user))


def with_first(change):
    return altered(lambda items: [change(items[0]), *items[1:]] if items else items)


def a_unit_more(text):
    return f"{Decimal(text) + Decimal('1e-8'):f}"


LIES = {
    "fee": (
        "userFillsByTime",
        with_first(lambda f: f | {"fee": a_unit_more(f["fee"])}),
        "fee_units",
    ),
    "lost fill": ("userFillsByTime", altered(lambda fills: fills[1:]), "the venue has no such"),
    "extra fill": (
        "userFillsByTime",
        altered(lambda fs: fs + [f | {"tid": 0} for f in fs[:1]]),
        "not booked",
    ),
    "position": ("clearinghouseState", altered(lambda s: s | {"assetPositions": []}), "lots here"),
    "funding": (
        "userFunding",
        with_first(lambda p: p | {"delta": p["delta"] | {"usdc": a_unit_more(p["delta"]["usdc"])}}),
        "amount_units",
    ),
}


def test_the_audit_finds_each_difference_and_passes_no_silent_venue(desk, proxy, user, audit):
    desk.end_of(desk.route(user))
    assert eventually(lambda: desk.notes(VenueFunding))[0].amount_units
    for call, lie, words in LIES.values():
        proxy.always = {call: lie}
        result = audit()
        assert result.outcome == "differs"
        assert words in str(result.differences)
    proxy.always = {"userFunding": answer_with(503)}
    assert audit().outcome == "incomplete"


def test_the_audit_lists_what_is_in_flight_and_goes_on_from_its_bookmark(desk, proxy, user, audit):
    folder = desk.running.folder

    def scheduled():
        return reconcile(folder, folder.events.last_number()).checks[-1]

    proxy.once["order"].append(take_and_hang)
    proxy.always["orderStatus"] = proxy.always["order"] = hang
    order = desk.route(user)
    eventually(lambda: len(sendings(proxy, order)) > 1)
    proxy.always["orderStatus"] = answer_with(200, {"status": "unknownOid"})
    result = scheduled()
    assert result.outcome == "passed", result
    assert "in flight: trading orders (1), trading fills (2)" in result.remark
    proxy.mend()
    desk.end_of(order)
    assert (result := scheduled()).outcome == "passed", result
    assert "trading fills" not in result.remark
    desk.wait_for_quote(50_000)
    proxy.always["clearinghouseState"] = LIES["position"][1]
    assert scheduled().outcome == "differs"
    proxy.mend()

    whole = tapeline("audit", "--data", folder.root)
    assert whole.returncode == 0, whole.stdout
    assert "venue       passed" in whole.stdout
