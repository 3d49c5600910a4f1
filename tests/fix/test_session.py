"""The session layer's rules. An unsupported message (R) gets an answer that is kept (j)."""

import socket
from contextlib import suppress
from itertools import count

import pytest

from tests.fix.clients import framed, stamp
from tests.fuzz.cases import cases

_names = count()


@pytest.fixture
def client(exchange, raw):
    client = raw(exchange.account(), f"C{next(_names)}")
    assert client.log_on()[35] == "A"
    return client


def again(number):
    return {34: number, 43: "Y", 122: stamp(-1)}


def shown(messages, *tags):
    return [" ".join(each[tag] for tag in tags if tag in each) for each in messages]


def test_silence_gets_a_heartbeat_a_test_request_and_a_logout(exchange, raw):
    client = raw(exchange.account())
    client.log_on({108: 1})
    heard = list(iter(client.receive, None))
    kinds = shown(heard, 35)
    assert "0" in kinds
    assert [kind for kind in kinds if kind != "0"] == ["1", "5"]


def test_a_gap_is_asked_for_once_and_then_taken_in_order(client):
    for number in (4, 5):
        client.send("R", header={34: number})
    assert shown([client.receive()], 35, 7, 16) == ["2 2 0"]
    client.send("R", header=again(2))
    client.send("4", {123: "Y", 36: 4}, again(3))
    for number in (4, 5, 4):
        client.send("R", header=again(number))
    client.number = 6
    assert shown(client.drain(), 35, 45) == ["j 2", "j 4", "j 5"]


def test_a_logon_that_is_too_high_is_answered_before_the_gap_is_asked_for(exchange, raw):
    client = raw(exchange.account(), number=5)
    assert shown([client.log_on(), client.receive()], 35, 7) == ["A", "2 1"]


def test_a_resend_repeats_what_is_kept_and_fills_the_rest(client):
    for kind, body in ("R", {}), ("1", {112: "a"}), ("1", {112: "b"}), ("R", {}), ("1", {112: "c"}):
        client.send(kind, body)
    first = [client.receive() for _ in range(5)]
    client.send("2", {7: 1, 16: 0})
    client.send("2", {7: 3, 16: 3})
    resent = client.drain()
    assert shown(resent, 34, 35, 36) == ["1 4 2", "2 j", "3 4 5", "5 j", "6 4 7", "3 4 4"]
    assert {message[43] for message in resent} == {"Y"}
    assert (resent[1][122], resent[1].pairs[-5:-1]) == (first[0][52], first[0].pairs[-5:-1])


def test_both_sides_can_ask_at_once(client):
    client.send("2", {7: 1, 16: 0}, {34: 9})
    assert sorted(shown([client.receive(), client.receive()], 35, 7, 36)) == ["2 2", "4 2"]


def test_a_reset_moves_the_number_on_whatever_its_own_but_never_back(client):
    client.send("4", {36: 50}, {34: 0})
    client.send("4", {36: 49}, {34: 99})
    client.number = 50
    assert shown(client.drain(), 35, 373, 371) == ["3 5 36"]


@pytest.mark.parametrize(
    ("kind", "body", "header", "reason_and_tag"),
    [
        ("0", {"x": 1}, {}, "0"),
        ("1", {}, {}, "1 112"),
        ("0", {}, {52: None}, "1 52"),
        ("0", {}, {43: "Y"}, "1 122"),
        ("0", {55: "BTCUSDT"}, {}, "2 55"),
        ("1", {112: ""}, {}, "4 112"),
        ("2", {7: 90, 16: 0}, {}, "5 7"),
        ("4", {123: "Y", 36: 2}, {}, "5 36"),
        ("2", {7: "one", 16: 0}, {}, "6 7"),
        ("0", {}, {52: "20271301-00:00:00"}, "6 52"),
        ("*", {}, {}, "11 35"),
        ("1", [(112, "a"), (112, "b")], {}, "13 112"),
        ("1", {112: "a", 50: "desk"}, {}, "14 50"),
        ("A", {98: 0, 108: 30}, {}, "99"),
    ],
)
def test_a_reject_uses_up_the_number(client, kind, body, header, reason_and_tag):
    client.send(kind, body, header)
    assert shown(client.drain(), 35, 45, 373, 371) == [f"3 2 {reason_and_tag}"]


