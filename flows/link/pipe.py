"""One connection of the link: a WebSocket on which each message proves the master key.

Both ends first send a nonce. Each message then bears a MAC over both nonces, its direction and its
place in the stream, so none can be forged, altered, reflected or replayed. None is encrypted.
"""

import asyncio
import hmac
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

from msgspec import msgpack
from websockets import Subprotocol
from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import broadcast

from flows.link.messages import (
    CLIENT,
    MAX_CHECKPOINT_BYTES,
    PROTOCOL,
    SERVER,
    Hello,
    LinkError,
    Message,
    Side,
)
from streams.sockets import shortened

HANDSHAKE_S = 5
MAX_BACKLOG_BYTES = 32 << 20
SUBPROTOCOLS = [Subprotocol(PROTOCOL)]
_NONCE_BYTES = _MAC_BYTES = 32


class Pipe:
    def __init__(self, connection: Connection, side: Side, session_key: bytes) -> None:
        self._connection = connection
        self._side = side
        self._other_side = CLIENT if side is SERVER else SERVER
        self._key = session_key
        self._sent = self._received = 0

    @classmethod
    async def open(cls, connection: Connection, side: Side, master_key: bytes) -> Self:
        await connection.send(own := secrets.token_bytes(_NONCE_BYTES))
        other = await connection.recv(decode=False)
        if len(other) != _NONCE_BYTES:
            raise LinkError("its first message is not a nonce")
        nonces = own + other if side is SERVER else other + own
        return cls(connection, side, hmac.digest(master_key, b"link:" + nonces, "sha256"))

    def post(self, message: Message) -> None:
        """Send without waiting or raising. An end that has stopped reading is cut off."""
        transport = self._connection.transport
        if transport.is_closing():
            return
        if transport.get_write_buffer_size() > MAX_BACKLOG_BYTES:
            self.abort()
        else:
            broadcast([self._connection], self._sealed(message))

    async def send(self, message: Message) -> None:
        """Send, and wait for room."""
        await self._connection.send(self._sealed(message))

    async def receive(self) -> Message:
        sealed = await self._connection.recv(decode=False)
        payload, self._received = sealed[_MAC_BYTES:], self._received + 1
        expected = self._mac(self._side, self._received, payload)
        if not hmac.compare_digest(sealed[:_MAC_BYTES], expected):
            raise LinkError("the two ends do not have the same master key")
        return self._side.decode(payload)

    def abort(self) -> None:
        self._connection.transport.abort()

    def _sealed(self, message: Message) -> bytes:
        payload, self._sent = msgpack.encode(message), self._sent + 1
        return self._mac(self._other_side, self._sent, payload) + payload

    def _mac(self, to: Side, count: int, payload: bytes) -> bytes:
        return hmac.digest(self._key, to.name + count.to_bytes(8) + payload, "sha256")


@asynccontextmanager
async def dial(address: str, master_key: bytes, name: str) -> AsyncIterator[Pipe]:
    """The sequencer has proved itself only once a message from it has been received."""
    options = {
        "subprotocols": SUBPROTOCOLS,
        "proxy": None,
        "compression": None,
        "ping_interval": None,  # Statuses show that it is alive.
        "max_size": MAX_CHECKPOINT_BYTES,
        "open_timeout": HANDSHAKE_S,
    }
    if address.startswith("/"):
        with shortened(Path(address)) as short:
            connection = await connect("ws://localhost", unix=True, path=short, **options)  # type: ignore[arg-type]
    else:
        connection = await connect(f"ws://{address}", **options)  # type: ignore[arg-type]
    try:
        async with asyncio.timeout(HANDSHAKE_S):
            pipe = await Pipe.open(connection, CLIENT, master_key)
        pipe.post(Hello(name))
        yield pipe
    finally:
        connection.transport.abort()
