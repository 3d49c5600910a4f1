"""The parser, fuzzed."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from api.fix.codec import Framer, fields, frame, parse
from api.fix.rejects import LogoutError, RejectError
from api.fix.shapes import Shape
from tests.fix.clients import framed
from tests.fuzz.cases import drawn

values = st.text(st.characters(min_codepoint=2, max_codepoint=255), min_size=1, max_size=12)
bodies = st.lists(st.tuples(st.sampled_from(["11", "58", "112", "9999"]), values), max_size=4).map(
    lambda pairs: [("35", "0"), *pairs]
)
PIECES = [
    "8=FIX.4.4\x01",
    "9=",
    "35=",
    "10=",
    "95=",
    "96=",
    "\x01",
    "=",
    "0",
    "3",
    "\xb2",
    "9" * 20,
]
noise = st.lists(st.sampled_from(PIECES) | values, max_size=12).map("".join)


def cut(data, size):
    framer, found = Framer(), []
    framer.garbled_allowance = len(data)
    for start in range(0, len(data), size):
        framer.feed(data[start : start + size])
        found += iter(framer.next_body, None)
    return [list(map(tuple, parse(body).pairs)) for body in found]


@given(st.lists(bodies, max_size=4), st.integers(1, 200))
def test_messages_come_out_as_they_went_in_however_they_are_split(messages, size):
    data = b"".join(frame(fields(*pairs)) for pairs in messages)
    assert data == b"".join(map(framed, messages))
    assert cut(data, size) == messages


@drawn(300, bodies, st.integers(0, 10_000), st.integers(1, 255), st.integers(1, 200))
def test_a_changed_byte_loses_its_message_and_no_other(pairs, place, change, size):
    data = bytearray(framed(pairs))
    data[place % len(data)] ^= change
    after = [[("35", "1"), ("112", "x" * 1000)], pairs]
    assert cut(bytes(data) + b"".join(map(framed, after)), size) == after


@drawn(300, noise, st.integers(1, 50))
def test_noise_raises_only_what_the_session_answers(text, size):
    with suppress(LogoutError):
        assert cut(text.encode("latin-1"), size) == []
    message = parse(text)
    rebuilt = "\x01".join("=".join(pair) for pair in message.pairs)
    assert rebuilt.replace("=", "") == text.replace("=", "")
    for tag in message:
        for read in (message.integer, message.flag, message.time_ms):
            with suppress(RejectError):
                read(tag)
    with suppress(RejectError):
        Shape(optional=["95", "96"]).check(message)
        assert message.keys() <= {"35", "95", "96", "90", "93"}


@given(st.binary(min_size=1, max_size=20))
def test_a_data_field_holds_any_bytes(data):
    text = data.decode("latin-1") + "\x0158=inside"
    assert parse(f"95={len(text)}\x0196={text}\x0158=after") == {
        "95": str(len(text)),
        "96": text,
        "58": "after",
    }


@given(st.sampled_from("~\x7f\xff"), st.integers(200, 600))
def test_the_checksum_holds_for_long_messages_of_high_bytes(character, length):
    pairs = [("35", "0"), ("58", character * length)]
    assert frame(fields(*pairs)) == framed(pairs)


def test_a_value_cannot_add_a_field():
    assert parse(fields(("58", "a\x0139=2"))[:-1]) == {"58": "a 39=2"}
