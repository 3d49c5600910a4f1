"""FIX's tag=value encoding. Tags and values are text, one character for each byte."""

import re
import time
from datetime import UTC, datetime
from functools import lru_cache

from zlib_ng.zlib_ng import adler32

from api.fix.rejects import Fault, LogoutError, RejectError

SOH = "\x01"
MAX_BODY_BYTES = 16 * 1024

_BEGIN = b"8=FIX"
_HEAD = re.compile(rb"8=(FIX[^\x01]{1,8})\x019=([0-9]{1,12})\x01")
_MAX_HEAD_BYTES = 30
_TRAILERS = [b"\x0110=%03d\x01" % checksum for checksum in range(256)]
_TIME = re.compile(r"([0-9]{8}-[0-9]{2}:[0-9]{2}):([0-5][0-9]|60)(?:\.([0-9]{3})[0-9]{0,9})?")
# A data field may hold any byte, so the field before it gives its length.
_DATA_AFTER = {"90": "91", "93": "89", "95": "96", "212": "213", "354": "355"}
_LENGTH_TAGS = frozenset(_DATA_AFTER)
_NOT_SEPARATORS = bytes(set(range(256)) - set(b"=\x01"))


class Framer:
    """Cuts a stream into messages. What is garbled is skipped, up to the next BeginString."""

    def __init__(self, max_body_bytes: int = MAX_BODY_BYTES) -> None:
        self.garbled_allowance = 0  # Each may cost a checksum, so their number is bounded.
        self._max_body_bytes = max_body_bytes
        self._bytes = b""
        self._at = 0

    def feed(self, data: bytes) -> None:
        self._bytes, self._at = self._bytes[self._at :] + data, 0

    def next_body(self) -> str | None:
        """From MsgType to the last value before CheckSum, or None until more has come."""
        data = self._bytes
        while True:
            start = self._at
            if head := _HEAD.match(data, start):
                body_start, length = head.end(), int(head[2])
                if length > self._max_body_bytes:
                    raise LogoutError(f"BodyLength is over {self._max_body_bytes}")
                end = body_start + length
                if end + 7 > len(data):
                    return None
                trailer = _TRAILERS[_checksum(data[start:end])]
                if data.startswith(trailer, end - 1) and data.startswith(b"35=", body_start):
                    if head[1] != b"FIX.4.4":
                        raise LogoutError("BeginString must be FIX.4.4")
                    self._at = end + 7
                    return data[body_start : end - 1].decode("latin-1")
            elif len(data) - start < _MAX_HEAD_BYTES:
                return None
            self.garbled_allowance -= 1
            if self.garbled_allowance < 0:
                raise LogoutError("Too many garbled messages")
            found = data.find(_BEGIN, start + 1)
            self._at = found if found >= 0 else len(data) - len(_BEGIN) + 1


class Message(dict[str, str]):
    """Values by tag. Indexing by a tag that is not there raises the Reject for that."""

    __slots__ = ("number", "parts")
    number: int  # MsgSeqNum.
    parts: list[str]  # Tags and values by turns, those that repeat too.

    def __missing__(self, tag: str) -> str:
        raise RejectError(Fault.REQUIRED_TAG_MISSING, tag)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.parts[::2], self.parts[1::2], strict=True))

    @property
    def may_be_repeat(self) -> bool:
        """PossDupFlag or PossResend."""
        return self.get("43") == "Y" or self.get("97") == "Y"

    def integer(self, tag: str) -> int:
        """One that is not negative."""
        if not is_number(value := self[tag]):
            raise RejectError(Fault.INCORRECT_DATA_FORMAT, tag)
        return int(value)

    def flag(self, tag: str) -> bool:
        value = self.get(tag, "N")
        if value not in ("Y", "N"):
            raise RejectError(Fault.INCORRECT_DATA_FORMAT, tag)
        return value == "Y"

    def time_ms(self, tag: str) -> int:
        try:
            return _read_time_ms(self[tag])
        except ValueError:
            raise RejectError(Fault.INCORRECT_DATA_FORMAT, tag) from None

    def group(self, count_tag: str, first_tag: str) -> list[str]:
        """The first value of each entry of a repeating group, which may be absent."""
        values = [value for tag, value in self.pairs if tag == first_tag]
        if len(values) != (self.integer(count_tag) if count_tag in self else 0):
            raise RejectError(Fault.INCORRECT_GROUP_COUNT, count_tag)
        return values


def parse(body: str) -> Message:
    """Never fails: a field with no `=` is a tag with no value, which a `Shape` refuses."""
    separators = body.encode("latin-1").translate(None, _NOT_SEPARATORS)
    if separators == b"=\x01" * (len(separators) // 2) + b"=":  # As a rule one split will do.
        message = _message_of(body.replace("=", SOH).split(SOH))
        if message.keys().isdisjoint(_LENGTH_TAGS):
            return message
    return _message_of(_parts_with_data(body))


def _message_of(parts: list[str]) -> Message:
    each = iter(parts)
    message = Message(zip(each, each))  # noqa: B905 (a keyword makes `zip` slow to call)
    message.parts = parts
    return message


def _parts_with_data(body: str) -> list[str]:
    parts: list[str] = []
    at, data_tag, length = 0, None, 0
    body += SOH
    while at < len(body):
        tag, _, value = body[at : (end := body.index(SOH, at))].partition("=")
        start = at + len(tag) + 1
        if tag == data_tag and body.startswith(SOH, start + length):
            value = body[start : (end := start + length)]
        parts += tag, value
        data_tag = _DATA_AFTER.get(tag) if is_number(value) else None
        at, length = end + 1, int(value) if data_tag else 0
    return parts


def is_number(text: str) -> bool:
    return text.isdecimal() and len(text) <= 18


def fields(*pairs: tuple[str, object]) -> str:
    """Part of a body. A value that is None or empty is left out, and none can end its field."""
    texts = ((tag, str(value).replace(SOH, " ")) for tag, value in pairs if value is not None)
    return "".join(f"{tag}={text}{SOH}" for tag, text in texts if text)


def frame(body: str) -> bytes:
    """`body` begins with MsgType and ends with SOH."""
    data = f"8=FIX.4.4\x019={len(body)}\x01{body}".encode("latin-1", "replace")
    return b"%b10=%03d\x01" % (data, _checksum(data))


def _checksum(data: bytes) -> int:
    """Adler-32 begins with the sum of the bytes, and is faster while that stays below 65,521."""
    return (adler32(data, 0) if len(data) <= 512 and data.isascii() else sum(data)) & 255


@lru_cache(64)
def timestamp(time_ms: int) -> str:
    """A UTCTimestamp."""
    seconds, milliseconds = divmod(time_ms, 1000)
    return f"{time.strftime('%Y%m%d-%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}"


@lru_cache(64)
def _read_time_ms(text: str) -> int:
    if not (found := _TIME.fullmatch(text)):
        raise ValueError(text)
    minute = datetime.fromisoformat(found[1]).replace(tzinfo=UTC)
    return (int(minute.timestamp()) + int(found[2])) * 1000 + int(found[3] or 0)