@pytest.mark.parametrize(
    ("header", "answers"),
    [
        ({49: "OTHER"}, ["3 9", "5"]),
        ({56: "OTHER"}, ["3 9", "5"]),
        ({52: "20200101-00:00:00"}, ["3 10", "5"]),
        ({43: "Y", 122: "21000101-00:00:00"}, ["3 10", "5"]),
        ({34: 1}, ["5"]),
        ({34: None}, ["5"]),
    ],
)
def test_some_faults_end_the_connection(client, header, answers):
    client.send("0", header=header)
    assert shown(iter(client.receive, None), 35, 373) == answers


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (framed([(35, 0)], "FIX.4.2"), "BeginString"),
        (b"8=FIX.4.4\x019=16385\x0135=0\x01", "BodyLength"),
        (b"8=FIX.4.4\x019=5\x0135=0\x0110=999\x01" * 5000, "garbled"),
    ],
    ids=["version", "oversized", "flood"],
)
def test_so_do_some_frames(client, data, cause):
    client.socket.sendall(data)
    assert cause in client.expect("5")[58]
    assert client.receive() is None


@pytest.mark.parametrize(
    "garble",
    [
        lambda data: data.replace(b"112=lost", b"112=last"),
        lambda data: data.replace(b"\x019=", b"\x019=1"),
        lambda data: data.replace(b"112=lost", b"112=lost and long"),
        lambda data: data[:-12],
        lambda _: framed([(34, 2), (35, 0)]),
    ],
)
def test_a_garbled_message_is_ignored(client, garble):
    client.socket.sendall(garble(client.encode("1", {112: "lost"}, {34: 2})))
    client.socket.sendall(b"".join(client.encode("0") for _ in range(3)))
    assert client.drain() == []


def test_messages_may_be_split_and_joined_anywhere(client):
    for byte in b"".join(client.encode("1", {112: word}) for word in ("a=b", "8=FIX.4.4")):
        client.socket.sendall(bytes([byte]))
    client.send("3", {45: 1, 354: 8, 355: "a\x0110=1\x01b"})
    assert shown(client.drain(), 112) == ["a=b", "8=FIX.4.4"]


def test_a_client_that_does_not_read_is_dropped(client):
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)

    def send_160_megabytes():
        for _ in range(10_000):
            client.send("1", {112: "x" * 16_000})

    with pytest.raises(ConnectionError):
        send_160_megabytes()


@pytest.mark.fuzz
def test_any_messages_leave_the_numbers_whole_and_others_unharmed(exchange, raw, client):
    account = exchange.account()
    tags = [7, 16, 36, 45, 112, 123, 141, 95, 96, 354, 355, 11, 55, 54, 38, 40, 44, 146, "", "x"]
    values = [0, 1, 2, 3, 40, -1, "Y", "N", "", "9" * 30, "\xb2", "a\x01b", "BTCUSDT"]
    for rng in cases(60):
        fuzzer = raw(account)
        assert fuzzer.log_on({141: "Y"})[35] == "A"
        for _ in range(30):
            body = [(rng.choice(tags), rng.choice(values)) for _ in range(rng.randrange(4))]
            kind = rng.choice("00112223444ADFGHVqxj?")
            body += {"2": [(7, rng.randrange(9)), (16, 0)], "4": [(36, fuzzer.number + 1)]}.get(
                kind, []
            )
            is_odd = rng.random() < 0.1
            header = {rng.choice([34, 43, 97, 122, 52, 35]): rng.choice(values)} if is_odd else {}
            with suppress(ConnectionError):
                fuzzer.send(kind, body, header)
        fuzzer.send("5", header={34: 10**9})
        heard = list(iter(fuzzer.receive, None))
        numbers = [int(message[34]) for message in heard if 43 not in message]
        assert numbers == list(range(2, 2 + len(numbers)))
        assert "5" in shown(heard, 35)
        assert "could not be answered" not in "".join(shown(heard, 58))
        assert client.drain() == []
