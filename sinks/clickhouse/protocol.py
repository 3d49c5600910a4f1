"""What a reader may ask of ClickHouse, whether it is embedded or a server."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Literal

from msgspec import Struct

DATABASE = "tapeline"
MAX_QUERY_BYTES = 1 << 18
MAX_RESULT_BYTES = 256 << 20
PIECE_BYTES = 1 << 18  # A long result comes in pieces, so that no step of an event loop is long.
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})


class Query(Struct, frozen=True):
    sql: str
    output_format: str
    parameters: Mapping[str, int | str] = {}  # As ClickHouse reads them, so text is `escaped`.
    after_batch: int = 0  # Run only once this batch is stored,
    wait_s: float = 0  # and wait at most this long for that and for a turn.
    caller: Literal["auditor", "trader", "check"] = "auditor"  # Each has turns of its own.


class Rows(Struct, tag=True):
    data: bytes
    rest_bytes: int | None = 0  # None if that is not known yet.


class Refused(Struct, tag=True):
    """The query is wrong, forbidden or past a limit."""

    cause: str


class Unavailable(Struct, tag=True):
    """The same query may succeed later."""

    cause: str
    stored_batch: int = 0


class Stored(Struct, frozen=True):
    """The last batch that is in every table."""

    batch: int = 0
    time_us: int = 0


class CutShortError(Exception):
    """A result ended before its last piece."""


Reply = Rows | Refused | Unavailable
Answer = tuple[Reply, AsyncIterator[bytes]]


class ClickHouse(ABC):
    """Where the tables are. Making one opens nothing."""

    database: str

    @abstractmethod
    def asking(self, query: Query) -> AbstractAsyncContextManager[Answer]:
        """The reply, and the rest of its rows, which may raise `CutShortError`."""

    @abstractmethod
    async def progress(self) -> Stored | None:
        """How far the tables have got, or None if there is no answer."""

    async def ask(self, query: Query) -> Reply:
        async with self.asking(query) as (reply, rest):
            if not isinstance(reply, Rows) or reply.rest_bytes == 0:
                return reply
            try:
                return Rows(b"".join([reply.data, *[piece async for piece in rest]]))
            except CutShortError as error:
                return Unavailable(str(error))


def behind(stored: Stored, query: Query) -> Unavailable:
    cause = f"ClickHouse has reached batch {stored.batch} of {query.after_batch}"
    return Unavailable(cause, stored.batch)


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def one_line(message: str) -> str:
    """Without ClickHouse's prefix, its list of all that could follow, or our call of its parser."""
    cause = re.sub(r"^Code: \d+\. DB::Exception: ", "", " ".join(message.split()))
    return re.split(r"\.? Expected one of:|:? In scope SELECT formatQuerySingleLine", cause)[0]
