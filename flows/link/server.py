"""The sequencer's end of the link."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TypeVar

from msgspec import DecodeError, Struct, msgpack
from websockets import ConnectionClosed
from websockets.asyncio.server import ServerConnection, serve

from flows.link.messages import (
    MAX_MESSAGE_BYTES,
    SERVER,
    STATUS_INTERVAL_S,
    AskCheckpoint,
    AskStatus,
    Bulletin,
    Checkpoint,
    Hello,
    LinkError,
    Message,
    Report,
    Status,
    Submit,
)
from flows.link.peer import Peer
from flows.link.pipe import HANDSHAKE_S, SUBPROTOCOLS, Pipe
from flows.live import LiveExchange

Reported = TypeVar("Reported", bound=Struct)

MAX_CONNECTIONS = 256
_MAX_WAITING_REPORTS = 16  # Of each topic. Past that, its worker waits.

logger = logging.getLogger(__name__)
_transport_logger = logger.getChild("transport")
_transport_logger.setLevel(logging.CRITICAL)  # It gives a traceback for each probe of the port.


class LinkServer:
    def __init__(self, exchange: LiveExchange, master_key: bytes) -> None:
        self._exchange = exchange
        self._master_key = master_key
        self._connection_count = 0
        self._latest: dict[str, Peer] = {}  # Each client's last connection, by its name.
        self._peers: set[Peer] = set()  # Those being served.
        self._reports: dict[str, asyncio.Queue[bytes]] = {}
        self._bulletins: dict[str, Bulletin] = {}

    async def run(self, listener: socket.socket) -> None:
        """Serve on a socket from `streams.sockets.listen` until cancelled."""
        server = await serve(
            self._accept,
            sock=listener,
            subprotocols=SUBPROTOCOLS,
            origins=[None],
            compression=None,
            open_timeout=HANDSHAKE_S,
            close_timeout=1,
            max_size=MAX_MESSAGE_BYTES,
            max_queue=4,
            logger=_transport_logger,
        )
        try:
            await self._send_statuses()
        finally:
            server.close()
            for peer in self._latest.values():
                peer.pipe.abort()

    async def receive(self, kind: type[Reported]) -> AsyncIterator[Reported]:
        """What workers send of this type. Until this is iterated, that is dropped."""
        queue = self._reports[kind.__name__] = asyncio.Queue(_MAX_WAITING_REPORTS)
        while True:
            try:
                yield msgpack.decode(await queue.get(), type=kind)
            except DecodeError as error:  # A worker of another release must not stop trading.
                logger.error("dropped a worker's %s: %s", kind.__name__, error)

    def publish(self, news: object) -> None:
        """Tell every gateway, and give the last of each type to those that come later."""
        bulletin = Bulletin(type(news).__name__, msgpack.encode(news))
        self._bulletins[bulletin.topic] = bulletin
        for peer in self._peers:
            peer.pipe.post(bulletin)

    async def _send_statuses(self) -> None:
        while True:
            await asyncio.sleep(STATUS_INTERVAL_S)
            for peer in self._peers:
                peer.pipe.post(self._status(peer))

    def _term(self) -> int:
        sequencer = self._exchange.sequencer
        return (sequencer.term or 0) if sequencer.is_ready else 0

    def _status(self, peer: Peer) -> Status:
        exchange = self._exchange
        batch, unanswered = exchange.view.number, exchange.unanswered_batches
        if exchange.is_surely_alone:  # Or else a successor may have answered from a later batch.
            peer.vouched = peer.asked
        return Status(self._term(), batch, unanswered, exchange.problem, peer.vouched)

    async def _accept(self, connection: ServerConnection) -> None:
        self._connection_count += 1
        try:
            if self._connection_count > MAX_CONNECTIONS:
                raise LinkError(f"the limit is {MAX_CONNECTIONS} connections")
            async with asyncio.timeout(HANDSHAKE_S):
                pipe = await Pipe.open(connection, SERVER, self._master_key)
                hello = await pipe.receive()
            if not isinstance(hello, Hello):
                raise LinkError("it did not begin with its name")
            await self._serve(hello.name, Peer(self._exchange, pipe))
        except LinkError as error:
            await connection.close(1008, str(error).encode()[:120].decode(errors="ignore"))
        except (ConnectionClosed, TimeoutError):
            pass
        except Exception:
            logger.exception("a connection of the link failed")
        finally:
            self._connection_count -= 1

    async def _serve(self, name: str, peer: Peer) -> None:
        """A client that comes back hears nothing until all that it sent before is decided."""
        earlier, self._latest[name] = self._latest.get(name), peer
        try:
            if earlier is not None:
                earlier.is_replaced = True
                earlier.pipe.abort()
                await earlier.is_gone.wait()
            self._peers.add(peer)
            for message in (self._status(peer), *self._bulletins.values()):
                peer.pipe.post(message)
            with suppress(ConnectionClosed):
                while (received := await peer.pipe.receive()) and not peer.is_replaced:
                    await self._take(peer, received)
        finally:
            self._peers.discard(peer)
            await peer.settle()
            peer.is_gone.set()
            if self._latest[name] is peer:
                del self._latest[name]

    async def _take(self, peer: Peer, message: Message) -> None:
        match message:
            case Submit():
                peer.submit(message, self._term())
            case AskStatus():
                peer.asked = message.number
                peer.pipe.post(self._status(peer))
            case Bulletin():
                for other in self._peers - {peer}:
                    other.pipe.post(message)
            case Report() if message.topic in self._reports:
                await self._reports[message.topic].put(message.body)
            case AskCheckpoint():
                self._peers.discard(peer)  # A status behind a large checkpoint would cut it off.
                view = self._exchange.view
                is_worth_it = view.number >= message.unless_before
                await peer.pipe.send(Checkpoint(view.snapshot() if is_worth_it else b""))
