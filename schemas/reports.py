"""The records of the market-data log. They are JSON, whose integers may pass 64 bits."""

from typing import Self

from msgspec import DecodeError, Struct, json

from schemas.batches import FORMAT_VERSION, UnknownFormatError

# Reports 1, 10,001, 20,001... hold the whole board, so that a reader can start at any of them.
KEYFRAME_SPACING = 10_000

CandleRow = list[int]


class AggregateTrade(Struct, array_like=True, gc=False):
    """The fills of one incoming order at one price."""

    market: int
    aggregate_id: int  # Counts from 1 in each market.
    sequence: int
    time_us: int
    price_ticks: int
    quantity_lots: int
    first_trade_id: int
    last_trade_id: int
    taker_side: int
    last_lots: int  # The quantity of the last fill.


class Rolling(Struct, array_like=True, gc=False):
    """A market's rolling windows, up to the last whole second."""

    market: int
    day: CandleRow
    five_minutes: CandleRow
    previous_close_ticks: int  # The last price before the day, or 0.


class SavedFigures(Struct, array_like=True):
    rolling: Rolling
    last_trade: AggregateTrade
    candles: list[CandleRow]  # The open candle of each interval.


class SavedBoard(Struct, array_like=True):
    time_us: int
    markets: list[SavedFigures]


class Report(Struct, array_like=True, tag=FORMAT_VERSION):
    """Made for each event batch that has a trade, or is the first of its second or its term."""

    number: int
    batch: int
    time_us: int
    trades: list[AggregateTrade]
    rolling: list[Rolling]  # Of the markets whose windows gained or lost a trade.
    keyframe: SavedBoard | None  # The board before this report.

    def encode(self) -> bytes:
        return json.encode(self)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        try:
            return json.decode(payload, type=cls)
        except DecodeError as error:
            raise UnknownFormatError("a market-data report", error) from error


class SavedQueue(Struct, array_like=True):
    front: bytes
    page_keys: list[int]  # The pages themselves are kept beside the snapshot.
    back: bytes


class SavedWindow(Struct, array_like=True):
    previous_close_ticks: int
    oldest: CandleRow | None
    later: SavedQueue
    newest: CandleRow
    total: CandleRow
    highs: list[tuple[int, int]]  # The start and price of each second that may become the highest.
    lows: list[tuple[int, int]]


class SavedReporter(Struct):
    number: int
    batch: int
    term: int
    last_aggregate_ids: dict[int, int]  # By market.
    board: SavedBoard
    windows: dict[int, tuple[SavedWindow, SavedWindow]]  # By market: the day, and five minutes.


def last_keyframe(number: int) -> int:
    """The number of the latest report up to this one that has a keyframe."""
    return max(0, number - 1) // KEYFRAME_SPACING * KEYFRAME_SPACING + 1
