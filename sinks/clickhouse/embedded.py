"""How other processes query the embedded ClickHouse: MessagePack over WebSocket on a Unix socket.

One connection carries one `Query` and its reply, or else a nil and the `Stored` that answers it.
"""

import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import msgpack
from websockets.asyncio.client import ClientConnection, unix_connect
from websockets.exceptions import WebSocketException

from sinks.clickhouse.protocol import (
    DATABASE,
    Answer,
    ClickHouse,
    CutShortError,
    Query,
    Reply,
    Rows,
    Stored,
    Unavailable,
)
from streams.files import try_to_claim
from streams.log import LogLocked
from streams.sockets import shortened

SOCKET_NAME = "query.sock"
_REPLY_DECODER = msgpack.Decoder(Reply)


@dataclass
class EmbeddedClickHouse(ClickHouse):
    """It is inside the audit process, which answers for it."""

    directory: Path
    database = DATABASE

    @asynccontextmanager
    async def asking(self, query: Query) -> AsyncIterator[Answer]:
        async with AsyncExitStack() as resources:
            try:
                connection = await resources.enter_async_context(self._sent(query))
                reply = _REPLY_DECODER.decode(await connection.recv(decode=False))
            except (OSError, WebSocketException) as error:
                connection = None
                reply = Unavailable(f"the audit process is not answering: {error}")
            yield reply, _pieces(connection, reply)

    async def progress(self) -> Stored | None:
        try:
            async with self._sent(None) as connection:
                return msgpack.decode(await connection.recv(decode=False), type=Stored)
        except (OSError, WebSocketException):
            return None

    @asynccontextmanager
    async def _sent(self, request: Query | None) -> AsyncIterator[ClientConnection]:
        with socket.socket(socket.AF_UNIX) as channel:
            channel.setblocking(False)  # A local connection is made, or fails, at once.
            with shortened(self.directory / SOCKET_NAME) as address:
                channel.connect(address)
            async with unix_connect(
                sock=channel, compression=None, max_size=None, ping_interval=None, close_timeout=1
            ) as connection:
                await connection.send(msgpack.encode(request))
                yield connection


@contextmanager
def owning(directory: Path) -> Iterator[None]:
    """Only one process may open ClickHouse, or answer for it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with try_to_claim(directory) as is_ours:
        if not is_ours:
            raise LogLocked(f"another process has {directory} open")
        yield


async def _pieces(connection: ClientConnection | None, reply: Reply) -> AsyncIterator[bytes]:
    left_bytes = reply.rest_bytes if isinstance(reply, Rows) else 0
    while connection and left_bytes:
        try:
            piece = await connection.recv(decode=False)
        except WebSocketException:
            raise CutShortError("the audit process stopped in the middle of its answer") from None
        left_bytes -= len(piece)
        yield piece
