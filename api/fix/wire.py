"""The sending half of a connection, bounded however slowly the client reads."""

import asyncio
from collections import deque
from collections.abc import Iterator

MAX_BACKLOG_BYTES = 16 * 1024 * 1024
MAX_RESENDS = 10  # Waiting at once.
CLOSE_TIMEOUT_S = 5
_BEHIND_BYTES = 256 * 1024
_PIECE_INTERVAL_S = 0.005


class Wire:
    """New messages wait behind a resend. A client that is dropped can ask for them again."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._resends: deque[Iterator[bytes]] = deque()
        self._waiting = bytearray()

    def write(self, data: bytes) -> None:
        if self._transport.is_closing():
            return
        if self._resends:
            self._waiting += data
        else:
            self._transport.write(data)
        if len(self._waiting) + self._transport.get_write_buffer_size() > MAX_BACKLOG_BYTES:
            self._transport.abort()

    def stream(self, pieces: Iterator[bytes]) -> None:
        self._resends.append(pieces)
        if len(self._resends) > MAX_RESENDS:
            self._transport.abort()
        elif len(self._resends) == 1:
            self._pump()

    def end_resends(self) -> None:
        self._resends.clear()
        waiting, self._waiting = self._waiting, bytearray()
        if waiting:
            self.write(bytes(waiting))

    def close(self) -> None:
        """Closing with input unread would reset the connection, and could lose the Logout."""
        self.end_resends()
        if self._transport.is_closing():
            return
        if self._transport.can_write_eof():
            self._transport.write_eof()
        else:
            self._transport.close()
        self._loop.call_later(CLOSE_TIMEOUT_S, self._transport.abort)

    def _pump(self) -> None:
        if self._transport.is_closing() or not self._resends:
            return
        if self._transport.get_write_buffer_size() < _BEHIND_BYTES:
            # Read one piece ahead, so that a short resend is over at once.
            for _ in range(2):
                if (piece := next(self._resends[0], None)) is None:
                    self._resends.popleft()
                    break
                self._transport.write(piece)
        if self._resends:
            self._loop.call_later(_PIECE_INTERVAL_S, self._pump)
        else:
            self.end_resends()
