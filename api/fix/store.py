"""Sessions on disk, in SQLite: their numbers, what they sent, and the events batch reached."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, msgpack

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS progress (batch INTEGER);
CREATE TABLE IF NOT EXISTS views (snapshot BLOB);
CREATE TABLE IF NOT EXISTS sessions (name TEXT PRIMARY KEY, state BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sent (name TEXT, last INTEGER, messages BLOB, PRIMARY KEY (name, last));
CREATE TABLE IF NOT EXISTS memory (name TEXT, key TEXT, value BLOB, PRIMARY KEY (name, key))
    WITHOUT ROWID;
"""


class State(Struct):
    account: int
    comp_id: str  # The client's SenderCompID.
    next_in: int = 1
    next_out: int = 1
    last_dropped: int = 0  # Messages up to this one are no longer kept.
    logon_ms: int = 0  # The latest SendingTime of a signed Logon.
    left_ms: int = 0  # 0 from a Logon until the application has heard of its end.


class Store:
    """A commit survives `kill -9`. It does not wait for the disk, as the sequencer's loop would."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path)
        self._database.executescript(_SCHEMA)
        self._run = self._database.execute

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def commit(self, batch: int) -> Iterator[None]:
        """Every write is made inside this."""
        with self._database:
            self._run("REPLACE INTO progress (rowid, batch) VALUES (1, ?)", (batch,))
            yield

    def batch(self) -> int:
        """The last events batch whose reports are all here."""
        return next((batch for (batch,) in self._run("SELECT batch FROM progress")), 0)

    def view(self) -> bytes | None:
        """A snapshot from no later than that batch."""
        return next((snapshot for (snapshot,) in self._run("SELECT snapshot FROM views")), None)

    def save_view(self, snapshot: bytes) -> None:
        self._run("REPLACE INTO views (rowid, snapshot) VALUES (1, ?)", (snapshot,))

    def states(self) -> list[State]:
        rows = self._run("SELECT state FROM sessions")
        return [msgpack.decode(state, type=State) for (state,) in rows]

    def save_state(self, name: str, state: State) -> None:
        self._run("REPLACE INTO sessions VALUES (?, ?)", (name, msgpack.encode(state)))

    def memory(self, name: str) -> dict[str, bytes]:
        return dict(self._run("SELECT key, value FROM memory WHERE name = ?", (name,)))

    def save_memory(self, name: str, changes: dict[str, bytes | None]) -> None:
        kept = [(name, key, value) for key, value in changes.items() if value is not None]
        gone = [(name, key) for key, value in changes.items() if value is None]
        self._database.executemany("REPLACE INTO memory VALUES (?, ?, ?)", kept)
        self._database.executemany("DELETE FROM memory WHERE name = ? AND key = ?", gone)

    def add_sent(self, name: str, last: int, messages: bytes) -> None:
        """One row holds a run of messages as they were framed, the last of them numbered `last`."""
        self._run("INSERT INTO sent VALUES (?, ?, ?)", (name, last, messages))

    def sent_from(self, name: str, number: int) -> tuple[int, bytes] | None:
        """The first run that reaches this number."""
        query = "SELECT last, messages FROM sent WHERE name = ? AND last >= ? ORDER BY last LIMIT 1"
        return next(self._run(query, (name, number)), None)

    def drop_sent(self, name: str, up_to: int = 2**63 - 1) -> int:
        """Gives the number of the last message that went, or 0."""
        query = "DELETE FROM sent WHERE name = ? AND last <= ? RETURNING last"
        return max((last for (last,) in self._run(query, (name, up_to))), default=0)

    def drop_session(self, name: str) -> None:
        for table in ("sessions", "sent", "memory"):
            self._run(f"DELETE FROM {table} WHERE name = ?", (name,))
