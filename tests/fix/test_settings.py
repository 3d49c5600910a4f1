"""A gateway that is dedicated to one account, with TLS and tight bounds."""

import ssl
import subprocess

import pytest
import requests
from eth_account import Account

from monitoring.clock import now_ms
from tests.api.clients import Raw
from tests.fix.clients import FixExchange
from tests.relay.conftest import envelope
from tests.running import eventually, tapeline

CONFIG = """
[access]
accounts = [1]
[fix]
certificate_file = "certificate.pem"
key_file = "key.pem"
kept_messages = 3
logon_deadline_s = 1
"""
SELF_SIGNED = (
    "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out certificate.pem "
    "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
)


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    root = tmp_path_factory.mktemp("dedicated")
    subprocess.run(SELF_SIGNED.split(), cwd=root, check=True, capture_output=True)
    (root / "config.toml").write_text(CONFIG)
    with FixExchange(root / "data", "--config", root / "config.toml") as running:
        running.tls = ssl.create_default_context(cafile=root / "certificate.pem")
        running.customer = running.account()
        yield running
        assert "Traceback" not in running.output


def test_only_the_listed_account_is_served_in_any_dialect(exchange, raw):
    wallet = Account.from_key(b"\x07" * 32)
    stranger = exchange.account()
    exchange.admin("POST", "/accounts", {"address": wallet.address})
    accounts = exchange.customer, stranger
    assert [raw(each, tls=exchange.tls).log_on()[35] for each in accounts] == ["A", "5"]
    assert [Raw(exchange, each).call("GET", "account")[0] for each in accounts] == [200, 401]
    action = envelope(wallet, {"type": "noop"}, now_ms())
    answer = requests.post(f"{exchange.url}/exchange", json=action, timeout=30).json()
    assert "does not exist" in answer["response"]


def test_the_port_speaks_nothing_but_tls(exchange, raw):
    assert raw(exchange.customer, "PLAIN").log_on() is None


def test_a_silent_socket_is_closed_before_or_after_its_handshake(exchange, raw):
    clients = [raw(exchange.customer, tls=tls) for tls in (None, exchange.tls)]
    assert [client.receive() for client in clients] == [None, None]


def test_a_client_is_told_when_messages_are_no_longer_kept(exchange, raw):
    client = raw(exchange.customer, "FORGETFUL", tls=exchange.tls)
    client.log_on()
    for _ in range(20):
        client.send("R")
        client.expect("j")

    def refusal():
        client.send("2", {7: 2, 16: 21})
        answers = client.drain()
        return answers[-1][35] == "3" and answers

    answers = eventually(refusal)
    assert (answers[0][35], answers[0][34]) == ("4", "2")
    assert "no longer kept" in answers[-1][58]


def test_a_missing_certificate_is_named(tmp_path):
    (config := tmp_path / "config.toml").write_text(CONFIG)
    flags = "--port", 0, "--fix-port", 0, "--config", config
    result = tapeline("serve", "--data", tmp_path / "data", *flags)
    assert result.returncode != 0
    assert f"cannot load a certificate and its key from {tmp_path}/certificate.pem" in result.stderr
