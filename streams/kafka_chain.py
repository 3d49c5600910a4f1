"""A topic's messages, and the rule that says which of them make up the log."""

import struct
from collections.abc import Iterator

from msgspec import Struct

from streams.log import MAX_PAYLOAD_BYTES, LogDamaged, LogError, Record
from streams.segment import CHECKSUM_BYTES, MAGIC, NO_HASH, extend_chain, is_intact, pack_checked

PIECE_BYTES = 900_000  # With its headers, a piece fits in `MAX_MESSAGE_BYTES`.

_VERSION = 1
_FIELDS = struct.Struct("<8sIQ32s32sIIQQ32s")
HEADER_BYTES = _FIELDS.size + CHECKSUM_BYTES


class Anchor(Struct, frozen=True, gc=False):
    """An accepted record. A reader needs nothing else to carry on from there."""

    offset: int = 0  # Just past the message that completed it.
    number: int = 0
    chain_hash: bytes = NO_HASH


class Piece(Struct, frozen=True, gc=False):
    """One message: a record, or a part of one."""

    number: int
    previous_hash: bytes
    chain_hash: bytes
    payload_bytes: int
    start: int  # Where `data` goes in the payload.
    anchor: Anchor  # The latest record that its writer knew to be accepted.
    data: bytes


def encode(
    number: int, previous_hash: bytes, chain_hash: bytes, payload: bytes, anchor: Anchor
) -> Iterator[bytes]:
    record = (MAGIC, _VERSION, number, previous_hash, chain_hash, len(payload))
    for start in range(0, max(1, len(payload)), PIECE_BYTES):
        fields = (*record, start, anchor.offset, anchor.number, anchor.chain_hash)
        yield pack_checked(_FIELDS, fields) + memoryview(payload)[start : start + PIECE_BYTES]


def decode(topic: str, offset: int, message: bytes) -> Piece | None:
    """None for a message that some other program sent."""
    if not message.startswith(MAGIC):
        return None
    if not is_intact(_FIELDS, message[:HEADER_BYTES]):
        raise damaged(topic, offset, "a header fails its checksum")
    fields = _FIELDS.unpack_from(message)
    _, version, number, previous_hash, chain_hash, size, start, *anchor = fields
    if version != _VERSION:
        raise LogError(f"topic {topic} has format {version} at offset {offset}, not {_VERSION}")
    data = message[HEADER_BYTES:]
    piece = Piece(number, previous_hash, chain_hash, size, start, Anchor(*anchor), data)
    if size > MAX_PAYLOAD_BYTES or len(data) != min(PIECE_BYTES, size - start):
        raise damaged(topic, offset, f"a piece of record {number} has the wrong length")
    if piece.anchor.offset > offset:
        raise damaged(topic, offset, f"record {piece.anchor.number} was acknowledged, and is lost")
    return piece


def damaged(topic: str, offset: int, what: str) -> LogDamaged:
    return LogDamaged(f"topic {topic} is damaged at offset {offset}: {what}")


class Chain:
    """Takes a topic's messages in order from an anchor, and accepts the records that extend it."""

    def __init__(self, topic: str, tip: Anchor) -> None:
        self._topic = topic
        self.tip = tip
        self.offset = tip.offset  # Of the next message.
        self._unfinished: dict[bytes, list[bytes]] = {}  # Rivals for the next number, by hash.

    def take(self, offset: int, message: bytes) -> Record | None:
        """If this raises, nothing is taken, and the same message would raise again."""
        piece = decode(self._topic, offset, message)
        record = self._extend(offset, piece) if piece else None
        self.offset = offset + 1
        return record

    def _extend(self, offset: int, piece: Piece) -> Record | None:
        tip, anchor = self.tip, piece.anchor
        if anchor.number >= tip.number and anchor.chain_hash != tip.chain_hash:
            what = f"record {anchor.number} was acknowledged, and is lost or changed"
            raise damaged(self._topic, offset, what)
        if piece.number != tip.number + 1 or piece.previous_hash != tip.chain_hash:
            return None
        earlier = self._unfinished.get(piece.chain_hash, [])
        if piece.start != len(earlier) * PIECE_BYTES:
            return None  # Sent twice, or by two writers of the same record.
        parts = [*earlier, piece.data]
        if piece.start + len(piece.data) < piece.payload_bytes:
            self._unfinished[piece.chain_hash] = parts
            return None
        payload = b"".join(parts)
        if extend_chain(tip.chain_hash, payload) != piece.chain_hash:
            raise damaged(self._topic, offset, f"record {piece.number} does not match its hash")
        self._unfinished.clear()
        self.tip = Anchor(offset + 1, piece.number, piece.chain_hash)
        return Record(piece.number, payload)
