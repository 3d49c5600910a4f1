"""Faults on the messages that WebSocket clients send, and on their answers."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from msgspec import Struct, json

from api.binance.calls import BY_SOCKET_METHOD
from api.binance.futures.calls import BY_SOCKET_METHOD as FUTURES_METHODS
from api.http import UNREADABLE
from api.hub.connection import Connection, Session
from api.sandbox.faults import Faults

MAX_HELD_MESSAGES = 100  # Delayed on one connection, or awaiting answers to lose. More cut it.

_METHODS = BY_SOCKET_METHOD | FUTURES_METHODS

OpenSession = Callable[[Connection, str], Session]
_Shape = TypeVar("_Shape")


class _Params(Struct, rename="camel"):
    api_key: str = ""


class _Call(Struct):
    id: int | str | None = None
    method: str = ""
    params: _Params | list[Any] | None = None


class _Answer(Struct):
    id: int | str | None


class FaultySockets:
    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.connections: set[Connection] = set()

    def wrap(self, open_session: OpenSession) -> OpenSession:
        return lambda connection, path: _FaultySession(
            open_session(connection, path), connection, self
        )

    def cut_all(self) -> int:
        """Drop every connection with no closing handshake, as a failing network would."""
        for connection in self.connections:
            connection.abort()
        return len(self.connections)


class _FaultySession:
    def __init__(self, session: Session, connection: Connection, sockets: FaultySockets) -> None:
        self.max_frames_per_s = session.max_frames_per_s
        self._session = session
        self._connection = connection
        self._sockets = sockets
        self._faults = sockets.faults
        self._loop = asyncio.get_running_loop()
        self._delayed: deque[tuple[float, bytes]] = deque()  # With when each is due.
        self._ids_to_lose: list[int | str | None] = []
        self._is_cut = False
        sockets.connections.add(connection)

    def on_message(self, message: bytes) -> None:
        if self._faults.in_force or self._delayed or self._is_cut:
            self._suffer(message)
        else:
            self._session.on_message(message)
        self.max_frames_per_s = self._session.max_frames_per_s  # A first message may change it.

    def on_close(self) -> None:
        self._is_cut = True
        self._sockets.connections.discard(self._connection)
        self._session.on_close()

    def _suffer(self, message: bytes) -> None:
        if self._is_cut:
            return
        call = _read(message, _Call) or _Call()
        api_key = call.params.api_key if isinstance(call.params, _Params) else ""
        known = _METHODS.get(call.method.removeprefix("v3/"))
        is_order = known is not None and not known.route.startswith("GET")
        fault = self._faults.strike("websocket", api_key, is_order=is_order)
        is_full = len(self._delayed) + len(self._ids_to_lose) >= MAX_HELD_MESSAGES
        if is_full or (fault and fault.kind == "disconnect"):
            self._is_cut = True
            self._connection.abort()
            return
        if fault and fault.kind == "lose":
            self._ids_to_lose.append(call.id)
            # On this one connection and for now, so that no other write pays for the look.
            vars(self._connection)["write"] = self._write_unless_lost
        # As on a real connection, a message waits behind a late one.
        self._delayed.append(
            (self._loop.time() + ((fault and fault.delay_ms) or 0) / 1000, message)
        )
        if len(self._delayed) == 1:
            self._deliver()

    def _deliver(self) -> None:
        while self._delayed and not self._is_cut:
            if self._delayed[0][0] > self._loop.time():
                self._loop.call_at(self._delayed[0][0], self._deliver)
                return
            self._session.on_message(self._delayed.popleft()[1])

    def _write_unless_lost(self, frames: bytes, topic: Hashable = None) -> None:
        """An answer is written alone, as one frame."""
        header_bytes = {126: 4, 127: 10}.get(frames[1] if frames else 0, 2)
        answer = _read(frames[header_bytes:], _Answer)
        if answer is None or answer.id not in self._ids_to_lose:
            Connection.write(self._connection, frames, topic)
            return
        self._ids_to_lose.remove(answer.id)
        if not self._ids_to_lose:
            del vars(self._connection)["write"]


def _read(message: bytes, shape: type[_Shape]) -> _Shape | None:
    try:
        return json.decode(message, type=shape)
    except UNREADABLE:
        return None
