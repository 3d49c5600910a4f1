import asyncio
from itertools import groupby

import pytest

from schemas.candles import INDEX_SERIES, INTERVALS_BY_NAME, MARK_SERIES
from schemas.codes import Flag
from schemas.note_codec import read_notes
from schemas.perpetual_notes import SetMark
from schemas.rows import TradeCursor
from sinks.candle_history import CandleHistory
from sinks.history import History
from tests.audit.test_tables import logged

SYMBOL, MARKET = "BTCUSD-PERP", 3


def prices_of(perpetuals, series):
    """Each with its time."""
    if series:
        notes = (note for batch in perpetuals.events for _, note in read_notes(batch.notes))
        marks = [note for note in notes if isinstance(note, SetMark) and note.market == MARKET]
        return [
            (m.time_us, m.mark_ticks if series == MARK_SERIES else m.index_ticks) for m in marks
        ]
    trades = [
        (row.time_us, row.price_ticks, row.flags & Flag.DELEVERAGE)
        for row in logged(perpetuals, "trades", TradeCursor)
        if row.market == MARKET
    ]
    assert any(is_outside_book for *_, is_outside_book in trades)
    return [(time_us, ticks) for time_us, ticks, is_outside_book in trades if not is_outside_book]


@pytest.mark.parametrize("series", ["", MARK_SERIES, INDEX_SERIES])
def test_candles_count_each_price_once_and_no_deleveraging(perpetuals, series):
    expected = []
    for minute, group in groupby(prices_of(perpetuals, series), lambda at: at[0] // 60_000_000):
        ticks = [price for _, price in group]
        expected.append([minute * 60_000, ticks[0], max(ticks), min(ticks), ticks[-1], len(ticks)])
    page = CandleHistory(History(perpetuals.folder.clickhouse)).candles(
        after_batch=perpetuals.view.number,
        symbol=SYMBOL + series,
        interval=INTERVALS_BY_NAME["1m"],
        start_ms=None,
        end_ms=perpetuals.view.time_us // 1000,
        limit=1000,
    )
    assert [[*each.row()[:5], each.trades] for each in asyncio.run(page) if each.trades] == expected
