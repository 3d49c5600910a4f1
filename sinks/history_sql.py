"""The pieces of history's SQL: columns in the engine's own numbers, and pages."""

from collections.abc import Collection

from schemas.codes import (
    Change,
    Flag,
    OrderType,
    Purpose,
    Reason,
    SelfTrade,
    Side,
    Status,
    Trigger,
    names,
)
from schemas.specs import PERPETUAL_SUFFIX
from sinks.order_flags import ORDER_FLAGS

MAX_LIMIT = 1000
_MAX_INT64 = (1 << 63) - 1
_MAX_TIME_MS = 9_000_000_000_000  # In 2255. ClickHouse's times end soon after.


def steps(amount: str, step: str) -> str:
    """Both have the same scale, so their digits divide exactly."""
    return f"toInt64(intDiv(reinterpretAsInt128({amount}), reinterpretAsInt128({step})))"


def code(column: str, kind: type) -> str:
    return f"transform({column}, {list(names(kind).values())}, {list(names(kind))}, -1)"


WITH_MARKET = """WITH (
    SELECT CAST((market_id, tick_size, lot_size, base_unit, quote_unit, quote_asset),
        'Tuple(id UInt16, tick Decimal256(18), lot Decimal256(18),
            base Decimal256(18), quote Decimal256(18), quote_asset String)')
    FROM market_versions WHERE symbol = {symbol:String} LIMIT 1
) AS market"""
_EACH_MARKET = """(
    SELECT symbol, market_id AS id, tick_size AS tick, lot_size AS lot, quote_unit AS quote
    FROM markets
) AS market"""
_PRICE_AND_QUANTITY = f"{steps('price', 'market.tick')}, {steps('quantity', 'market.lot')}"
_TRADE = f"trade_id, toUnixTimestamp64Micro(time), market.id, {_PRICE_AND_QUANTITY}"
MARKET_TRADE = f"{_TRADE}, {code('taker_side', Side)}"
FILL = f"""{_TRADE}, order_id, {code("side", Side)},
    {steps("fee", "if(fee_asset = market.quote_asset, market.quote, market.base)")}, is_maker,
    {steps("profit", "market.quote")}"""
_CONDITIONS = f"""CAST(({steps("quote_order_quantity", "market.quote")},
    {steps("display_quantity", "market.lot")}, toUnixTimestamp64Micro(expire_time),
    {code("trigger", Trigger)}, {steps("stop_price", "market.tick")},
    trailing_bps, other_leg_id, pair_client_id, trigger_on_mark),
    'Tuple(quote_units Int64, display_lots Int64, expires_us Int64, trigger Int64, stop_ticks Int64,
        trailing_bps Int64, other_leg_id Int64, pair_client_id String, on_mark Bool)')"""
FLAGS = " + ".join(
    [
        f"endsWith(symbol, '{PERPETUAL_SUFFIX}') * {Flag.PERPETUAL}",
        *(f"{column} * {flag}" for column, flag in ORDER_FLAGS.items()),
    ]
)
_ORDER = f"""sequence, toUnixTimestamp64Micro(time), order_id, toUnixTimestamp64Micro(placed_time),
    {_PRICE_AND_QUANTITY}, {steps("filled_quantity", "market.lot")},
    {steps("filled_quote_quantity", "market.quote")}, account, market.id,
    {code("change", Change)}, {code("status", Status)}, {code("reason", Reason)},
    {code("side", Side)}, {code("type", OrderType)}, {code("self_trade", SelfTrade)},
    {FLAGS}, client_order_id, {_CONDITIONS}"""
OF_ACCOUNT = "account = {account:Int64} AND symbol = {symbol:String}"
FIRST_EVENTS = "order_events WHERE account = {account:Int64} AND change IN ('placed', 'rejected')"
EVER_WITHOUT_FLAGS = f"""(bitAnd({FLAGS}, {{lost:Int64}}) = 0 OR order_id IN (
    SELECT order_id FROM order_events WHERE account = {{account:Int64}}
    AND change IN ('triggered', 'released', 'expired') AND bitAnd({FLAGS}, {{lost:Int64}}) = 0
))"""
FUNDING_RATE = f"""market.id, toUnixTimestamp64Micro(funding_time), reinterpretAsInt128(rate),
    reinterpretAsInt128(premium), {steps("mark_price", "market.tick")}"""
