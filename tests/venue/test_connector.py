"""The connector's rules, which need no exchange."""

import asyncio
import json
from fractions import Fraction

import pytest
from aiohttp import web
from eth_account import Account
from hyperliquid.utils import signing
from hyperliquid.utils.types import Cloid
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from api.admin.terms import MarketTerms
from connectors.hyperliquid import answers
from connectors.hyperliquid.answers import Book, Fill, Listing, VenueError, decode
from connectors.hyperliquid.budget import Budget, Urgency
from connectors.hyperliquid.client import connect
from connectors.hyperliquid.coin import Coin, cloid_of, order_id_of
from connectors.hyperliquid.signer import Signer
from schemas.codes import House, Side
from schemas.desk_notes import VenueOrder
from tapeline.errors import UserError
from tapeline.plan import read_config
from tapeline.processes.venue import read_signers
from tests.running import tapeline
from tests.venue.pair import CONFIG
from tests.venue.proxy import Proxy, answer_with

KEY = "0x" + "12" * 32
FIRST, SECOND = "0x" + "aa" * 20, "0x" + "bb" * 20
ORDER = VenueOrder(7, House.HEDGE, 1, Side.BUY, 250, 300_017, 1_700_000_000_000, 1_700_000_005_000)
FILL = {
    "coin": "ETH",
    "px": "3000.1",
    "sz": "2",
    "side": "B",
    "time": 5,
    "oid": 1,
    "tid": 2,
    "fee": "0.5",
}
NOWHERE = "http://127.0.0.1:1"  # Never called.


def coin(tick="0.01", lot="0.0001", scale=8):
    terms = MarketTerms(base="ETH", quote="USDT", tick=tick, lot=lot, coin="ETH")
    return Coin(terms.spec({"USDT": scale}))


def config(tmp_path, url=NOWHERE, hedge=SECOND, more=""):
    (path := tmp_path / "desk.toml").write_text(
        CONFIG.format(url=url, trading=FIRST, hedge=hedge) + more
    )
    return path


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(100, 10**11), st.sampled_from([Side.BUY, Side.SELL]), st.integers(0, 4))
def test_a_price_is_the_nearest_that_the_venue_takes_within_the_limit(ticks, side, decimals):
    def is_valid(price):
        digits = price * 10 ** (6 - decimals)
        return digits.denominator == 1 and (price % 1 == 0 or len(str(digits).rstrip("0")) <= 5)

    made = coin("0.0001", f"{10**-decimals:.4f}")
    price, limit = made.limit_price(replace(ORDER, side=side, price_ticks=ticks)), ticks * made.tick
    inwards = 1 if side == Side.BUY else -1
    assert is_valid(price)
    assert 0 <= (limit - price) * inwards < 1
    nearer = (price + inwards * Fraction(1, 10**power) for power in range(7))
    assert not any(is_valid(each) and (limit - each) * inwards >= 0 for each in nearer)


@pytest.mark.parametrize("real_money", [False, True])
def test_an_order_is_signed_as_the_sdk_would_and_always_alike(tmp_path, real_money):
    (key_file := tmp_path / "key").write_text(KEY + "\n")
    [signed] = {Signer(key_file, real_money=real_money).order(ORDER, coin(), 3) for _ in range(2)}
    terms = {"is_buy": True, "sz": 0.025, "limit_px": 3000.1, "reduce_only": False}
    terms |= {"order_type": {"limit": {"tif": "Ioc"}}, "cloid": Cloid(cloid_of(ORDER))}
    action = signing.order_wires_to_order_action([signing.order_request_to_order_wire(terms, 3)])
    theirs = signing.sign_l1_action(
        Account.from_key(KEY), action, None, ORDER.nonce_ms, ORDER.expires_ms, real_money
    )
    assert (json.loads(signed)["action"], json.loads(signed)["signature"]) == (action, theirs)
    assert (order_id_of(cloid_of(ORDER)), order_id_of("0x" + "0" * 31 + "7")) == (7, 0)


@pytest.mark.parametrize(
    ("made", "words"),
    [(coin(), ""), (coin(lot="0.001"), "lot"), (coin(tick="0.1"), "tick"), (coin(scale=6), "")],
)
def test_a_market_must_match_its_listing(made, words):
    objection = made.objection_to(Listing("ETH", 4, 25), Fraction(3000))
    assert (words in objection, bool(objection)) == (True, bool(words))


