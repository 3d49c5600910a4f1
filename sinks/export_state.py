"""What an export carries from one stretch of events to the next. None of it grows with history."""

from datetime import timedelta

import numpy as np
import polars as pl

from schemas.codes import Change, Status
from schemas.layouts import BalanceUpdate, Label, OrderEvent
from sinks.columns import Rows, view
from sinks.frames import last_balances

_MINUTE = timedelta(minutes=1)
_MINUTE_US = 60_000_000


class OpenOrders:
    """The last event and the label of each order that has not ended."""

    def __init__(self) -> None:
        self.events = view(b"", OrderEvent)
        self.labels = view(b"", Label)
        self.failed_requests = 0

    def follow(self, events: list[bytes], labels: bytes) -> tuple[Rows, Rows]:
        """Return the last events of the orders that have now ended, and their labels."""
        rows = view(b"".join([self.events.data, *events]), OrderEvent)
        has_ended = rows["status"] >= Status.FILLED
        is_change = rows["change"] != Change.UNCHANGED
        is_last = pl.Series(rows["order_id"] * is_change).is_last_distinct().to_numpy()
        self.events = rows.compress(is_last & is_change & ~has_ended)
        self.failed_requests += len(rows) - int(np.count_nonzero(is_change))
        ended = rows.compress(has_ended & (rows["order_id"] != 0))  # The house has no orders.
        known = view(self.labels.tobytes() + labels, Label)
        if not len(known):  # An order file has none, and `isin` would still index every id.
            return ended, known
        is_done = np.isin(known["order_id"], ended["order_id"])
        self.labels = known.compress(~is_done)
        return ended, known.compress(is_done)


class LastBalances:
    def __init__(self) -> None:
        self.updates = view(b"", BalanceUpdate)

    def follow(self, updates: list[bytes]) -> None:
        self.updates = last_balances(b"".join([self.updates.data, *updates]))


class Klines:
    """One-minute candles. A minute with no trades has none."""

    def __init__(self) -> None:
        self._unfinished: list[pl.DataFrame] = []

    def follow(self, trades: pl.DataFrame, now_us: int | None) -> pl.DataFrame:
        """Return the candles that are over by `now_us`, or all of them if it is None."""
        candles = merge_candles(pl.concat([*self._unfinished, as_candles(trades)]), _MINUTE)
        if now_us is None:
            return candles
        is_over = candles["time"].to_physical() + _MINUTE_US <= now_us
        self._unfinished = [candles.filter(~is_over)]
        return candles.filter(is_over)


def as_candles(trades: pl.DataFrame) -> pl.DataFrame:
    """A candle for each trade."""
    return trades.select(
        "time",
        "symbol",
        **dict.fromkeys(["open", "high", "low", "close"], "price"),
        volume="quantity",
        quote_volume="quote_quantity",
        trades=pl.repeat(1, pl.len(), dtype=pl.Int64),
    )


def merge_candles(candles: pl.DataFrame, width: timedelta) -> pl.DataFrame:
    return (
        candles.group_by(pl.col("time").dt.truncate(width), "symbol")
        .agg(
            pl.first("open"),
            pl.max("high"),
            pl.min("low"),
            pl.last("close"),
            pl.sum("volume", "quote_volume", "trades"),
        )
        .sort("time", "symbol")
    )
