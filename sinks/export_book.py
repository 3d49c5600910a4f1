"""The books by price level, at the moment when a replay ends."""

import polars as pl

from schemas.batches import EventBatch
from schemas.codes import Flag, Side
from schemas.layouts import BookDelta
from schemas.markets import Catalog
from sinks.columns import Markets, Rows, named, view

_LEVEL = ["market", "side", "price_ticks"]


class Books:
    """Follows what the depth streams show, which leaves out the hidden part of an iceberg."""

    def __init__(self) -> None:
        self._shown = _frame(view(b"", BookDelta))

    def follow(self, stretch: list[EventBatch]) -> None:
        deltas = _frame(view(b"".join(batch.deltas for batch in stretch), BookDelta))
        last = pl.concat([self._shown, deltas]).unique(_LEVEL, keep="last")
        self._shown = last.filter(pl.col("quantity_lots") > 0)

    def levels(self, open_orders: Rows, catalog: Catalog, scale: int) -> pl.DataFrame:
        """Each market's bids and then its asks, the best first. A waiting stop is in no level.

        Nor is any order of a dealer market, whose levels are the house's prices.
        """
        outside = Flag.UNTRIGGERED | Flag.PARKED | Flag.DEALER
        resting = open_orders.compress(open_orders["flags"] & outside == 0)
        from_best = pl.when(side=Side.BUY).then(-pl.col("price_ticks")).otherwise("price_ticks")
        rows = (
            _frame(resting)
            .with_columns(pl.col("quantity_lots") - pl.Series(resting["filled_lots"]))
            .group_by(_LEVEL)
            .agg(lots=pl.sum("quantity_lots"), orders=pl.len().cast(pl.Int64))
            .join(self._shown, _LEVEL, "full", coalesce=True)
            .with_columns(pl.col("lots").fill_null(pl.col("quantity_lots")))
            .fill_null(0)
            .sort("market", "side", from_best)
            .with_columns(level=pl.int_range(1, pl.len() + 1).over("market", "side"))
            .to_numpy(structured=True)
        )
        market = Markets(rows["market"], catalog, scale)
        return pl.DataFrame(
            {
                "symbol": market.symbol(),
                "side": named(rows["side"], Side),
                "level": rows["level"],
                "price": market.price(rows["price_ticks"]),
                "quantity": market.quantity(rows["lots"]),
                "shown_quantity": market.quantity(rows["quantity_lots"]),
                "orders": rows["orders"],
            }
        )


def _frame(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame({name: rows[name] for name in [*_LEVEL, "quantity_lots"]})