def test_what_falls_between_ticks_is_rounded_outwards_or_kept_to_the_unit():
    levels = [[{"px": px, "sz": "1"} for px in side] for side in (["9.999", "9.991"], ["10.001"])]
    quote = coin().quote(decode(json.dumps({"coin": "ETH", "time": 5, "levels": levels}), Book))
    assert (quote.bids, quote.asks, quote.time_us) == (((999, 20_000),), ((1001, 10_000),), 5000)
    fill = coin().fill(House.HEDGE, decode(json.dumps(FILL | {"px": "3000.104"}), Fill), 0)
    assert (fill.price_ticks, fill.fee_units) == (300_010, 50_800_000)


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.sampled_from(["1e99", "-1", "1/0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(sorted(FILL)), JSON)
def test_a_strange_answer_is_read_or_refused(field, value):
    try:
        fill = coin().fill(House.HEDGE, decode(json.dumps(FILL | {field: value}), Fill), 0)
    except VenueError:
        return
    assert all(type(number) is int for number in (fill.lots, fill.price_ticks, fill.fee_units))


def test_an_order_status_without_its_order_is_not_taken_for_unknown():
    with pytest.raises(VenueError):
        decode('{"status": "order"}', answers.OrderStatus)


def test_polls_leave_room_for_orders_and_all_give_way_to_a_429(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    budget = Budget(1000)

    def allowed():
        return [urgency.name for urgency in Urgency if budget.allows(20, urgency)]

    budget.charge(700)
    assert allowed() == ["ORDER", "OUTCOME"]
    budget.charge(290)
    assert allowed() == []
    clock[0] = 60
    assert len(allowed()) == 4
    budget.note_throttled()
    assert allowed() == []
    clock[0] = 60.1
    assert allowed() == ["ORDER"]


def test_pages_that_end_inside_a_millisecond_lose_and_repeat_no_fill(tmp_path):
    fills = [FILL | {"time": tid // 7, "tid": tid} for tid in range(4500)]

    async def page(call):
        start_ms = json.loads(call.body)["startTime"]
        return web.json_response([fill for fill in fills if fill["time"] >= start_ms][:2000])

    async def fetch(url):
        async with connect(read_config(config(tmp_path, url)).desk) as client:
            return await client.fills(House.HEDGE, 0, Urgency.HISTORY)

    with Proxy(NOWHERE) as proxy:
        proxy.always["userFillsByTime"] = page
        assert [fill.tid for fill in asyncio.run(fetch(proxy.url))] == list(range(4500))
        proxy.always["userFillsByTime"] = answer_with(200, "x" * (9 << 20))
        with pytest.raises(VenueError, match="is over"):
            asyncio.run(fetch(proxy.url))


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"hedge": FIRST.replace("a", "A")}, "must differ"),
        ({"hedge": "0x12"}, "hedge.address"),
        ({"url": "https://API.hyperliquid.xyz./"}, "needs real_money"),
        ({"url": "http://me:secret@127.0.0.1"}, "url"),
        ({"more": "real_money = true"}, "needs an https URL"),
        ({"more": "levrage = 2"}, "unknown field"),
    ],
)
def test_bad_settings_are_refused_as_the_file_is_read(tmp_path, terms, words):
    with pytest.raises(UserError, match=words):
        read_config(config(tmp_path, **terms))


def test_a_sandbox_never_has_real_money(tmp_path):
    path = config(tmp_path, "https://127.0.0.1:1", more="real_money = true")
    result = tapeline(
        "serve", "--sandbox", "--data", tmp_path / "data", "--port", 0, "--config", path
    )
    assert result.returncode
    assert "cannot have real_money" in result.stderr


@pytest.mark.parametrize(("second", "words"), [(KEY, "different keys"), (KEY[:-2], "64 hexa")])
def test_bad_keys_are_refused_and_never_shown(tmp_path, second, words):
    (tmp_path / "trading.key").write_text(KEY)
    (tmp_path / "hedge.key").write_text(second)
    with pytest.raises(UserError, match=words) as refusal:
        read_signers(read_config(config(tmp_path)).desk)
    assert "1212" not in str(refusal.value)
