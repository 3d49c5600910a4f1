"""The ledger's sums, done again without its code, and compared after every command."""

from collections.abc import Iterator

import polars as pl

from schemas.codes import VENUE_OF, Change, Flag, OrderType, Side, Stage, Status, Wallet
from schemas.custody_notes import Withdrawal
from schemas.desk_notes import VenueFill
from schemas.layouts import BalanceUpdate, JournalLine, OrderEvent, PositionUpdate, Trade
from schemas.notes import Conditions
from tapeline.audit.check import Stretch
from tapeline.audit.report import Difference
from tapeline.audit.sums import UNITS, Sums, first_fault

_IS_PERPETUAL = pl.col("flags") & Flag.PERPETUAL != 0
_BUYS = pl.col("side") == Side.BUY
_POSITION = ["account", "market"]


class Journal(Sums):
    name = "journal"

    def follow(self, stretch: Stretch) -> Iterator[Difference]:
        lines = stretch.rows(lambda events: events.journal, JournalLine)
        lines = lines.with_columns(units=pl.col("amount_units").cast(pl.Int128))
        sums = lines.group_by("sequence", "entry", "asset").agg(UNITS.sum())
        yield from first_fault(sums.filter(UNITS != 0), "entries", "sums to {units} units")
        own_market = pl.col("market") * (pl.col("wallet") == Wallet.ISOLATED)
        key = "sequence", "account", "asset", "wallet", own_market
        balances = stretch.rows(lambda events: events.balances, BalanceUpdate)
        totals = balances.select(*key, units=pl.col("available_units") + pl.col("held_units"))
        yield from self.compare("balances", lines.select(*key, "units"), totals)


class Holds(Sums):
    name = "holds"

    def follow(self, stretch: Stretch) -> Iterator[Difference]:
        orders = stretch.rows(lambda events: events.orders, OrderEvent)
        orders = orders.filter(pl.col("change") != Change.UNCHANGED)
        orders = orders.join(_markets(stretch), "market", maintain_order="left")
        yield from self._each_order(orders, stretch)
        key = "sequence", "account", "asset"
        held = orders.filter(~_IS_PERPETUAL).with_columns(
            asset=pl.when(_BUYS).then("quote").otherwise("base")
        )
        balances = stretch.rows(lambda events: events.balances, BalanceUpdate)
        yield from self.compare(
            "held funds",
            pl.concat(
                [
                    held.select(*key, units=pl.col("hold_change_units").cast(pl.Int128)),
                    self.steps("withdrawals", _withdrawals_needs(stretch)).drop("id"),
                ]
            ),
            balances.filter(wallet=Wallet.SPOT).select(*key, units="held_units"),
        )
        positions = stretch.rows(lambda events: events.positions, PositionUpdate)
        for total, change in [
            ("reserved_units", pl.col("hold_change_units")),
            ("buy_lots", pl.col("open_change_lots") * _BUYS),
            ("sell_lots", pl.col("open_change_lots") * ~_BUYS),
        ]:
            yield from self.compare(
                f"positions' {total}",
                orders.filter(_IS_PERPETUAL).select("sequence", *_POSITION, units=change),
                positions.select("sequence", *_POSITION, units=total),
            )

    def _each_order(self, orders: pl.DataFrame, stretch: Stretch) -> Iterator[Difference]:
        """An ended order holds nothing, and a spot limit order just what the rest of it needs.

        The legs of a pair share one hold, and a market order's is an estimate.
        """
        notes = stretch.notes
        legs = [at for at, note in notes if isinstance(note, Conditions) and note.other_leg_id]
        is_open = pl.col("status") < Status.FILLED
        is_exact = (pl.col("order_type") != OrderType.MARKET) & ~_IS_PERPETUAL
        per_lot = pl.when(_BUYS).then(pl.col("price_ticks") * pl.col("tick_lot")).otherwise("lot")
        needed = (pl.col("quantity_lots") - pl.col("filled_lots")) * per_lot
        rows = orders.select(
            "sequence",
            "order_id",
            units="hold_change_units",
            is_open=is_open,
            is_leg=pl.col("order_id").is_in(legs),
            needed=pl.when(~is_open).then(0).when(is_exact).then(needed),
        )
        rows = pl.concat([self.scope.memory.get("open orders", rows.clear()), rows])
        rows = rows.with_columns(
            UNITS.cum_sum().over("order_id"), pl.col("is_leg").any().over("order_id")
        )
        self.scope.memory["open orders"] = rows.unique("order_id", keep="last").filter("is_open")
        settled = rows.unique(["order_id", "sequence"], keep="last")
        gaps = settled.filter(~(pl.col("is_leg") & pl.col("is_open"))).select(
            "sequence", "order_id", UNITS - pl.col("needed")
        )
        yield from first_fault(
            gaps.filter(UNITS != 0), "orders", "holds {units} units over its need"
        )


def _withdrawals_needs(stretch: Stretch) -> pl.DataFrame:
    """After each step: all of its amount until it has ended, and then nothing."""
    ends = Stage.CONFIRMED, Stage.REFUNDED
    rows = [
        (at, terms.account, terms.asset, step.id, 0 if step.stage in ends else terms.amount_units)
        for at, step in stretch.notes
        if isinstance(step, Withdrawal) and (terms := step.terms)
    ]
    key = {"sequence": pl.Int64, "account": pl.Int32, "asset": pl.UInt16, "id": pl.Int64}
    return pl.DataFrame(rows, {**key, "units": pl.Int64}, orient="row")


def _markets(stretch: Stretch) -> pl.DataFrame:
    ids = dict.fromkeys(["market", "base", "quote"], pl.UInt16)
    rows = [
        (each.id, each.base_id, each.quote_id, each.lot_units, each.tick_lot_units)
        for each in stretch.catalog.markets.values()
    ]
    return pl.DataFrame(rows, {**ids, "lot": pl.Int64, "tick_lot": pl.Int64}, orient="row")


class Positions(Sums):
    name = "positions"

    def follow(self, stretch: Stretch) -> Iterator[Difference]:
        trades = stretch.rows(lambda events: events.trades, Trade).filter(_IS_PERPETUAL)
        sides = [
            trades.select(
                "sequence",
                pl.col(who).alias("account"),
                "market",
                units=pl.col("quantity_lots") * sign,
            )
            for who, sign in (("buyer", 1), ("seller", -1))
        ]
        at_venue = stretch.noted(VenueFill, "house", "market", "side", "lots")
        house, lots = pl.col("house"), pl.col("lots") * pl.when(_BUYS).then(1).otherwise(-1)
        sides += [
            at_venue.select("sequence", who.alias("account"), "market", units=lots * sign)
            for who, sign in ((house, 1), (house.replace(VENUE_OF), -1))
        ]
        positions = stretch.rows(lambda events: events.positions, PositionUpdate)
        sizes = positions.select("sequence", *_POSITION, units="size_lots")
        yield from self.compare("sizes", pl.concat(sides), sizes)
        net = self.scope.memory["sizes"].group_by("market").agg(UNITS.sum()).filter(UNITS != 0)
        net = net.with_columns(sequence=stretch.events[-1].last_sequence)
        yield from first_fault(net, "open interest", "has {units} more lots long than short")