# Margin only moves between an account's own futures wallets.
INCOME_PURPOSES = frozenset(names(Purpose)) - {Purpose.MARGIN}
INCOME_ID = f"entry * 32 + {code('purpose', Purpose)}"
ASSET_UNITS = """(
    SELECT mapFromArrays(groupArray(asset.1), groupArray(asset.2))
    FROM markets ARRAY JOIN [(base_asset, base_unit), (quote_asset, quote_unit)] AS asset
)"""
_MARKET_IDS = "(SELECT mapFromArrays(groupArray(symbol), groupArray(market_id)) FROM markets)"
AGGREGATE = f"""market.id, aggregate_id, sequence, toUnixTimestamp64Micro(time),
    {_PRICE_AND_QUANTITY}, first_trade_id, last_trade_id, {code("taker_side", Side)},
    {steps("last_quantity", "market.lot")}"""


class Page:
    """The conditions that were asked for. Values travel as parameters, never in the SQL."""

    def __init__(
        self, limit: int, skip: int = 0, most: int = MAX_LIMIT, **parameters: int | str
    ) -> None:
        if not 1 <= limit <= most:
            raise ValueError(f"a page has from 1 to {most} rows")
        self.parameters = {"page_rows": limit, "skip": _clamp(skip, 1 << 32), **parameters}
        self.conditions = ""
        self.direction = "DESC"

    def where(self, condition: str, **parameter: int | str | None) -> None:
        [(name, value)] = parameter.items()
        if value is not None:
            self.conditions += f" AND {condition}"
            self.parameters[name] = value if isinstance(value, str) else _clamp(value, _MAX_INT64)

    def between(
        self, id_: str, from_id: int | None, time: str, start_ms: int | None, end_ms: int | None
    ) -> None:
        self.where(f"{id_} >= {{from_id:Int64}}", from_id=from_id)
        if start_ms is not None:
            bound = f"{time} >= fromUnixTimestamp64Milli({{start_ms:Int64}})"
            self.where(bound, start_ms=_clamp(start_ms, _MAX_TIME_MS))
        if end_ms is not None:
            bound = f"{time} < fromUnixTimestamp64Milli({{after_ms:Int64}})"
            self.where(bound, after_ms=_clamp(end_ms + 1, _MAX_TIME_MS))
        if from_id is not None or start_ms is not None:
            self.direction = "ASC"

    def select(self, columns: str, source: str, id_: str) -> str:
        return f"SELECT {columns} FROM {source}{self.conditions} {self.cut(id_)}"

    def cut(self, id_: str) -> str:
        return f"ORDER BY {id_} {self.direction} LIMIT {{page_rows:UInt16}} OFFSET {{skip:UInt64}}"


def with_markets(columns: str, rows: str, order: str) -> str:
    return (
        f"SELECT {columns} FROM ({rows}) AS page JOIN {_EACH_MARKET} USING symbol ORDER BY {order}"
    )


def orders_where(condition: str) -> str:
    orders = f"SELECT * FROM orders WHERE account = {{account:Int64}} AND {condition}"
    return with_markets(_ORDER, orders, "order_id")


def income(page: Page, purposes: Collection[int]) -> str:
    """Finds the page's entries first, so that only their lines are summed."""
    lines = f"""journal WHERE account = {{account:Int64}} AND wallet IN ('futures', 'isolated')
        AND purpose IN {[names(Purpose)[purpose] for purpose in purposes]}{page.conditions}"""
    entries = f"""SELECT DISTINCT entry FROM {lines}
        ORDER BY entry {page.direction} LIMIT {{page_rows:UInt16}} + {{skip:UInt64}}"""
    return f"""SELECT {INCOME_ID} AS income_id, sequence, toUnixTimestamp64Micro(time),
        {code("purpose", Purpose)}, {_MARKET_IDS}[symbol], trade_id, asset,
        {steps("sum(amount)", f"{ASSET_UNITS}[asset]")}
    FROM {lines} AND entry IN ({entries})
    GROUP BY entry, purpose, sequence, time, symbol, trade_id, asset {page.cut("income_id")}"""


def _clamp(value: int, highest: int) -> int:
    """ClickHouse would wrap a number that is too large for its type."""
    return max(0, min(int(value), highest))
