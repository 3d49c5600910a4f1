"""The house's positions against its customers', and each of its accounts against its sources."""

from collections.abc import Iterator

import polars as pl

from schemas.codes import Flag, House, Purpose
from schemas.desk_notes import Deal, FundReserve, ReviewDesk, VenueFill, VenueFunding
from schemas.layouts import BalanceUpdate, JournalLine, PositionUpdate, Trade
from tapeline.audit.check import Stretch
from tapeline.audit.report import Difference
from tapeline.audit.sums import Sums, unbalanced

_ACCOUNT, _SIZE, _ROUTED = pl.col("account"), pl.col("size_lots"), pl.col("routed_lots")
# The part of customers' positions that each group of the house's accounts is the other side of.
_MIRRORS = {
    "internal positions": (_SIZE - _ROUTED, [House.DESK]),
    "routed positions": (_ROUTED, [House.ROUTED, House.TRADING_VENUE]),
}


class DeskBooks(Sums):
    name = "desk"

    def follow(self, stretch: Stretch) -> Iterator[Difference]:
        markets = stretch.catalog.markets.values()
        tick_lots_units = {each.id: each.tick_lot_units for each in markets if each.is_dealer}
        if not tick_lots_units:
            return
        is_dealt = pl.col("market").is_in(list(tick_lots_units))
        positions = stretch.rows(lambda events: events.positions, PositionUpdate).filter(is_dealt)
        for place, (part, houses) in _MIRRORS.items():
            lots = pl.when(_ACCOUNT > 0).then(part).when(_ACCOUNT.is_in(houses)).then(_SIZE)
            sizes = positions.select("sequence", "account", "market", units=lots).drop_nulls()
            yield from unbalanced(self.steps(place, sizes).drop("account"), place)

        trades = stretch.rows(lambda events: events.trades, Trade).filter(is_dealt)
        lines = stretch.rows(lambda events: events.journal, JournalLine).filter(is_dealt)
        balances = stretch.rows(lambda events: events.balances, BalanceUpdate)
        for place, house, sources in [
            ("spread", House.SPREAD, _spreads(stretch, trades, tick_lots_units)),
            ("fees", House.DESK_FEES, _fees(stretch, trades)),
            ("funding", House.DESK_FUNDING, _funding(stretch, lines)),
            ("reserve", House.RESERVE, _reserve(stretch)),
        ]:
            totals = _of(balances.filter(account=house), pl.col("available_units"))
            yield from self.compare(place, pl.concat(sources), totals)


def _of(rows: pl.DataFrame, units: pl.Expr) -> pl.DataFrame:
    return rows.select("sequence", "market", units=units)


def _spreads(
    stretch: Stretch, trades: pl.DataFrame, tick_lots_units: dict[int, int]
) -> list[pl.DataFrame]:
    deals = trades.join(stretch.noted(Deal, "spread_ticks"), "sequence")
    tick_lot_units = pl.col("market").replace_strict(tick_lots_units, return_dtype=pl.Int64)
    return [_of(deals, pl.col("spread_ticks") * pl.col("quantity_lots") * tick_lot_units)]


def _fees(stretch: Stretch, trades: pl.DataFrame) -> list[pl.DataFrame]:
    """Customers' less the venue's. A liquidation's goes to the insurance fund."""
    chosen = trades.filter(pl.col("flags") & Flag.LIQUIDATION == 0)
    return [
        _of(chosen, pl.col("buyer_fee_units") + pl.col("seller_fee_units")),
        _of(stretch.noted(VenueFill, "market", "fee_units"), -pl.col("fee_units")),
    ]


def _funding(stretch: Stretch, lines: pl.DataFrame) -> list[pl.DataFrame]:
    return [
        _of(lines.filter(_ACCOUNT > 0, purpose=Purpose.FUNDING), -pl.col("amount_units")),
        _of(stretch.noted(VenueFunding, "market", "amount_units"), pl.col("amount_units")),
    ]


def _reserve(stretch: Stretch) -> list[pl.DataFrame]:
    no_market = pl.lit(0, pl.UInt16).alias("market")
    given, fed = stretch.noted(FundReserve, "amount_units"), stretch.noted(ReviewDesk, "fed_units")
    return [
        _of(given.with_columns(no_market), pl.col("amount_units")),
        _of(fed.with_columns(no_market), pl.col("fed_units")),
    ]
