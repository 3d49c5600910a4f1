"""A ClickHouse server, as its readers see it: over HTTP, as a user who can only read.

Queries are posted as they are, since clickhouse-connect may rewrite their text and parameters.
"""

import asyncio
import re
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from msgspec import json

from sinks.clickhouse.protocol import (
    DATABASE,
    MAX_RESULT_BYTES,
    PIECE_BYTES,
    Answer,
    ClickHouse,
    CutShortError,
    Query,
    Refused,
    Reply,
    Rows,
    Stored,
    Unavailable,
    behind,
    one_line,
)
from sinks.clickhouse.spreadsheets import CsvGuard, is_csv

_PLACES = {"trader": 64, "auditor": 16, "check": 4}
_POLL_S = 0.02
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=130)  # A query may run for 120 s.
_PROGRESS = Query("SELECT max(batch), max(time_us) FROM progress", "JSONCompactEachRow")
_MAX_ERROR_BYTES = 1 << 16
# ClickHouse's codes for too many queries at once, a cancelled query, and a wrong name or password.
_NOT_THE_QUERYS_FAULT = {None, "202", "394", "192", "193", "194", "516"}


class _NoAnswerError(Exception):
    pass


@dataclass
class ClickHouseServer(ClickHouse):
    """A process needs only the password that it uses, and reads its file at each connection."""

    url: str
    database: str = DATABASE
    writer: str = "writer"
    writer_password_file: Path | None = None
    reader: str = "auditor"
    reader_password_file: Path | None = None
    ca_file: Path | None = None  # For https, in place of the system's authorities.
    _stored: Stored = field(default=Stored(), init=False, repr=False, compare=False)
    _polled_at_s: float = field(default=0, init=False, repr=False, compare=False)
    _taken: Counter[str] = field(default_factory=Counter, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.username is not None or parts.query:
            raise ValueError("ClickHouse's URL cannot hold a user, a password or options")
        if parts.scheme not in ("http", "https") or not parts.hostname or not parts.port:
            raise ValueError("ClickHouse's URL is http://HOST:PORT or https://HOST:PORT")
        if not re.fullmatch(r"[A-Za-z_]\w*", self.database, re.ASCII):
            raise ValueError(f"the database's name must be one word, not {self.database!r}")

    @asynccontextmanager
    async def asking(self, query: Query) -> AsyncIterator[Answer]:
        async with AsyncExitStack() as resources:
            reply: Reply
            response = None
            try:
                self._take_place(query, resources)
                session = await resources.enter_async_context(self._session())
                if await self._wait_until_stored(session, query):
                    response = await resources.enter_async_context(await self._post(session, query))
                    length = None if _is_csv(response) else response.content_length
                    reply = await _refusal(response) or Rows(b"", length)
                else:
                    reply = behind(self._stored, query)
            except (OSError, aiohttp.ClientError, _NoAnswerError) as error:
                reply = Unavailable(f"ClickHouse is not answering: {error}")
            yield reply, _pieces(response)

    async def progress(self) -> Stored | None:
        try:
            async with self._session() as session:
                await self._poll(session)
        except (OSError, aiohttp.ClientError, _NoAnswerError):
            return None
        return self._stored

    def _take_place(self, query: Query, resources: AsyncExitStack) -> None:
        if self._taken[query.caller] >= _PLACES[query.caller]:
            raise _NoAnswerError("too many queries are already waiting")
        self._taken[query.caller] += 1
        resources.callback(self._taken.subtract, [query.caller])

    async def _wait_until_stored(self, session: aiohttp.ClientSession, query: Query) -> bool:
        """All the queries that are waiting share one poll."""
        deadline_s = time.monotonic() + query.wait_s
        while self._stored.batch < query.after_batch:
            is_late = time.monotonic() >= deadline_s
            if is_late or time.monotonic() >= self._polled_at_s + _POLL_S:
                await self._poll(session)
            else:
                await asyncio.sleep(_POLL_S)
            if is_late:
                break
        return self._stored.batch >= query.after_batch

    async def _poll(self, session: aiohttp.ClientSession) -> None:
        self._polled_at_s = time.monotonic()
        async with await self._post(session, _PROGRESS) as response:
            if refusal := await _refusal(response):
                raise _NoAnswerError(refusal.cause)
            self._stored = Stored(*map(int, json.decode(await response.read())))

    async def _post(self, session: aiohttp.ClientSession, query: Query) -> aiohttp.ClientResponse:
        options = {
            "database": self.database,
            "default_format": query.output_format,
            "readonly": "1",  # Even if this user was given more by mistake.
            "wait_end_of_query": "1",  # So that an error is a status, and never among the rows.
            **{f"param_{name}": str(value) for name, value in query.parameters.items()},
        }
        return await session.post(
            self.url, params=options, data=query.sql.encode(), ssl=self._tls, allow_redirects=False
        )

    def _session(self) -> aiohttp.ClientSession:
        login = aiohttp.encode_basic_auth(self.reader, read_password(self.reader_password_file))
        return aiohttp.ClientSession(headers={"Authorization": login}, timeout=_TIMEOUT)

    @cached_property
    def _tls(self) -> ssl.SSLContext | bool:
        return ssl.create_default_context(cafile=self.ca_file) if self.ca_file else True


def read_password(file: Path | None) -> str:
    return file.read_text().strip() if file else ""


async def _refusal(response: aiohttp.ClientResponse) -> Refused | Unavailable | None:
    code = response.headers.get("X-ClickHouse-Exception-Code")
    if response.status == 200 and code is None:
        return None
    cause = one_line((await response.content.read(_MAX_ERROR_BYTES)).decode(errors="replace"))
    if code in _NOT_THE_QUERYS_FAULT:
        return Unavailable(f"ClickHouse gave status {response.status}: {cause}")
    return Refused(cause)


def _is_csv(response: aiohttp.ClientResponse) -> bool:
    return is_csv(response.headers.get("X-ClickHouse-Format", ""))


async def _pieces(response: aiohttp.ClientResponse | None) -> AsyncIterator[bytes]:
    guard = CsvGuard()
    try:
        while response and (piece := await response.content.read(PIECE_BYTES)):
            if response.content.total_bytes > MAX_RESULT_BYTES:
                raise CutShortError(f"the result is over {MAX_RESULT_BYTES >> 20} MiB")
            yield guard.guarded(piece) if _is_csv(response) else piece
    except (OSError, aiohttp.ClientError):
        raise CutShortError("ClickHouse stopped in the middle of its answer") from None
