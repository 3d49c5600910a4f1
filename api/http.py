"""HTTP plumbing that every dialect shares: size limits, and the way around FastAPI's router."""

import asyncio
from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_QUERY_BYTES = 8 * 1024
MAX_BODY_BYTES = 16 * 1024
MAX_HEAD_BYTES = 64 * 1024
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)  # From decoding JSON.

Headers = list[tuple[bytes, bytes]]


class TooLargeError(Exception):
    pass


class BoundedHttp(HttpToolsProtocol):
    """uvicorn would buffer a request's URL and headers, and wait for it, without end."""

    def __init__(self, deadline_s: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._deadline_s = deadline_s
        self._deadline: asyncio.TimerHandle | None = None
        self._head_bytes = 0
        self._is_request_whole = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        self._is_request_whole = False
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are over {MAX_HEAD_BYTES} bytes.")
        elif not self._is_request_whole:  # Most come in one piece, and never need a timer.
            self._start_deadline()

    def on_message_begin(self) -> None:
        self._is_request_whole = False
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._is_request_whole = True
        self._stop_deadline()
        super().on_message_complete()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _start_deadline(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(self._deadline_s, self.transport.close)

    def _stop_deadline(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None


def with_fast_paths(app: ASGIApp, endpoints: Mapping[tuple[str, str], ASGIApp]) -> ASGIApp:
    """Send these methods and paths straight to their endpoints, past middleware and routing."""

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        await endpoints.get((scope["method"], scope["path"]), app)(scope, receive, send)

    return dispatch


async def read_body(receive: Receive, max_bytes: int = MAX_BODY_BYTES) -> bytes:
    body = b""
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += bytes(message["body"])
        if len(body) > max_bytes:
            raise TooLargeError(f"The body is over {max_bytes} bytes.")
        if not message["more_body"]:
            return body


async def send_json(send: Send, status: int, content: object, headers: Headers) -> None:
    body = msgspec.json.encode(content)
    headers += [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def json_response(status: int, content: object) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
