"""One client of the public streams: its SUBSCRIBE and other requests."""

from collections import Counter
from typing import Literal

import msgspec

from api.binance.socket_calls import CallId, id_in
from api.binance.stream_table import StreamTable
from api.http import UNREADABLE
from api.hub.channel import Channel, Envelope
from api.hub.connection import Connection, frame
from api.hub.door import HandshakeError

MAX_STREAMS = 1024

_INVALID_REQUEST, _INVALID_JSON = 2, 3


class _Call(msgspec.Struct):
    method: Literal["SUBSCRIBE", "UNSUBSCRIBE", "LIST_SUBSCRIPTIONS"]
    params: list[str] | None = None
    id: CallId = None


class _StreamError(Exception):
    pass


class StreamSession:
    max_frames_per_s = 100

    def __init__(
        self, table: StreamTable, connection: Connection, streams: str, *, is_combined: bool
    ) -> None:
        """`streams` are those of the URL, with slashes between them."""
        self._table = table
        self._connection = connection
        self._streams: dict[str, tuple[Channel, int]] = {}
        # On a bare socket, two names for one stream are one subscription.
        self._uses: Counter[tuple[Channel, int, Envelope]] = Counter()
        self._is_combined = is_combined
        try:
            self._subscribe([stream for stream in streams.split("/") if stream])
        except _StreamError as error:
            raise HandshakeError(400, f"Invalid request: {error}\n") from None

    def on_message(self, message: bytes) -> None:
        answer: dict[str, object]
        try:
            answer = {"result": self._carry_out(msgspec.json.decode(message, type=_Call))}
        except (msgspec.ValidationError, _StreamError) as error:
            answer = {"error": {"code": _INVALID_REQUEST, "msg": f"Invalid request: {error}"}}
        except UNREADABLE as error:
            answer = {"error": {"code": _INVALID_JSON, "msg": f"Invalid JSON: {error}"}}
        self._connection.write(frame(msgspec.json.encode(answer | {"id": id_in(message)})))

    def on_close(self) -> None:
        self._unsubscribe(list(self._streams))

    def _carry_out(self, call: _Call) -> list[str] | None:
        if call.method == "LIST_SUBSCRIPTIONS":
            return list(self._streams)
        if call.method == "SUBSCRIBE":
            self._subscribe(call.params or [])
        else:
            self._unsubscribe(call.params or [])
        return None

    def _subscribe(self, streams: list[str]) -> None:
        """All of them, or none."""
        added = {stream: self._find(stream) for stream in streams if stream not in self._streams}
        if len(self._streams) + len(added) > MAX_STREAMS:
            raise _StreamError(f"a connection may have at most {MAX_STREAMS} streams")
        for stream, (channel, key) in added.items():
            envelope = self._envelope(stream)
            channel.subscribe(key, envelope, self._connection)
            self._uses[channel, key, envelope] += 1
        self._streams.update(added)

    def _unsubscribe(self, streams: list[str]) -> None:
        for stream in self._streams.keys() & streams:
            (channel, key), envelope = self._streams.pop(stream), self._envelope(stream)
            self._uses[channel, key, envelope] -= 1
            if not self._uses[channel, key, envelope]:
                del self._uses[channel, key, envelope]
                channel.unsubscribe(key, envelope, self._connection)

    def _find(self, stream: str) -> tuple[Channel, int]:
        found = self._table.find(stream)
        if found is None:
            raise _StreamError(f"unknown symbol or unsupported stream {stream[:60]!r}")
        return found

    def _envelope(self, stream: str) -> Envelope:
        if not self._is_combined:
            return Envelope()
        return Envelope(b'{"stream":%b,"data":' % msgspec.json.encode(stream), b"}")
