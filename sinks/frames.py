"""Event rows as polars frames for people: exact decimals, names and UTC times.

Each function takes one table of an event batch, or that table of several batches joined end to
end. Amounts have `scale` decimal places, which must be at least the scale of every listed asset.
"""

import numpy as np
import polars as pl
from msgspec.structs import astuple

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
    Wallet,
)
from schemas.layouts import BalanceUpdate, JournalLine, Label, OrderEvent, Trade
from schemas.markets import Catalog
from schemas.notes import Conditions
from schemas.reports import AggregateTrade
from sinks.columns import Assets, Markets, Rows, has_flag, last_of_each, named, stamp, utc, view
from sinks.order_flags import ORDER_FLAGS

# Later events would know an order's name and terms only if they were stored with its first.
IS_FIRST_EVENT = pl.col("change").is_in(["placed", "rejected"])


def trades(data: bytes | Rows, catalog: Catalog, scale: int) -> pl.DataFrame:
    """A spot fee is in the asset that its side received, and a rebate in the one that it paid."""
    rows = view(data, Trade)
    market = Markets(rows["market"], catalog, scale)
    taker_buys = pl.Series(rows["taker_side"] == Side.BUY)
    base_name = market.text(lambda spec: spec.base.name)
    quote_name = market.text(lambda spec: spec.quote.name)
    is_spot = ~has_flag(rows, Flag.PERPETUAL)
    buyers_in_base = is_spot & pl.Series(rows["buyer_fee_units"] >= 0)
    sellers_in_base = is_spot & pl.Series(rows["seller_fee_units"] < 0)

    def by_role(name: str, buyers: pl.Series, sellers: pl.Series) -> dict[str, pl.Series]:
        return {
            f"taker_{name}": buyers.zip_with(taker_buys, sellers),
            f"maker_{name}": sellers.zip_with(taker_buys, buyers),
        }

    return pl.DataFrame(
        {
            **stamp(rows),
            "symbol": market.symbol(),
            "trade_id": rows["trade_id"],
            "price": market.price(rows["price_ticks"]),
            "quantity": market.quantity(rows["quantity_lots"]),
            "quote_quantity": market.notional(rows["price_ticks"] * rows["quantity_lots"]),
            "taker_side": named(rows["taker_side"], Side),
            **by_role(
                "order_id", pl.Series(rows["buy_order_id"]), pl.Series(rows["sell_order_id"])
            ),
            **by_role("account", pl.Series(rows["buyer"]), pl.Series(rows["seller"])),
            **by_role(
                "fee",
                market.base_or_quote(rows["buyer_fee_units"], buyers_in_base),
                market.base_or_quote(rows["seller_fee_units"], sellers_in_base),
            ),
            **by_role(
                "fee_asset",
                base_name.zip_with(buyers_in_base, quote_name),
                base_name.zip_with(sellers_in_base, quote_name),
            ),
        }
    )


def trade_outcomes(data: bytes | Rows, catalog: Catalog, scale: int) -> pl.DataFrame:
    """More columns for `trades`, which only a perpetual fills."""
    rows = view(data, Trade)
    market = Markets(rows["market"], catalog, scale)
    taker_buys = rows["taker_side"] == Side.BUY
    buyers, sellers = rows["buyer_profit_units"], rows["seller_profit_units"]
    return pl.DataFrame(
        {
            "taker_profit": market.quote(np.where(taker_buys, buyers, sellers)),
            "maker_profit": market.quote(np.where(taker_buys, sellers, buyers)),
            "is_liquidation": has_flag(rows, Flag.LIQUIDATION),
            "is_deleverage": has_flag(rows, Flag.DELEVERAGE),
        }
    )


def aggregate_trades(runs: list[AggregateTrade], catalog: Catalog, scale: int) -> pl.DataFrame:
    fields = [(name, np.int64) for name in AggregateTrade.__struct_fields__]
    rows = np.fromiter(map(astuple, runs), fields, len(runs))
    market = Markets(rows["market"], catalog, scale)
    return pl.DataFrame(
        {
            **stamp(rows),
            "symbol": market.symbol(),
            **{name: rows[name] for name in ("aggregate_id", "first_trade_id", "last_trade_id")},
            "price": market.price(rows["price_ticks"]),
            "quantity": market.quantity(rows["quantity_lots"]),
            "last_quantity": market.quantity(rows["last_lots"]),
            "taker_side": named(rows["taker_side"], Side),
        }
    )


def changes(data: bytes | Rows) -> Rows:
    """The order events that changed an order, so not a failed request's, or the house's."""
    rows = view(data, OrderEvent)
    is_change = (rows["change"] != Change.UNCHANGED) & (rows["order_id"] != 0)
    return rows if is_change.all() else rows.compress(is_change)


