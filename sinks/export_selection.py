"""Which rows of a replay's tables are wanted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from schemas.markets import Catalog
from schemas.specs import MarketSpec

_NAMES_SHOWN = 8


class UnknownNameError(Exception):
    def __init__(self, kind: str, name: str, known: Iterable[str]) -> None:
        names = [repr(each[:60]) for each in islice(known, _NAMES_SHOWN + 1)]
        listed = ", ".join(names[:_NAMES_SHOWN]) + (" and more" if names[_NAMES_SHOWN:] else "")
        super().__init__(f"there is no {kind} {name[:60]!r}. Known: {listed or 'none'}")


@dataclass(frozen=True)
class Selection:
    """With no names of a kind, all are wanted. A symbol may be in any case."""

    symbols: Sequence[str] = ()
    accounts: Sequence[str] = ()

    def check(self, symbols: list[str], accounts: list[str]) -> None:
        for name in self.symbols:
            if name.upper() not in map(str.upper, symbols):
                raise UnknownNameError("symbol", name, symbols)
        for name in self.accounts:
            if name not in accounts:
                raise UnknownNameError("account", name, accounts)

    def markets(self, catalog: Catalog) -> list[MarketSpec]:
        wanted = {symbol.upper() for symbol in self.symbols}
        return [spec for spec in catalog.specs() if not wanted or spec.symbol.upper() in wanted]

    def rows_of(self, table: str, frame: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
        if self.symbols:
            markets = self.markets(catalog)
            assets = [asset.name for spec in markets for asset in (spec.base, spec.quote)]
            if table in ("deposits", "withdrawals"):
                is_wanted = _names_any(frame, "asset", assets)
            else:
                is_wanted = _names_any(frame, "symbol", [spec.symbol for spec in markets])
            if table == "balances":  # Only an isolated wallet has a symbol.
                is_wanted = is_wanted.fill_null(_names_any(frame, "asset", assets))
            frame = frame.filter(is_wanted)
        if self.accounts and any(name.endswith("account") for name in frame.columns):
            frame = frame.filter(_names_any(frame, "account", self.accounts))
        return frame


def _names_any(frame: pl.DataFrame, kind: str, names: Sequence[str]) -> pl.Expr:
    columns = [column for column in frame.columns if column.endswith(kind)]
    return pl.any_horizontal(pl.col(columns).cast(pl.String).is_in(list(names)))
