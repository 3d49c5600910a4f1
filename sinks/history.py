"""Past orders, trades and payments for the gateway.

Pages ascend. A page is the first `limit` rows from a starting id or time, or else the last ones.
`after_batch` is the batch that the answer must include, and time bounds are inclusive.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from typing import TypeVar

from msgspec import json

from schemas.codes import Purpose
from schemas.reports import AggregateTrade
from sinks import history_sql as sql
from sinks.clickhouse.protocol import ClickHouse, Query, Rows, Stored, escaped
from sinks.history_records import FundingRate as FundingRate
from sinks.history_records import Income as Income
from sinks.history_records import MarketTrade as MarketTrade
from sinks.history_records import OrderRecord as OrderRecord
from sinks.history_records import TradeRecord as TradeRecord
from sinks.history_sql import MAX_LIMIT as MAX_LIMIT
from sinks.history_sql import Page

_WAIT_S = 8
_TIMEOUT_S = 9  # Clients such as ccxt give up at 10.
_PROGRESS_TIMEOUT_S = 5


class HistoryUnavailable(Exception):  # noqa: N818
    """ClickHouse is down, busy or too far behind."""


Record = TypeVar("Record")


class History:
    def __init__(self, clickhouse: ClickHouse) -> None:
        self.clickhouse = clickhouse

    async def orders(
        self,
        *,
        after_batch: int,
        account: int,
        symbol: str | None,
        order_id: int | None = None,
        client_order_id: str | None = None,
        is_stop: bool | None = None,
        with_flags: int | None = None,
        without_flags: int | None = None,
        ever_without_flags: int | None = None,
        from_order_id: int | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        limit: int = 500,
    ) -> list[OrderRecord]:
        """Times are those of placing. Several orders may have had the same client id in turn.

        An order must have had one of `with_flags` when it was placed, and none of `without_flags`.
        At some time it must have had none of `ever_without_flags`.
        """
        page = Page(limit, account=account)
        page.where("symbol = {of_symbol:String}", of_symbol=symbol)
        page.where("(trigger != 'none') = {is_stop:UInt8}", is_stop=is_stop)
        page.where(f"bitAnd({sql.FLAGS}, {{wanted:Int64}}) != 0", wanted=with_flags)
        page.where(f"bitAnd({sql.FLAGS}, {{unwanted:Int64}}) = 0", unwanted=without_flags)
        page.where(sql.EVER_WITHOUT_FLAGS, lost=ever_without_flags)
        page.where("order_id = {order_id:Int64}", order_id=order_id)
        page.where("client_order_id = {name:String} AND {name:String} != ''", name=client_order_id)
        page.between("order_id", from_order_id, "placed_time", start_ms, end_ms)
        keys = page.select("symbol, order_id", sql.FIRST_EVENTS, "order_id")
        select = sql.orders_where(f"(symbol, order_id) IN ({keys})")
        return await self._fetch(OrderRecord, select, page, after_batch)

    async def pairs(
        self,
        *,
        after_batch: int,
        account: int,
        pair_id: int | None = None,
        pair_client_id: str | None = None,
        from_id: int | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        limit: int = 500,
    ) -> list[tuple[OrderRecord, OrderRecord]]:
        """One-cancels-the-other pairs in every market. A pair's id is its first order's."""
        page = Page(limit, account=account)
        page.where("order_id = {pair_id:Int64}", pair_id=pair_id)
        page.where("pair_client_id = {name:String} AND {name:String} != ''", name=pair_client_id)
        page.between("order_id", from_id, "placed_time", start_ms, end_ms)
        first_legs = "order_events WHERE account = {account:Int64} AND other_leg_id > order_id"
        ids = page.select("[order_id, other_leg_id] AS legs", first_legs, "order_id")
        select = sql.orders_where(f"order_id IN (SELECT arrayJoin(legs) FROM ({ids}))")
        legs = await self._fetch(OrderRecord, select, page, after_batch)
        return list(zip(legs[::2], legs[1::2], strict=True))

    async def pair_ids(self, *, account: int, symbol: str, order_ids: set[int]) -> dict[int, int]:
        """The pair of each of these orders that is in one. They must be in history already."""
        if not order_ids:
            return {}
        select = f"""SELECT order_id, least(order_id, other_leg_id) FROM order_events
            WHERE {sql.OF_ACCOUNT} AND order_id IN {{ids:Array(Int64)}} AND other_leg_id > 0"""
        parameters = {"symbol": symbol, "ids": str(sorted(order_ids))}
        return dict(await self.rows(tuple[int, int], select, {"account": account, **parameters}, 0))

    async def account_trades(
        self,
        *,
        after_batch: int,
        account: int,
        symbol: str,
        order_id: int | None = None,
        from_id: int | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        limit: int = 500,
    ) -> list[TradeRecord]:
        page = Page(limit, account=account, symbol=symbol)
        page.where("order_id = {order_id:Int64}", order_id=order_id)
        page.between("trade_id", from_id, "time", start_ms, end_ms)
        select = page.select(sql.FILL, f"fills WHERE {sql.OF_ACCOUNT}", "trade_id")
        records = await self._fetch(TradeRecord, select, page, after_batch)
        return sorted(records, key=lambda fill: (fill.trade_id, fill.side))

    async def market_trades(
        self,
        *,
        after_batch: int,
        symbol: str,
        from_id: int | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        limit: int = 500,
    ) -> list[MarketTrade]:
        page = Page(limit, symbol=symbol)
        page.between("trade_id", from_id, "time", start_ms, end_ms)
        in_book = "trades WHERE symbol = {symbol:String} AND NOT is_deleverage"
        select = page.select(sql.MARKET_TRADE, in_book, "trade_id")
        records = await self._fetch(MarketTrade, select, page, after_batch)
        return sorted(records, key=lambda trade: trade.trade_id)

    async def aggregate_trades(
        self,
        *,
        after_batch: int,
        symbol: str,
        from_id: int | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        limit: int = 500,
    ) -> list[AggregateTrade]:
        page = Page(limit, symbol=symbol)
        page.between("aggregate_id", from_id, "time", start_ms, end_ms)
        source = "agg_trades WHERE symbol = {symbol:String}"
        select = page.select(sql.AGGREGATE, source, "aggregate_id")
        records = await self._fetch(AggregateTrade, select, page, after_batch)
        return sorted(records, key=lambda trade: trade.aggregate_id)

    async def income(
        self,
        *,
        after_batch: int,
        account: int,
        purposes: Collection[int] = sql.INCOME_PURPOSES,
        symbol: str | None = None,
        is_credit: bool | None = None,
        from_id: int | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        skip: int = 0,
        limit: int = 500,
    ) -> list[Income]:
        """`skip` passes over rows at the end that the page would have started from."""
        page = Page(limit, skip, account=account)
        page.where("symbol = {of_symbol:String}", of_symbol=symbol)
        page.where("(amount > 0) = {is_credit:UInt8}", is_credit=is_credit)
        page.between(sql.INCOME_ID, from_id, "time", start_ms, end_ms)
        records = await self._fetch(Income, sql.income(page, purposes), page, after_batch)
        return sorted(records, key=lambda income: income.income_id)

    async def transfers(
        self,
        *,
        after_batch: int,
        account: int,
        to_futures: bool | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        skip: int = 0,
        limit: int = 500,
    ) -> list[Income]:
        """Between spot and futures. An amount is above zero if it went to the futures wallet."""
        return await self.income(
            after_batch=after_batch,
            account=account,
            purposes=[Purpose.TRANSFER],
            is_credit=to_futures,
            start_ms=start_ms,
            end_ms=end_ms,
            skip=skip,
            limit=limit,
        )

    async def funding_rates(
        self,
        *,
        after_batch: int,
        symbol: str | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
        limit: int = 500,
    ) -> list[FundingRate]:
        """Times are those at which funding was due."""
        page = Page(limit)
        page.where("symbol = {of_symbol:String}", of_symbol=symbol)
        page.between("sequence", None, "funding_time", start_ms, end_ms)
        rates = page.select("*", "funding WHERE true", "(funding_time, sequence)")
        select = sql.with_markets(sql.FUNDING_RATE, rates, "funding_time, sequence")
        return await self._fetch(FundingRate, select, page, after_batch)

    async def progress(self) -> Stored | None:
        """How far the tables have got, or None if ClickHouse does not say."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PROGRESS_TIMEOUT_S):
                return await self.clickhouse.progress()
        return None

    async def _fetch(
        self, kind: type[Record], select: str, page: Page, after_batch: int
    ) -> list[Record]:
        text = f"{sql.WITH_MARKET} {select}" if "symbol" in page.parameters else select
        return await self.rows(kind, text, page.parameters, after_batch)

    async def rows(
        self, kind: type[Record], text: str, parameters: dict[str, int | str], after_batch: int
    ) -> list[Record]:
        values = {name: escaped(str(value)) for name, value in parameters.items()}
        query = Query(text, "JSONCompactEachRow", values, after_batch, _WAIT_S, caller="trader")
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                reply = await self.clickhouse.ask(query)
        except TimeoutError:
            raise HistoryUnavailable(f"ClickHouse took over {_TIMEOUT_S} s") from None
        if not isinstance(reply, Rows):
            raise HistoryUnavailable(reply.cause)
        return json.Decoder(kind).decode_lines(reply.data)