def order_events(data: bytes | Rows, labels: bytes, catalog: Catalog, scale: int) -> pl.DataFrame:
    """One row for each change to an order. A request that failed changed nothing, and has none.

    `client_order_id` is null unless `labels` names the order, and a batch has the labels only of
    the orders that it placed. `price` is 0 for a market order, whatever protection it has.
    """
    rows = changes(data)
    market = Markets(rows["market"], catalog, scale)
    events = pl.DataFrame(
        {
            **stamp(rows),
            "symbol": market.symbol(),
            "order_id": rows["order_id"],
            "account": rows["account"],
            "change": named(rows["change"], Change),
            "status": named(rows["status"], Status),
            "reason": named(rows["reason"], Reason),
            "side": named(rows["side"], Side),
            "type": named(rows["order_type"], OrderType),
            "price": market.price(rows["price_ticks"] * (rows["order_type"] != OrderType.MARKET)),
            "quantity": market.quantity(rows["quantity_lots"]),
            "filled_quantity": market.quantity(rows["filled_lots"]),
            "filled_quote_quantity": market.quote(rows["filled_quote_units"]),
            "placed_time": utc(rows["placed_us"]),
        }
    )
    if not labels:
        nulls = pl.Series("client_order_id", dtype=pl.String).extend_constant(None, len(events))
        return events.hstack([nulls])
    return events.join(client_order_ids(labels), "order_id", "left", maintain_order="left")


def order_options(data: bytes | Rows) -> pl.DataFrame:
    """More columns for `order_events`, which an order file has no way to set."""
    rows = changes(data)
    bits = np.ascontiguousarray(rows["flags"])
    flags = {name: bits & flag != 0 for name, flag in ORDER_FLAGS.items()}
    return pl.DataFrame({"self_trade": named(rows["self_trade"], SelfTrade), **flags})


def hold_changes(data: bytes | Rows, catalog: Catalog, scale: int) -> pl.Series:
    """A column for `order_events`: in the base asset for a spot sell, and otherwise the quote."""
    rows = changes(data)
    is_base = pl.Series(rows["side"] == Side.SELL) & ~has_flag(rows, Flag.PERPETUAL)
    market = Markets(rows["market"], catalog, scale)
    return market.base_or_quote(rows["hold_change_units"], is_base)


def conditions(
    by_order_id: dict[int, Conditions], events: bytes | Rows, catalog: Catalog, scale: int
) -> pl.DataFrame:
    """One row for each of these orders that has an event among `events`."""
    rows = view(events, OrderEvent)
    rows = rows.compress(np.isin(rows["order_id"], list(by_order_id)))
    rows = rows[np.unique(rows["order_id"], return_index=True)[1]]
    terms = [by_order_id[order_id] for order_id in rows["order_id"].tolist()]
    market = Markets(rows["market"], catalog, scale)

    def numbers(name: str) -> Rows:
        return np.array([getattr(each, name) for each in terms], np.int64)

    return pl.DataFrame(
        {
            "order_id": rows["order_id"],
            "quote_order_quantity": market.quote(numbers("quote_units")),
            "display_quantity": market.quantity(numbers("display_lots")),
            "expire_time": utc(numbers("expires_us")),
            "trigger": named(numbers("trigger"), Trigger),
            "trigger_on_mark": numbers("on_mark") != 0,
            "stop_price": market.price(numbers("stop_ticks")),
            "trailing_bps": numbers("trailing_bps"),
            "other_leg_id": numbers("other_leg_id"),
            "pair_client_id": pl.Series([each.pair_client_id for each in terms], dtype=pl.String),
        }
    )


def client_order_ids(labels: bytes) -> pl.DataFrame:
    rows = view(labels, Label)
    client_ids = pl.Series(rows["client_id"].tolist(), dtype=pl.Binary).cast(pl.String)
    return pl.DataFrame({"order_id": rows["order_id"], "client_order_id": client_ids})


def journal(data: bytes | Rows, catalog: Catalog, scale: int) -> pl.DataFrame:
    """`symbol` is the entry's market, and so that of an isolated wallet, or null if it has none."""
    rows = view(data, JournalLine)
    asset = Assets(rows["asset"], catalog, scale)
    return pl.DataFrame(
        {
            **stamp(rows),
            "entry": rows["entry"],
            "account": rows["account"],
            "wallet": named(rows["wallet"], Wallet),
            "asset": asset.name(),
            "amount": asset.amount(rows["amount_units"]),
            "purpose": named(rows["purpose"], Purpose),
            "symbol": Markets(rows["market"], catalog, scale).symbol(),
            "trade_id": rows["trade_id"],
        }
    )


def last_balances(data: bytes | Rows) -> Rows:
    rows = view(data, BalanceUpdate)
    asset_or_market = np.where(rows["market"], rows["market"], rows["asset"])
    keys = (rows["account"].astype(np.int64) << 16 | asset_or_market) << 8 | rows["wallet"]
    return last_of_each(rows, keys)


def balance_updates(data: bytes | Rows, catalog: Catalog, scale: int) -> pl.DataFrame:
    """`symbol` is null unless the wallet is an isolated one."""
    rows = view(data, BalanceUpdate)
    asset = Assets(rows["asset"], catalog, scale)
    return pl.DataFrame(
        {
            **stamp(rows),
            "account": rows["account"],
            "wallet": named(rows["wallet"], Wallet),
            "symbol": Markets(rows["market"], catalog, scale).symbol(),
            "asset": asset.name(),
            "available": asset.amount(rows["available_units"]),
            "held": asset.amount(rows["held_units"]),
        }
    )
