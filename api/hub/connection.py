"""One WebSocket client.

uvicorn hands the socket over on an upgrade. ASGI would cost a task and an await for each message
and client; here a burst that was framed once is one write.
"""

import asyncio
from collections.abc import Callable, Hashable
from functools import partial
from typing import Protocol, cast

from uvicorn.server import ServerState
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from api.hub.door import Door, HandshakeError

MAX_MESSAGE_BYTES = 64 * 1024
BEHIND_BYTES = 16 * 1024  # With this much waiting, a client is sent only the latest of a state.
MAX_BACKLOG_BYTES = 4 * 1024 * 1024
PING_INTERVAL_S = 20
MAX_UNANSWERED_PINGS = 3
CLOSE_TIMEOUT_S = 30  # For a slow reader to get through its backlog, to the reason.
_SITE_HEADERS = "Host", "Origin", "Sec-Fetch-Site"


class Session(Protocol):
    """What a dialect does with one client."""

    max_frames_per_s: int

    def on_message(self, message: bytes) -> None: ...

    def on_close(self) -> None: ...


def frame(message: bytes) -> bytes:
    return Frame(Opcode.TEXT, message).serialize(mask=False)


class Connection(asyncio.Protocol):
    """`open_session` is given the URL's path and query, and may raise `HandshakeError`."""

    def __init__(
        self,
        door: Door,
        open_session: Callable[["Connection", str], Session],
        *,
        server_state: ServerState,
        **_: object,
    ) -> None:
        self.address = ""  # The client's, as a trusted proxy tells it.
        self._door = door
        self._open_session = open_session
        self._connections = cast(set[object], server_state.connections)
        self._loop = asyncio.get_running_loop()
        self._wire = ServerProtocol(max_size=MAX_MESSAGE_BYTES)
        self._session: Session | None = None
        self._is_open = self._is_behind = False
        self._held_back: dict[Hashable, bytes] = {}
        self._fragments = b""
        self._second = self._frames_this_second = self._unanswered_pings = 0
        self._timer = self._loop.call_later(PING_INTERVAL_S, self._ping)

    def write(self, frames: bytes, topic: Hashable = None) -> None:
        """Send messages that `frame` made. Never raises, and never calls the session."""
        if not self._is_open or self._transport.is_closing():
            return
        self._transport.write(frames)
        if self._is_behind:
            self.forget(topic)
            self._check_backlog()

    def write_latest(self, framed: bytes, topic: Hashable) -> None:
        """The same, but while the client is behind only a topic's last message is kept."""
        if self._is_behind:
            self._held_back[topic] = framed
        else:
            self.write(framed)

    def forget(self, topic: Hashable) -> None:
        self._held_back.pop(topic, None)

    def close(self, code: CloseCode, reason: str) -> None:
        """The client gets all that was written before, and then the reason."""
        if self._wire.state is State.OPEN:
            self._wire.fail(code, reason)  # Unlike `send_close`, this parses no more input.
            self._flush()

    def abort(self) -> None:
        """Drop the connection with no word to the client."""
        self._transport.abort()

    def shutdown(self) -> None:
        """Called by uvicorn."""
        self.close(CloseCode.GOING_AWAY, "The server is shutting down.")
        self._loop.call_later(1, self._transport.abort)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(BEHIND_BYTES)
        self._connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_open = False
        self._timer.cancel()
        self._connections.discard(self)
        session, self._session = self._session, None
        if session is not None:
            self._door.leave(self.address)
            session.on_close()

    def pause_writing(self) -> None:
        self._is_behind = True

    def resume_writing(self) -> None:
        # This is called from inside the transport's own writing, which is not to be entered twice.
        self._loop.call_soon(self._catch_up)

    def data_received(self, data: bytes) -> None:
        self._wire.receive_data(data)
        for event in self._wire.events_received():
            if isinstance(event, Request):
                self._door.when_current(partial(self._shake_hands, event))
            elif isinstance(event, Frame) and self._session is not None and self._is_open:
                self._take(event, self._session)
        self._flush()
        if self._is_behind:
            self._check_backlog()  # Pongs can fill it too.

    def _check_backlog(self) -> None:
        if self._transport.get_write_buffer_size() > MAX_BACKLOG_BYTES:
            self._door.slow_count += self._is_open
            reason = f"Reading too slowly: over {MAX_BACKLOG_BYTES} bytes were waiting."
            self.close(CloseCode.POLICY_VIOLATION, reason)

    def _catch_up(self) -> None:
        self._is_behind = self._transport.get_write_buffer_size() > BEHIND_BYTES
        if self._held_back and not self._is_behind:
            held_back, self._held_back = self._held_back, {}
            self.write(b"".join(held_back.values()))

    def _shake_hands(self, request: Request, is_current: bool) -> None:
        """If the view could not be brought up to date, the door finds the exchange unready."""
        if self._transport.is_closing() or self._wire.eof_sent:
            return
        response = self._wire.accept(request)
        if response.status_code == 101:
            peer = (self._transport.get_extra_info("peername") or [""])[0]
            hops = ",".join(request.headers.get_all("X-Forwarded-For"))
            site = (",".join(request.headers.get_all(name)) for name in _SITE_HEADERS)
            try:
                self._door.check_site(*site)
                self.address = self._door.check(peer, hops, len(self._connections))
                self._session = self._open_session(self, request.path)
                self._door.enter(self.address)
                self._is_open = True
            except HandshakeError as error:
                response = self._wire.reject(*error.args)
        self._wire.send_response(response)
        self._flush()

    def _take(self, received: Frame, session: Session) -> None:
        if (second := int(self._loop.time())) != self._second:
            self._second, self._frames_this_second = second, 0
        self._frames_this_second += 1
        if self._frames_this_second > session.max_frames_per_s:
            reason = f"Too many messages: the limit is {session.max_frames_per_s} a second."
            self.close(CloseCode.POLICY_VIOLATION, reason)
        elif received.opcode is Opcode.PONG:
            self._unanswered_pings = 0
        elif received.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
            self._fragments += received.data
            if received.fin:
                message, self._fragments = self._fragments, b""
                session.on_message(message)

    def _ping(self) -> None:
        if self._wire.state is not State.OPEN or self._transport.is_closing():
            self._transport.abort()
        elif self._unanswered_pings == MAX_UNANSWERED_PINGS:
            self.close(CloseCode.POLICY_VIOLATION, "No answer to pings.")
        else:
            self._unanswered_pings += 1
            self._timer = self._loop.call_later(PING_INTERVAL_S, self._ping)
            self._wire.send_ping(b"")
            self._flush()

    def _flush(self) -> None:
        """Send what the protocol itself has to say: the handshake, pings, pongs and closes."""
        writes = self._wire.data_to_send()
        if not writes or self._transport.is_closing():
            return
        self._transport.write(b"".join(writes))
        if self._wire.eof_sent:
            self._is_open = False
            self._transport.write_eof()
            self._timer.cancel()
            self._timer = self._loop.call_later(CLOSE_TIMEOUT_S, self._transport.abort)
