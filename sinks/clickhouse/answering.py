"""Answers other processes' queries, on a socket that only this user can open."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, LifoQueue
from threading import BoundedSemaphore, Thread

from msgspec import DecodeError, msgpack
from websockets.exceptions import ConnectionClosed, InvalidMessage
from websockets.sync.server import ServerConnection, unix_serve

from sinks.clickhouse.progress import Progress
from sinks.clickhouse.protocol import (
    MAX_QUERY_BYTES,
    PIECE_BYTES,
    Query,
    Refused,
    Reply,
    Rows,
    Unavailable,
    behind,
)
from sinks.clickhouse.reader import Reader, stop_readers

_REQUEST_TIMEOUT_S = 5
_REQUEST_DECODER = msgpack.Decoder(Query | None)

logger = logging.getLogger(__name__)
logger.setLevel(logging.WARNING)  # `websockets` reports every connection to it.
logger.addFilter(lambda record: not _is_hang_up(record))


def _is_hang_up(record: logging.LogRecord) -> bool:
    """A caller that timed out or was killed has left in mid-handshake, which is no fault here."""
    return record.msg == "opening handshake failed" and isinstance(
        record.exc_info and record.exc_info[1], ConnectionClosed | InvalidMessage | EOFError
    )


@contextmanager
def serving(directory: Path, listener: socket.socket, progress: Progress) -> Iterator[None]:
    """Serve from other threads. The caller must own the folder."""
    with ExitStack() as resources:
        pools = {
            "trader": _Pool(directory, resources, readers=4, places=64),
            "auditor": _Pool(directory, resources, readers=2, places=16),
            "check": _Pool(directory, resources, readers=1, places=4),
        }
        server = unix_serve(
            _Answers(pools, progress).handle,
            sock=listener,
            compression=None,
            max_size=2 * MAX_QUERY_BYTES,
            ping_interval=None,
            logger=logger,
        )
        thread = Thread(target=server.serve_forever, name="queries", daemon=True)
        thread.start()
        resources.callback(thread.join)
        resources.callback(server.shutdown)
        resources.callback(stop_readers, directory)
        yield


class _Pool:
    """Some readers, and places for the queries that are running on them or waiting."""

    def __init__(self, directory: Path, resources: ExitStack, *, readers: int, places: int) -> None:
        self.places = BoundedSemaphore(places)
        self.idle: LifoQueue[Reader] = LifoQueue()
        for _ in range(readers):
            self.idle.put(resources.enter_context(closing(Reader(directory))))


class _Answers:
    def __init__(self, pools: dict[str, _Pool], progress: Progress) -> None:
        self._pools = pools
        self._progress = progress

    def handle(self, connection: ServerConnection) -> None:
        # A turn lasts until the rows are sent, which bounds how many results are in memory.
        with suppress(ConnectionClosed, TimeoutError), ExitStack() as turn:
            try:
                query = _REQUEST_DECODER.decode(connection.recv(_REQUEST_TIMEOUT_S, decode=False))
            except DecodeError as error:
                return _send(connection, Refused(f"not a query: {error}"))
            if query is None:
                return connection.send(msgpack.encode(self._progress.stored))
            _send(connection, self._answer(query, turn))
        return None

    def _answer(self, query: Query, turn: ExitStack) -> Reply:
        pool = self._pools[query.caller]
        if not pool.places.acquire(blocking=False):
            return self._unavailable("too many queries are already waiting")
        turn.callback(pool.places.release)
        if not self._progress.wait_until_stored(query.after_batch, query.wait_s):
            return behind(self._progress.stored, query)
        try:
            reader = pool.idle.get(timeout=query.wait_s)
        except Empty:
            return self._unavailable("other queries are running")
        turn.callback(pool.idle.put, reader)
        return reader.run(query)

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(cause, self._progress.stored.batch)


def _send(connection: ServerConnection, reply: Reply) -> None:
    data = reply.data if isinstance(reply, Rows) else b""
    if len(data) > PIECE_BYTES:
        reply = Rows(data[:PIECE_BYTES], len(data) - PIECE_BYTES)
    connection.send(msgpack.encode(reply))
    for start in range(PIECE_BYTES, len(data), PIECE_BYTES):
        connection.send(data[start : start + PIECE_BYTES])
