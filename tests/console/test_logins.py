"""Signing in and out, and what a login can reach, without a browser."""

import json
import time
from types import SimpleNamespace

import pytest
from pyotp import TOTP
from websockets.sync.client import connect

from api.keys import LINK_LASTS_S, admin_token, is_first_hand, link_ticket
from tapeline.identity import read_master_key
from tests.console.conftest import PASSWORD
from tests.console.visitors import Visitor
from tests.running import eventually, output_of


@pytest.fixture
def ada(exchange):
    return Visitor(exchange).sign_up()


def test_a_guest_is_funded_for_spot_and_futures(exchange):
    guest = Visitor(exchange)
    cookie = guest.post("sign-in/guest").headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert "Secure" not in cookie
    client = exchange.ccxt(SimpleNamespace(**guest.do("session")))
    assert client.fetch_balance()["USDT"]["free"] == 1_000_000
    [margin] = [b for b in client.fapiPrivateV2GetBalance() if b["asset"] == "USDT"]
    assert float(margin["balance"]) == 100_000


def test_a_cookie_is_secure_behind_tls(exchange):
    headers = {"Origin": exchange.url.replace("http", "https")}
    assert "Secure" in Visitor(exchange).post("sign-in/guest", headers).headers["set-cookie"]


def test_revoking_a_login_ends_its_key_and_its_stream(exchange, ada):
    other = Visitor(exchange)
    assert other.sign_in(ada.name.upper()) == 200
    key = other.do("session")
    url = f"{exchange.url}/fapi/v1/listenKey"
    listen_key = other.http.post(url, headers={"X-MBX-APIKEY": key["api_key"]}).json()["listenKey"]
    with connect(f"ws://127.0.0.1:{exchange.port}/private/ws/{listen_key}", proxy=None) as stream:
        [login] = [each for each in ada.get("logins") if not each["is_current"]]
        assert other.key_works(key)
        ada.do("logins/revoke", id=login["id"])
        assert json.loads(stream.recv(30))["e"] == "listenKeyExpired"
    assert (other.is_signed_in, other.key_works(key), ada.is_signed_in) == (False, False, True)
    other.sign_in(ada.name)
    ada.do("logins/revoke-all")
    assert (other.is_signed_in, ada.is_signed_in) == (False, False)


def test_a_new_password_ends_other_logins(exchange, ada):
    other, new = Visitor(exchange), "a pass phrase, café"
    other.sign_in(ada.name)
    assert ada.post("password", password="wrong", new_password=new).status_code == 403
    ada.do("password", password=PASSWORD, new_password=new)
    assert (other.is_signed_in, ada.is_signed_in) == (False, True)
    assert other.sign_in(ada.name) == 403
    assert other.sign_in(ada.name, "a pass phrase, cafe\u0301") == 200


def test_a_code_serves_once(exchange, ada):
    offer = ada.do("totp/offer")
    app, now_s = TOTP(offer["secret"]), time.time()
    enrolment = {"nonce": offer["nonce"], "code": app.at(now_s)}
    assert ada.post("totp", password="wrong", **enrolment).status_code == 403
    ada.do("totp", password=PASSWORD, **enrolment)
    assert ada.post("keys", password=PASSWORD).status_code == 428
    other, codes = Visitor(exchange), ["", app.at(now_s), app.at(now_s + 30), app.at(now_s + 30)]
    assert [other.sign_in(ada.name, code=code) for code in codes] == [428, 400, 200, 400]
    exchange.admin("DELETE", f"/accounts/{ada.do('session')['account']}/totp")
    assert (ada.is_signed_in, other.is_signed_in) == (False, False)


def enrol(visitor):
    offer = visitor.do("totp/offer")
    app = TOTP(offer["secret"])
    visitor.do("totp", password=PASSWORD, nonce=offer["nonce"], code=app.now())
    return app.at(time.time() + 30)


def test_a_second_factor_from_an_owner_ends_logins(exchange, ada):
    exchange.admin("POST", f"/accounts/{ada.do('session')['account']}/totp")
    assert not ada.is_signed_in


def test_an_owner_resets_a_password_and_the_second_factor_stays(exchange, ada):
    code = enrol(ada)
    command = "account", "reset-password", ada.name.upper(), "--json"
    new = json.loads(output_of(*command, "--data", exchange.folder.root))["password"]
    assert not ada.is_signed_in
    assert [ada.sign_in(ada.name), ada.sign_in(ada.name, new)] == [403, 428]
    assert ada.sign_in(ada.name, new, code=code) == 200


def test_keys_take_the_password_and_are_their_account_s_own(exchange, ada):
    assert ada.post("keys", password="wrong").status_code == 403
    key = ada.do("keys", password=PASSWORD, permissions=["read"], allowed_networks=["127.0.0.1"])
    [shown], [login] = ada.get("keys"), ada.get("logins")
    assert (shown["permissions"], shown["allowed_networks"]) == (["read"], ["127.0.0.1/32"])
    eve = Visitor(exchange)
    eve.do("sign-in/guest")
    assert eve.get("keys") == []
    assert eve.post("keys/revoke", id=shown["id"]).status_code == 404
    assert eve.post("logins/revoke", id=login["id"]).status_code == 404
    assert ada.key_works(key)
    ada.do("keys/revoke", id=shown["id"])
    assert not ada.key_works(key)


