"""The FIX port."""

import asyncio
import logging
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from api.fix.application import Dialect
from api.fix.connection import Connection
from api.fix.sessions import Sessions
from api.fix.settings import FixSettings
from api.fix.store import Store
from api.hub.door import Door, HandshakeError, max_connections
from api.service import Service
from streams.log import Log

MAX_CONNECTIONS = 2_000
_POLL_S = 0.05

logger = logging.getLogger(__name__)


class FixPort(NamedTuple):
    listener: socket.socket
    store_file: Path
    settings: FixSettings


class Acceptor:
    def __init__(
        self, port: FixPort, service: Service, door: Door, dialect: Dialect, events: Log
    ) -> None:
        self._listener = port.listener
        self._tls = port.settings.tls()
        self._exchange = service.exchange
        self._door = door
        self._room = min(MAX_CONNECTIONS, max_connections() // 2)
        self._connections: set[Connection] = set()
        self._sessions = Sessions(service, Store(port.store_file), dialect, port.settings)
        self._sessions.follow(events)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._sessions.run())
                try:
                    await self._accept(tasks)
                finally:
                    for connection in self._connections:
                        connection.log_out("The gateway is shutting down")
        finally:
            self._sessions.close()

    async def _accept(self, tasks: asyncio.TaskGroup) -> None:
        """Not `create_server`, which would count no client until its TLS handshake was over."""
        self._listener.setblocking(False)
        while not self._exchange.is_ready:
            await asyncio.sleep(_POLL_S)
        while True:
            try:
                client, (peer, *_) = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError as error:
                logger.warning("a FIX connection was not accepted: %s", error)
                await asyncio.sleep(1)
                continue
            if self._may_enter(peer):
                self._door.enter(peer)
                self._room -= 1
                tasks.create_task(self._serve(client, peer))
            else:
                client.close()

    def _may_enter(self, peer: str) -> bool:
        try:
            self._door.check(peer, "", self._door.open_count)
        except HandshakeError:
            return False
        return self._room > 0

    async def _serve(self, client: socket.socket, peer: str) -> None:
        connection = Connection(self._sessions, peer)
        deadline_s = self._sessions.settings.logon_deadline_s if self._tls else None
        with suppress(OSError):  # A handshake that failed.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: connection, client, ssl=self._tls, ssl_handshake_timeout=deadline_s
            )
            self._connections.add(connection)
            await connection.closed
            self._connections.remove(connection)
        self._door.leave(peer)
        self._room += 1
