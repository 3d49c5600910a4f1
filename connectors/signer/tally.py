"""What has been signed in the last day. It is on disk before a signature leaves."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

DAY_S = 86_400
_SCHEMA = """
PRAGMA synchronous = EXTRA;
CREATE TABLE IF NOT EXISTS signed (
    chain TEXT, budget TEXT, claim TEXT, atoms TEXT, time_s REAL,
    PRIMARY KEY (chain, budget, claim)
);
"""


class Tally:
    """Transactions with one claim exclude each other, so a claim counts as the largest of them."""

    def __init__(self, path: Path) -> None:
        """Raises `ValueError`."""
        try:
            self._database = sqlite3.connect(path)
            self._database.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{path}, the count of what was signed: {error}") from None

    def by_claim(self, chain: str, budget: str, now_s: float) -> dict[str, int]:
        rows = self._database.execute(
            "SELECT claim, atoms FROM signed WHERE chain = ? AND budget = ? AND time_s > ?",
            (chain, budget, now_s - DAY_S),
        )
        return {claim: int(atoms) for claim, atoms in rows}  # As text: wei do not fit 64 bits.

    def record(self, chain: str, claim: str, atoms: Mapping[str, int], now_s: float) -> None:
        """`atoms` is by budget."""
        with self._database as database:
            database.execute("DELETE FROM signed WHERE time_s <= ?", (now_s - DAY_S,))
            for budget, amount in atoms.items():
                key = (chain, budget, claim)
                held = database.execute(
                    "SELECT atoms FROM signed WHERE chain = ? AND budget = ? AND claim = ?", key
                ).fetchone()
                if amount > int(held[0] if held else 0):
                    row = (*key, str(amount), now_s)
                    database.execute("REPLACE INTO signed VALUES (?, ?, ?, ?, ?)", row)
