"""A deployed role's own port, which serves `/metrics` and `/health` from a thread."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

from msgspec import json
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from monitoring.process import PROCESS, ROLES_WITH_STANDBYS

_STOP_POLL_S = 0.1


@contextmanager
def serve_monitoring(role: str, host: str, port: int) -> Iterator[int]:
    """Serve while the role runs. Gives the port, which is a free one if 0 was asked for."""
    # These say for themselves when they are at work.
    PROCESS.set_active(role, role not in ("gateway", *ROLES_WITH_STANDBYS))
    try:
        server = _Server(role, host, port)
    except (OSError, OverflowError, UnicodeError) as error:
        raise OSError(f"cannot serve metrics on {host} port {port}: {error}") from None
    with server:
        Thread(target=server.serve_forever, args=[_STOP_POLL_S], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, role: str, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), partial(_Handler, role))

    def handle_error(self, request: object, client_address: object) -> None:
        """The caller sees that its call failed, and a traceback would break the log's form."""


class _Handler(BaseHTTPRequestHandler):
    timeout = 5

    def __init__(self, role: str, *arguments: Any) -> None:
        self._role = role
        super().__init__(*arguments)

    def do_GET(self) -> None:
        if self.path == "/metrics":
            self._send(200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest())
        elif self.path == "/health":
            health = PROCESS.health(self._role)
            self._send(
                503 if health.state == "unready" else 200, "application/json", json.encode(health)
            )
        else:
            self._send(404, "text/plain", b"This port serves /metrics and /health.\n")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