def test_what_the_log_shows_of_a_login_opens_nothing(exchange, ada):
    [login], eve = ada.get("logins"), Visitor(exchange)
    for guess in login["id"], f"{login['id']}.{'0' * 64}", ada.do("session")["api_key"]:
        assert eve.post("session", {"Cookie": f"tapeline_login={guess}"}).status_code == 401
    assert eve.admin(ada.http.cookies["tapeline_login"], "GET", "/markets").status_code == 401


@pytest.mark.parametrize(
    ("name", "password", "status"),
    [
        ("<img src=x>", PASSWORD, 400),
        ("=1+1", PASSWORD, 400),
        ("@sum", PASSWORD, 400),
        ("\N{KELVIN SIGN}elvin", PASSWORD, 400),
        ("a" * 65, PASSWORD, 400),
        ("bob", "short", 400),
        ("bob", "\ud800" * 12, 400),
        ("bob", "p" * 257, 400),
        ("bob", "p" * 9000, 413),
    ],
    ids=range(9),
)
def test_bad_sign_ups_are_refused(exchange, name, password, status):
    assert Visitor(exchange).post("sign-up", name=name, password=password).status_code == status


def test_a_name_is_given_once(exchange, ada):
    assert Visitor(exchange).post("sign-up", name=ada.name, password=PASSWORD).status_code == 409


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.invalid", "Origin": "http://rebound.invalid"},
    ],
)
def test_other_sites_are_refused(exchange, headers):
    visitor = Visitor(exchange)
    assert visitor.post("sign-in/guest", headers).status_code == 403
    handshake = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    handshake |= {"Sec-WebSocket-Key": "A" * 22 + "=="}
    url = f"{exchange.url}/stream"
    assert visitor.http.get(url, headers=handshake | headers).status_code == 403
    with visitor.http.get(url, headers=handshake | {"Origin": exchange.url}, stream=True) as own:
        assert own.status_code == 101


def test_an_operator_s_login_is_its_key_and_ends_with_it(exchange):
    key, ida = (
        exchange.admin("POST", "/operators", {"name": "ida", "roles": ["auditor"]}),
        Visitor(exchange),
    )
    assert ida.post("sign-in/operator", token=key["token"][:-1]).status_code == 401
    ida.do("sign-in/operator", token=key["token"])
    session = ida.do("session")
    token = session.pop("token")
    assert session == {"kind": "operator", "name": "ida", "roles": ["auditor"]}
    assert ida.admin(token, "GET", "/accounts").status_code == 200
    assert ida.admin(token, "POST", "/accounts", {}).status_code == 403
    assert ida.post("keys").status_code == 403
    assert ida.post("sign-in/operator", token=token).status_code == 403
    exchange.admin("DELETE", f"/operators/{key['key']}")
    assert (ida.is_signed_in, ida.admin(token, "GET", "/accounts").status_code) == (False, 401)


def test_the_owner_s_login_cannot_make_a_second_approver(exchange):
    owner = Visitor(exchange)
    owner.do("sign-in/operator", token=admin_token(read_master_key(exchange.folder)))
    terms = {"name": "puppet", "roles": ["accounts"]}
    made = owner.admin(owner.do("session")["token"], "POST", "/operators", terms).json()
    assert not is_first_hand(made["key"])


def test_the_owner_s_link_serves_once(exchange):
    owner, master_key = Visitor(exchange), read_master_key(exchange.folder)
    old = link_ticket(master_key, int((time.time() - LINK_LASTS_S) * 1e6))
    for ticket in old, link_ticket(b"another", time.time_ns() // 1000):
        assert owner.post("sign-in/link", ticket=ticket).status_code == 403
    ticket = output_of("console", "--data", exchange.folder.root).strip().rpartition("/")[2]
    owner.do("sign-in/link", ticket=ticket)
    assert owner.do("session")["roles"] == ["owner"]
    owner.do("sign-out")
    assert owner.post("sign-in/link", ticket=ticket).status_code == 403


def test_neither_the_log_nor_the_tables_hold_a_hash(exchange, ada):
    sql = f"""
        SELECT details FROM commands WHERE details LIKE '%{ada.name}%'
        UNION ALL SELECT details FROM operator_actions WHERE details LIKE '%{ada.name}%'
        FORMAT JSONEachRow
    """
    bearer = {"Authorization": f"Bearer {admin_token(read_master_key(exchange.folder))}"}

    def rows():
        found = ada.http.post(f"{exchange.url}/sql", sql, headers=bearer).text.splitlines()
        return len(found) == 2 and [json.loads(json.loads(row)["details"]) for row in found]

    assert eventually(rows) == [{"account": ada.do("session")["account"], "name": ada.name}] * 2
    files = exchange.folder.commands.directory.iterdir()
    log = b"".join(path.read_bytes() for path in files if path.is_file())
    assert ada.name.encode() in log
    assert b"argon2" not in log
    assert PASSWORD.encode() not in log
