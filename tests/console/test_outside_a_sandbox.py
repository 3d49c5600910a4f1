"""Logins on an exchange that is no sandbox, behind a proxy, with a second gateway."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import websocket
from pyotp import TOTP
from starlette.exceptions import HTTPException

from api.access import Access, AccessSettings
from api.console import passwords, throttle
from api.keys import operator_token
from api.rate_limits import RateLimitedError
from engine.admission.registry import Registry
from tapeline.identity import read_master_key
from tests.console.conftest import PASSWORD
from tests.console.visitors import Visitor
from tests.link.parts import Gateway
from tests.running import Running, eventually

CONFIG = """
[access]
sign_up = true
trusted_proxies = ["127.0.0.1"]
address_sign_ups_per_hour = 1
operator_login_lasts_s = 1
host_names = ["exchange.invalid"]
"""


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    root = tmp_path_factory.mktemp("real")
    (root / "config.toml").write_text(CONFIG)
    with Running(root / "data", "--config", root / "config.toml", command=["serve"]) as running:
        yield running


@pytest.fixture(scope="module")
def ada(exchange):
    return Visitor(exchange, "192.0.2.1").sign_up()


def test_sign_ups_are_limited_and_there_are_no_guests(exchange, ada):
    assert ada.post("sign-in/guest").status_code == 403
    # Three, in case the hour ends between two.
    assert 429 in [ada.post("sign-up", name=ada.name, password=PASSWORD).status_code for _ in "abc"]


def test_guesses_are_limited_alike_for_real_and_unknown_names(exchange, ada):
    stranger, answers = Visitor(exchange, "192.0.2.2"), {}
    for name in ada.name, "nobody":
        answers[name] = stranger.post("sign-in", name=name, password="a guess").json()
        eventually(lambda name=name: stranger.sign_in(name, "a guess") == 429)
    assert answers[ada.name] == answers["nobody"]
    ada.http.headers["X-Forwarded-For"] = "192.0.2.2"  # Her browser is known, even from there.
    assert ada.sign_in(ada.name) == 200
    assert Visitor(exchange, "192.0.2.3").sign_in(ada.name) == 200


def test_many_addresses_cannot_guess_at_one_name_or_one_at_many(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    limits = throttle.Throttle(Access(Registry(), b"", AccessSettings()))

    def is_heard(name, address, known_as=""):
        with (
            pytest.raises((KeyError, RateLimitedError)) as ending,
            limits.guess(name, address, known_as),
        ):
            raise KeyError
        return ending.type is KeyError

    assert sum(is_heard("ada", n) for n in range(99)) == throttle.GUESSES_AT_ONE_NAME
    assert sum(is_heard(n, "here") for n in range(99)) == throttle.GUESSES_FROM_ONE_ADDRESS
    assert is_heard("ada", "here", "her browser")
    monkeypatch.setattr(time, "time", lambda: throttle.GUESS_PERIOD_S)
    assert is_heard("ada", "here")


def test_the_queue_for_hashing_is_bounded(monkeypatch):
    async def crowd():
        hashing = passwords.Passwords(b"key")
        return await asyncio.gather(*map(hashing.sealed_hash, "ab"), return_exceptions=True)

    monkeypatch.setattr(passwords, "MAX_WAITING", 1)
    with ThreadPoolExecutor() as thread:  # Playwright may hold this one's loop.
        assert [type(each) for each in thread.submit(asyncio.run, crowd()).result()] == [
            str,
            HTTPException,
        ]


def test_withdrawing_takes_the_second_factor(exchange):
    bob = Visitor(exchange, "192.0.2.4").sign_up()

    def page_permissions():
        [key] = exchange.admin("GET", f"/accounts/{bob.do('session')['account']}/keys")
        return key["permissions"]

    assert page_permissions() == ["read", "trade"]
    assert bob.post("keys", password=PASSWORD, permissions=["withdraw"]).status_code == 403
    offer = bob.do("totp/offer")
    app = TOTP(offer["secret"])
    bob.do("totp", password=PASSWORD, nonce=offer["nonce"], code=app.now())
    assert page_permissions() == ["read", "trade", "withdraw"]
    bob.do("totp/remove", password=PASSWORD, code=app.at(time.time() + 30))
    assert page_permissions() == ["read", "trade"]


def test_a_login_expires(exchange):
    key = exchange.admin("POST", "/operators", {"name": "ida", "roles": ["viewer"]})
    ida = Visitor(exchange)
    cookie = ida.post("sign-in/operator", token=key["token"]).cookies["tapeline_login"]
    token = operator_token(read_master_key(exchange.folder), cookie.partition(".")[0])
    eventually(lambda: ida.admin(token, "GET", "/markets").status_code == 401)
    assert ida.post("session", {"Cookie": f"tapeline_login={cookie}"}).status_code == 401


def test_a_lagging_gateway_knows_each_login_at_once_and_keeps_its_own_settings(
    exchange, ada, tmp_path
):
    with Gateway(exchange, tmp_path / "checkpoint", 0.1) as gateway:
        eventually(gateway.is_healthy)
        assert Visitor(gateway).post("sign-up", name="eve", password=PASSWORD).status_code == 403
        here, there = Visitor(exchange), Visitor(gateway)
        here.sign_in(ada.name)
        there.http.cookies.update(here.http.cookies)
        key = there.do("session")
        here.do("sign-out")
        assert (there.is_signed_in, there.key_works(key)) == (False, False)


@pytest.mark.parametrize(
    ("dialled", "host"),
    [
        ("gateway:8080", None),
        ("exchange.invalid", None),
        ("[::1]:8080", None),
        ("exchange.invalid:8443", "gateway:8080"),  # As a proxy may pass it on.
    ],
)
def test_the_hyperliquid_sdk_s_socket_client_is_let_in_by_any_name(exchange, dialled, host):
    """It is the only client that sends an `Origin`. The name is never looked up."""
    with socket.create_connection(("127.0.0.1", exchange.port)) as wire:
        opened = websocket.create_connection(f"ws://{dialled}/ws", socket=wire, host=host)
        assert opened.status == 101


def test_logins_and_passwords_survive_a_kill(exchange, ada):
    key = ada.do("session")
    exchange.kill()
    exchange.start()
    assert (ada.do("session"), ada.key_works(key)) == (key, True)
    assert Visitor(exchange).sign_in(ada.name) == 200
