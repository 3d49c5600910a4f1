"""The format of a topic's messages, and which of them count. No broker is needed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from zlib_ng.zlib_ng import crc32

from streams.kafka_chain import HEADER_BYTES, PIECE_BYTES, Anchor, Chain, decode, encode
from streams.log import LogDamaged, LogError, Record
from streams.segment import extend_chain
from tests.fuzz.cases import drawn
from tests.streams.helpers import messages_of


def accepted(messages):
    chain = Chain("topic", Anchor())
    return [record for each in enumerate(messages) if (record := chain.take(*each))]


def big(letter):
    return letter * (2 * PIECE_BYTES + 1)


@given(st.permutations("aaabbbccc"))
def test_of_interleaved_rivals_the_first_to_finish_wins(turns):
    pieces = {letter: messages_of([big(letter.encode())]) for letter in "abc"}
    winner = min("abc", key="".join(turns).rindex)
    assert accepted([pieces[turn].pop(0) for turn in turns]) == [Record(1, big(winner.encode()))]


@given(st.permutations("aaaabbbb"))
def test_two_writers_of_the_same_records_make_them_once(turns):
    pieces = {letter: messages_of([big(b"x"), b"y"]) for letter in "ab"}
    records = accepted([pieces[turn].pop(0) for turn in turns])
    assert records == [Record(1, big(b"x")), Record(2, b"y")]


@pytest.mark.parametrize("size", [0, PIECE_BYTES - 1, PIECE_BYTES, PIECE_BYTES + 1])
def test_a_record_counts_only_when_complete(size):
    messages = messages_of([bytes(size)])
    assert accepted(messages[:-1]) == []
    assert accepted(messages) == [Record(1, bytes(size))]


def test_any_flipped_bit_or_cut_is_reported_by_the_next_record_at_the_latest():
    first = bytes(*messages_of([b"first"]))
    anchor = Anchor(1, 1, extend_chain(bytes(32), b"first"))
    second = encode(2, anchor.chain_hash, extend_chain(anchor.chain_hash, b""), b"", anchor)
    second = bytes(*second)
    assert len(accepted([first, second])) == 2
    whole = int.from_bytes(first)
    flipped = [(whole ^ 1 << bit).to_bytes(len(first)) for bit in range(8 * len(first))]
    for spoiled in flipped + [first[:length] for length in range(len(first))]:
        with pytest.raises(LogDamaged, match="topic topic is damaged at offset"):
            accepted([spoiled, second])


@drawn(100, st.integers(0, HEADER_BYTES), st.binary(max_size=40), st.binary(max_size=9))
def test_a_fuzzed_header_with_a_good_checksum_never_makes_a_false_record(at, noise, tail):
    (message,) = messages_of([b"payload"])
    fields = (message[:at] + noise + message[at + len(noise) :])[: HEADER_BYTES - 4]
    try:
        records = accepted([fields + crc32(fields).to_bytes(4, "little") + b"payload" + tail])
    except LogError:
        return
    assert records in ([], [Record(1, b"payload")])


def test_a_later_format_is_refused():
    (message,) = messages_of([b""])
    fields = message[:8] + b"\2" + message[9 : HEADER_BYTES - 4]
    with pytest.raises(LogError, match="has format 2"):
        decode("topic", 0, fields + crc32(fields).to_bytes(4, "little"))
