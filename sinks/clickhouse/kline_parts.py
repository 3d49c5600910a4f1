"""The partial candles that trades and marks add. ClickHouse joins those of the same start."""

from collections import defaultdict
from operator import attrgetter

import polars as pl

from schemas.candles import (
    CANDLE_FIELDS,
    INDEX_SERIES,
    MARK_SERIES,
    STORED_INTERVALS,
    Candle,
    candle_of,
    roll_up,
)
from schemas.markets import Catalog
from schemas.perpetual_notes import SetMark
from schemas.reports import AggregateTrade

_FIELDS_OF = attrgetter(*CANDLE_FIELDS)
_SCHEMA = {"sequence": pl.Int64, "symbol": pl.String, "length_ms": pl.Int64} | {
    name: pl.Int128 if name.endswith("lots") else pl.Int64 for name in CANDLE_FIELDS
}


def kline_parts(
    trades: list[AggregateTrade], marks: list[tuple[int, SetMark]], catalog: Catalog
) -> pl.DataFrame:
    """Each mark comes with its sequence number, and counts as a trade of that id and no size."""
    by_series: defaultdict[str, list[Candle]] = defaultdict(list)
    sequences: dict[tuple[str, int], int] = {}  # By series and trade id. A mark's id is its own.
    for trade in trades:
        symbol = catalog.markets[trade.market].symbol
        by_series[symbol].append(candle_of(trade))
        sequences[symbol, trade.last_trade_id] = trade.sequence
    for sequence, mark in marks:
        for series, ticks in (MARK_SERIES, mark.mark_ticks), (INDEX_SERIES, mark.index_ticks):
            sample = Candle(mark.time_us // 1000, ticks)
            sample.trades, sample.first_trade_id, sample.last_trade_id = 1, sequence, sequence
            by_series[catalog.markets[mark.market].symbol + series].append(sample)
    rows = []
    for name, candles in by_series.items():
        for interval in STORED_INTERVALS:
            candles = roll_up(candles, interval)
            for candle in candles:
                sequence = sequences.get((name, candle.last_trade_id), candle.last_trade_id)
                rows.append((sequence, name, interval.length_ms, *_FIELDS_OF(candle)))
    return pl.DataFrame(rows, _SCHEMA, orient="row").select(
        *("sequence", "symbol", "length_ms", "start_ms", "high_ticks", "low_ticks", "trades"),
        pl.col(pl.Int128).cast(pl.Decimal(38, 0)),  # Arrow has no integer that wide.
        first_trade=pl.struct(id="first_trade_id", ticks="open_ticks"),
        last_trade=pl.struct(id="last_trade_id", ticks="close_ticks"),
    )
