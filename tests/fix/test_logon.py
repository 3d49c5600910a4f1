"""Who gets a session."""

import pytest

from tests.fix.clients import stamp


def test_quickfix_logs_on_and_is_told_of_an_unsupported_message(exchange, initiator):
    client = initiator(exchange.account())
    client.send("R", {131: "quote"})
    assert client.expect("j")[380] == "3"


@pytest.fixture(scope="module")
def account(exchange):
    return exchange.account()


@pytest.mark.parametrize(
    ("body", "header", "cause"),
    [
        ({96: "0" * 64}, {}, "signature"),
        ({553: "0" * 64}, {}, "Username"),
        ({553: None}, {}, "Required tag missing: 553"),
        ({98: 1}, {}, "EncryptMethod"),
        ({108: 0}, {}, "HeartBtInt"),
        ({108: "soon"}, {}, "Incorrect data format: 108"),
        ({}, {56: "ELSEWHERE"}, "TargetCompID"),
        ({}, {49: "C" * 65}, "SenderCompID"),
        ({}, {52: "20200101-00:00:00"}, "SendingTime is over"),
        ({}, {52: "21000101-00:00:00"}, "SendingTime is over"),
    ],
)
def test_a_wrong_logon_is_told_why(raw, account, body, header, cause):
    client = raw(account)
    answer = client.log_on(body, header)
    assert answer[35] == "5"
    assert cause in answer[58]
    assert client.receive() is None


def test_a_refusal_does_not_disturb_the_numbers_of_a_client_that_resumes(raw, account):
    assert raw(account, number=7).log_on({96: "0" * 64}) is None


@pytest.mark.parametrize("first", [lambda c: c.encode("0"), lambda _: b"GET / HTTP/1.1\r\n" * 3])
def test_the_first_message_must_be_a_logon(raw, account, first):
    client = raw(account)
    client.socket.sendall(first(client))
    assert client.receive() is None


@pytest.mark.parametrize(
    "terms", [{"permissions": ["trade"]}, {"allowed_networks": ["10.0.0.0/8"]}]
)
def test_the_key_must_allow_reading_from_here(exchange, raw, account, terms):
    assert "may read" in raw(exchange.key(account, **terms)).log_on()[58]


def test_a_logon_serves_once(exchange, raw):
    first = raw(account := exchange.account())
    logon = first.encode_logon({141: "Y"})
    first.socket.sendall(logon + first.encode("5"))
    assert [first.receive()[35], first.receive()[35]] == ["A", "5"]
    (second := raw(account)).socket.sendall(logon)
    assert "later than" in second.expect("5")[58]


def test_a_second_logon_leaves_the_first_unharmed(exchange, raw):
    first = raw(account := exchange.account())
    first.log_on()
    assert "already logged on" in raw(account).log_on({141: "Y"})[58]
    assert raw(account, number=2).log_on() is None
    assert raw(exchange.account()).log_on()[34] == "1"  # The same name, of another account.
    first.send("1", {112: "here"})
    assert first.expect("0")[34] == "2"


def test_an_account_has_only_so_many_sessions(exchange, raw):
    account = exchange.account()
    answers = [raw(account, f"C{number}").log_on() for number in range(11)]
    assert [answer[35] for answer in answers] == ["A"] * 10 + ["5"]
    assert "limit is 10 sessions" in answers[-1][58]


def test_revoking_its_key_ends_a_session(exchange, raw, account):
    client = raw(key := exchange.key(account), "REVOKED")
    client.log_on()
    exchange.revoke(key)
    assert "revoked" in client.expect("5")[58]
    assert client.receive() is None


def test_numbers_go_on_unless_reset(exchange, raw):
    def visit(number, body=None):
        client = raw(account, number=number)
        answer = client.log_on(body)
        client.send("5")
        while client.receive():
            pass
        return answer

    account = exchange.account()
    assert [visit(1)[34], visit(3)[34]] == ["1", "3"]
    assert "too low, expecting 5 but received 2" in visit(2)[58]
    assert "must be 1" in visit(5, {141: "Y"})[58]
    assert visit(1, {141: "Y"}).items() >= {35: "A", 34: "1", 141: "Y"}.items()


def test_a_live_session_can_reset_its_numbers(exchange, raw):
    client = raw(exchange.account())
    client.log_on()
    client.send("R")
    client.expect("j")
    client.number = 1
    assert client.log_on({141: "Y"}, {52: stamp(1)})[34] == "1"
    client.send("1", {112: "two"})
    client.send("2", {7: 1, 16: 0})
    client.expect("0")
    assert client.expect("4")[36] == "3"  # The old message 2 has gone.
