"""Keeps the pages that a flow's snapshots name. Bytewax would write them all again each time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from engine.marketdata.paged_queue import Pages


class PageStore:
    def __init__(self, snapshot_dir: Path) -> None:
        self._path = snapshot_dir / "pages.db"  # Bytewax takes any `.sqlite3` there for its own.
        self._stored: set[int] = set()
        self._last_named: set[int] = set()

    def load(self) -> Pages:
        with self._transaction() as database:
            database.execute("CREATE TABLE IF NOT EXISTS pages (key INTEGER PRIMARY KEY, page)")
            pages: Pages = dict(database.execute("SELECT key, page FROM pages"))
        self._stored, self._last_named = set(pages), set(pages)
        return pages

    def save(self, pages: Pages) -> None:
        """The last snapshot's pages stay too, as a crash may come before this one is written."""
        named = set(pages)
        kept = named | self._last_named
        with self._transaction() as database:
            gone = [(key,) for key in self._stored - kept]
            database.executemany("DELETE FROM pages WHERE key = ?", gone)
            new = [(key, pages[key]) for key in named - self._stored]
            database.executemany("INSERT INTO pages VALUES (?, ?)", new)
        self._stored, self._last_named = kept, named

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path)) as database, database:
            yield database
