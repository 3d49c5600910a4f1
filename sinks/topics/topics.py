"""Each public topic: its name, its message, and how events become its rows.

`python -m sinks.topics.topics` prints the JSON Schemas that are kept in docs/topics.schema.json.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

import numpy as np
import polars as pl
from msgspec import json

from schemas import layouts
from schemas.amounts import MAX_SCALE
from schemas.batches import EventBatch
from schemas.codes import Side
from schemas.markets import Catalog
from schemas.rows import BOOK_DELTA_BYTES
from sinks import frames
from sinks.columns import Markets, named, utc, view
from sinks.topics import wallet
from sinks.topics.desk_messages import DESK_TOPICS
from sinks.topics.messages import (
    BookDelta,
    Message,
    OrderLifecycle,
    TradeMatched,
    WalletDeposit,
    WalletWithdraw,
)


@dataclass(frozen=True)
class Topic:
    name: str
    message: type[Message]
    key: str
    # In order, with a command's `sequence` and `time`, and the same wherever the batches are cut.
    rows: Callable[[list[EventBatch], Catalog], pl.DataFrame | None]


def _trades(batches: list[EventBatch], catalog: Catalog) -> pl.DataFrame | None:
    if not (data := b"".join(batch.trades for batch in batches)):
        return None
    trades = frames.trades(data, catalog, MAX_SCALE)
    return _with_assets(trades.hstack(frames.trade_outcomes(data, catalog, MAX_SCALE)), catalog)


def _deltas(batches: list[EventBatch], catalog: Catalog) -> pl.DataFrame | None:
    if not (data := b"".join(batch.deltas for batch in batches)):
        return None
    rows = view(data, layouts.BookDelta)
    market = Markets(rows["market"], catalog, MAX_SCALE)
    counts = [len(batch.deltas) // BOOK_DELTA_BYTES for batch in batches]
    deltas = {
        "sequence": rows["sequence"],
        "time": utc(np.repeat([batch.time_us for batch in batches], counts)),
        "symbol": market.symbol(),
        "side": named(rows["side"], Side),
        "price": market.price(rows["price_ticks"]),
        "quantity": market.quantity(rows["quantity_lots"]),
    }
    return _with_assets(pl.DataFrame(deltas), catalog)


def _orders(batches: list[EventBatch], catalog: Catalog) -> pl.DataFrame | None:
    data = frames.changes(b"".join(batch.orders for batch in batches))
    if not len(data):
        return None
    labels = b"".join(batch.labels for batch in batches)
    events = frames.order_events(data, labels, catalog, MAX_SCALE).with_columns(
        *frames.order_options(data), pl.when(frames.IS_FIRST_EVENT).then("client_order_id")
    )
    return _with_assets(events, catalog)


def _with_assets(rows: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    symbol, specs = pl.col("symbol"), catalog.specs()
    return rows.with_columns(
        base_asset=symbol.replace_strict({spec.symbol: spec.base.name for spec in specs}),
        quote_asset=symbol.replace_strict({spec.symbol: spec.quote.name for spec in specs}),
    )


MARKET_TOPICS = (
    Topic("trade.matched", TradeMatched, "symbol", _trades),
    Topic("book.delta", BookDelta, "symbol", _deltas),
    Topic("order.lifecycle", OrderLifecycle, "symbol", _orders),
)
TOPICS = (
    *MARKET_TOPICS,
    Topic("wallet.deposit", WalletDeposit, "chain", wallet.deposits),
    Topic("wallet.withdraw", WalletWithdraw, "chain", wallet.withdrawals),
)
TOPIC_NAMES = (*(topic.name for topic in TOPICS), *DESK_TOPICS)


def json_schemas() -> str:
    """One document, which defines each topic's message under the topic's name."""
    _, by_class = json.schema_components([*(t.message for t in TOPICS), *DESK_TOPICS.values()])
    schemas = {topic.name: by_class[topic.message.__name__] for topic in TOPICS}
    for name, kinds in DESK_TOPICS.items():
        schemas[name] = {"oneOf": [by_class[kind.__name__] for kind in get_args(kinds)]}
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": schemas}
    return json.format(json.encode(document)).decode()


if __name__ == "__main__":
    print(json_schemas())
