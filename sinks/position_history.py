"""An account's fills and funding across perpetuals, each with the position that it met.

Pages, `after_batch` and time bounds are as in `sinks.history`.
"""

from typing import NamedTuple

from msgspec import Struct

from schemas.codes import Side
from sinks import history_sql as sql
from sinks.history import History
from sinks.history_sql import Page

MAX_ROWS = 2000


class PositionFill(Struct, frozen=True, array_like=True, gc=False):
    sequence: int
    time_us: int
    market: int
    trade_id: int
    order_id: int
    client_id: str
    side: int
    price_ticks: int
    quantity_lots: int
    start_lots: int  # The position just before.
    fee_units: int
    profit_units: int
    is_maker: bool


class FundingPayment(Struct, frozen=True, array_like=True, gc=False):
    sequence: int
    time_us: int
    market: int
    amount_units: int  # Below zero if the account paid.
    size_lots: int
    rate_e8: int


class FundingTotals(NamedTuple):
    """What an account has received in one market."""

    ever_units: int = 0
    since_open_units: int = 0
    since_change_units: int = 0


class Span(NamedTuple):
    """Whose rows are wanted, and which. Nothing after `last_sequence` is among them."""

    account: int
    symbols: list[str]
    after_batch: int
    last_sequence: int
    start_ms: int | None = None
    end_ms: int | None = None


_OWN = "account = {account:Int64} AND symbol IN splitByChar(',', {symbols:String})"
_FUNDING_LINES = f"journal WHERE {_OWN} AND purpose = 'funding'"
_FILL = f"""sequence, toUnixTimestamp64Micro(time), market.id, trade_id, order_id, client_order_id,
    {sql.code("side", Side)}, {sql.steps("price", "market.tick")},
    {sql.steps("quantity", "market.lot")}, {sql.steps("size_before", "market.lot")},
    {sql.steps("fee", "market.quote")}, {sql.steps("profit", "market.quote")}, is_maker"""
_PAYMENT = f"""sequence, toUnixTimestamp64Micro(time), market.id,
    {sql.steps("received", "market.quote")}, {sql.steps("quantity", "market.lot")},
    reinterpretAsInt128(rate)"""
_TOTALS = sql.with_markets(
    ", ".join(["market.id", *(sql.steps(n, "market.quote") for n in ["ever", "held", "steady"])]),
    f"""SELECT symbol, sum(amount) AS ever, sumIf(amount, sequence > opened) AS held,
        sumIf(amount, sequence > changed) AS steady
    FROM (SELECT symbol, sequence, amount FROM {_FUNDING_LINES}) AS lines JOIN (
        SELECT symbol, maxIf(sequence, sign(quantity) != sign(before)) AS opened,
            maxIf(sequence, quantity != before) AS changed
        FROM (
            SELECT symbol, sequence, quantity,
                lagInFrame(quantity) OVER (PARTITION BY symbol ORDER BY sequence) AS before
            FROM position_versions WHERE {_OWN}
        ) GROUP BY symbol
    ) AS turns USING symbol GROUP BY symbol""",
    "market.id",
)


async def fills(history: History, span: Span, limit: int) -> list[PositionFill]:
    """A page from a time ends with a whole millisecond, or paging by time could not pass one.

    A command's last position is stored, so its fills are taken back from that one by one.
    """
    page = _page(span, limit)
    commands = page.select("sequence", f"fills WHERE {_OWN}", "sequence")
    cut = page.cut("(sequence, trade_id, side)")
    if span.start_ms is not None:
        times = page.select("toUnixTimestamp64Milli(time)", f"fills WHERE {_OWN}", "sequence")
        commands = f"""SELECT sequence FROM fills WHERE {_OWN}{page.conditions}
            AND toUnixTimestamp64Milli(time) IN ({times})"""
        cut = ""
    of_commands = f"{_OWN} AND sequence IN ({commands})"
    rows = f"""SELECT *, size_after - sum(if(side = 'buy', quantity, -quantity)) OVER (
            PARTITION BY symbol, sequence ORDER BY trade_id DESC, side DESC
        ) AS size_before
    FROM (SELECT * FROM fills WHERE {of_commands}) AS own JOIN (
        SELECT symbol, sequence, quantity AS size_after FROM position_versions WHERE {of_commands}
    ) AS sizes USING (symbol, sequence) {cut}"""
    named = f"""SELECT * FROM ({rows}) AS unnamed LEFT JOIN (
        SELECT order_id, client_order_id FROM order_events WHERE {_OWN} AND client_order_id != ''
        AND order_id IN (SELECT order_id FROM fills WHERE {of_commands}) LIMIT 1 BY order_id
    ) AS labels USING order_id"""
    select = sql.with_markets(_FILL, named, "sequence, trade_id, side")
    return await history.rows(PositionFill, select, page.parameters, span.after_batch)


async def payments(history: History, span: Span, limit: int) -> list[FundingPayment]:
    page = _page(span, limit)
    paid = f"""SELECT symbol, sequence, time, sum(amount) AS received
        FROM {_FUNDING_LINES}{page.conditions} GROUP BY ALL {page.cut("sequence")}"""
    rated = f"""SELECT * FROM ({paid}) AS paid
        JOIN (SELECT sequence, rate FROM funding) AS rates USING sequence"""
    sized = f"""SELECT * FROM ({rated}) AS rated ASOF JOIN (
        SELECT symbol, sequence, quantity FROM position_versions WHERE {_OWN}
    ) AS sizes USING (symbol, sequence)"""
    select = sql.with_markets(_PAYMENT, sized, "sequence")
    return await history.rows(FundingPayment, select, page.parameters, span.after_batch)


async def funding_totals(
    history: History, account: int, symbols: list[str]
) -> dict[int, FundingTotals]:
    """By market, as far as history has got. It does not wait."""
    parameters: dict[str, int | str] = {"account": account, "symbols": ",".join(symbols)}
    rows = await history.rows(list[int], _TOTALS, parameters, 0)
    return {market: FundingTotals(*units) for market, *units in rows}


def _page(span: Span, limit: int) -> Page:
    page = Page(limit, most=MAX_ROWS, account=span.account, symbols=",".join(span.symbols))
    page.where("sequence <= {last_sequence:Int64}", last_sequence=span.last_sequence)
    page.between("sequence", None, "time", span.start_ms, span.end_ms)
    return page
