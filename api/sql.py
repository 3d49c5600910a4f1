"""Auditors' SQL at `/sql`: the part of ClickHouse's HTTP interface that its clients read with."""

import asyncio
from base64 import b64decode
from contextlib import suppress

from starlette.datastructures import MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from api.admin.guard import Admin, authenticate
from api.http import TooLargeError, read_body
from sinks.clickhouse.protocol import (
    MAX_QUERY_BYTES,
    ClickHouse,
    CutShortError,
    Query,
    Refused,
    Unavailable,
)

_MAX_CALLS = 8
_WAIT_S = 10  # For the tables to catch up, and then for a turn.
_DEADLINE_S = 300  # For all of a call, so that a client that stops reading gives up its turn.
# Clients send these of their own accord, and none changes a result.
_TRANSPORT_OPTIONS = {
    *("query_id", "session_id", "session_timeout", "wait_end_of_query", "buffer_size"),
    *("client_protocol_version", "enable_http_compression"),
}


def sql_endpoints(admin: Admin, clickhouse: ClickHouse) -> dict[tuple[str, str], ASGIApp]:
    queries = _Queries(admin, clickhouse)
    return {
        **{(method, path): queries for method in ("GET", "POST") for path in ("/sql", "/sql/")},
        ("GET", "/sql/ping"): PlainTextResponse("Ok.\n"),
    }


class _Queries:
    def __init__(self, admin: Admin, clickhouse: ClickHouse) -> None:
        self._admin = admin
        self._clickhouse = clickhouse
        self._places = asyncio.Semaphore(_MAX_CALLS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._check_caller(scope)
            if self._places.locked():
                raise HTTPException(429, f"{_MAX_CALLS} queries are already running or waiting")
            async with self._places:
                query = await self._read_query(scope, receive)
                await self._check_caller(scope)  # A slow body could outlast its key.
                await self._answer(query, send)
        except ClientDisconnect:
            pass
        except HTTPException as error:
            refusal = PlainTextResponse(f"{error.detail}\n", error.status_code, error.headers)
            await refusal(scope, receive, send)

    async def _check_caller(self, scope: Scope) -> None:
        """The token is the password, and the user's name is not looked at."""
        headers = MutableHeaders(scope=scope)
        scheme, _, encoded = headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            with suppress(ValueError):
                token = b64decode(encoded).decode("ascii").partition(":")[2]
                headers["authorization"] = f"Bearer {token}"
        (await authenticate(self._admin, scope)).check_role("auditor", to="run SQL")

    async def _read_query(self, scope: Scope, receive: Receive) -> Query:
        if MutableHeaders(scope=scope).get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "forms are not read: no external data, nor 4 KB of parameters")
        try:
            body = (await read_body(receive, MAX_QUERY_BYTES)).decode()
        except TooLargeError as error:
            raise HTTPException(413, str(error)) from None
        except UnicodeDecodeError:
            raise HTTPException(400, "read-only: the body must be a query in UTF-8") from None
        options = dict(QueryParams(scope["query_string"]))
        text = f"{options.pop('query', '')}\n{body}"
        output_format = options.pop("default_format", "TabSeparated")
        database = self._clickhouse.database
        if options.pop("database", database) != database:
            raise HTTPException(400, f"the database is {database}")
        parameters = {}
        for name, value in options.items():
            if name.startswith("param_"):
                parameters[name.removeprefix("param_")] = value
            elif name not in _TRANSPORT_OPTIONS:
                raise HTTPException(400, f"read-only: the setting {name!r} cannot be changed")
        return Query(text, output_format, parameters, self._admin.service.view.number, _WAIT_S)

    async def _answer(self, query: Query, send: Send) -> None:
        """Passes the result on a piece at a time. One that is cut short is left unfinished."""
        with suppress(TimeoutError, CutShortError):
            async with asyncio.timeout(_DEADLINE_S), self._clickhouse.asking(query) as answer:
                reply, rest = answer
                if isinstance(reply, Refused | Unavailable):
                    raise HTTPException(400 if isinstance(reply, Refused) else 503, reply.cause)
                headers = [(b"content-type", b"application/octet-stream")]
                if reply.rest_bytes is not None:
                    length = len(reply.data) + reply.rest_bytes
                    headers.append((b"content-length", b"%d" % length))
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                await send({"type": "http.response.body", "body": reply.data, "more_body": True})
                async for piece in rest:
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                    await asyncio.sleep(0)
                await send({"type": "http.response.body"})
