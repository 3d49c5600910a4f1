"""The frames that only perpetuals have, in the manner of `sinks.frames`."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import asdict

from schemas.codes import Flag, House, Step
from schemas.layouts import JournalLine, PositionUpdate, Trade
from schemas.markets import Catalog
from schemas.notes import Note
from schemas.perpetual_notes import ConfigurePosition, Liquidate, MarginCall, SetMark, SettleFunding
from sinks import frames
from sinks.columns import Assets, Markets, Rows, named, rate, stamp, utc, view


class PerpetualNotes:
    """Gathers notes until their frames are taken."""

    def __init__(self, catalog: Catalog, scale: int, marks_ticks: dict[int, int]) -> None:
        self._catalog = catalog
        self._scale = scale
        self._marks_ticks = marks_ticks  # The last of each market, kept up to date here.
        self._gathered: dict[type[Note], list[dict[str, int]]] = {}

    def add(self, sequence: int, time_us: int, note: Note) -> None:
        if not isinstance(
            note, SetMark | SettleFunding | Liquidate | MarginCall | ConfigurePosition
        ):
            return
        row = asdict(note) | {"sequence": sequence, "time_us": time_us}
        if isinstance(note, SetMark):
            self._marks_ticks[note.market] = note.mark_ticks
        elif isinstance(note, SettleFunding):
            row["mark_ticks"] = self._marks_ticks[note.market]
        self._gathered.setdefault(type(note), []).append(row)

    def take(self, positions: bytes, trades: bytes | Rows) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each table that gains rows, given the other events of the notes' batches."""
        gathered, self._gathered = self._gathered, {}
        for table, kind, frame_of in [
            ("marks", SetMark, self._marks),
            ("funding", SettleFunding, self._funding),
            ("margin_calls", MarginCall, self._at_risk),
            ("liquidations", Liquidate, self._liquidations),
        ]:
            if kind in gathered:
                yield table, frame_of(pl.DataFrame(gathered[kind]))
        if positions:
            changed = _changed(positions, trades, gathered.get(ConfigurePosition, []))
            if len(changed):
                yield "position_versions", self._positions(changed)

    def _marks(self, notes: pl.DataFrame) -> pl.DataFrame:
        rows = notes.select(pl.col(pl.Int64)).to_numpy(structured=True)
        market = self._markets(rows["market"])
        return pl.DataFrame(
            {
                **stamp(rows),
                "symbol": market.symbol(),
                "index_price": market.price(rows["index_ticks"]),
                "mark_price": market.price(rows["mark_ticks"]),
                "basis": rate(rows["basis_e8"]),
                "next_funding_time": utc(rows["next_funding_us"]),
            }
        )

    def _funding(self, notes: pl.DataFrame) -> pl.DataFrame:
        rows = notes.to_numpy(structured=True)
        market = self._markets(rows["market"])
        return pl.DataFrame(
            {
                **stamp(rows),
                "symbol": market.symbol(),
                "funding_time": utc(rows["funding_us"]),
                "rate": rate(rows["rate_e8"]),
                "premium": rate(rows["premium_e8"]),
                "mark_price": market.price(rows["mark_ticks"]),
            }
        )

    def _at_risk(self, notes: pl.DataFrame) -> pl.DataFrame:
        rows = notes.to_numpy(structured=True)
        return pl.DataFrame(
            {
                **stamp(rows),
                "account": rows["account"].astype(np.int32),
                "asset": Assets(rows["asset"], self._catalog, self._scale).name(),
                "isolated_symbol": self._markets(rows["market"]).symbol(),
            }
        )

    def _liquidations(self, notes: pl.DataFrame) -> pl.DataFrame:
        rows = notes.to_numpy(structured=True)
        closing = self._markets(rows["closing_market"])
        asset = Assets(rows["asset"], self._catalog, self._scale)
        return self._at_risk(notes).with_columns(
            step=named(rows["step"], Step),
            symbol=closing.symbol(),
            target_quantity=closing.quantity(rows["target_lots"]).fill_null(0),
            insurance_allowance=asset.amount(rows["allowance_units"]),
        )

    def _positions(self, rows: Rows) -> pl.DataFrame:
        market = self._markets(rows["market"])
        return pl.DataFrame(
            {
                **stamp(rows),
                "account": rows["account"],
                "symbol": market.symbol(),
                "quantity": market.quantity(rows["size_lots"]),
                "routed_quantity": market.quantity(rows["routed_lots"]),
                "cost": market.quote(rows["cost_units"]),
                "leverage": rows["leverage"],
                "is_isolated": rows["is_isolated"] != 0,
            }
        )

    def _markets(self, ids: Rows) -> Markets:
        return Markets(ids, self._catalog, self._scale)


def insurance(data: bytes | Rows, catalog: Catalog, scale: int) -> pl.DataFrame:
    """The journal lines of the insurance fund and of bad debt."""
    rows = view(data, JournalLine)
    lines = rows.compress(np.isin(rows["account"], [House.INSURANCE, House.BAD_DEBT]))
    is_fund = pl.col("account") == House.INSURANCE
    return frames.journal(lines, catalog, scale).select(
        *("sequence", "time", "entry", "asset", "purpose", "symbol", "trade_id"),
        amount=pl.when(is_fund).then("amount").otherwise(0),
        bad_debt=pl.when(is_fund).then(0).otherwise(-pl.col("amount")),
    )


def _changed(positions: bytes, trades: bytes | Rows, configured: list[dict[str, int]]) -> Rows:
    """The last update that a command made to each position that it traded or configured.

    The other updates only count open orders. The house has none, and also trades at the venue.
    """
    key = {"sequence": pl.Int64, "account": pl.Int32, "market": pl.UInt16}

    def keys(rows: Rows, account: str) -> pl.DataFrame:
        return pl.DataFrame([rows["sequence"], rows[account], rows["market"]], key, orient="col")

    rows, matches = view(positions, PositionUpdate), view(trades, Trade)
    matches = matches.compress(matches["flags"] & Flag.PERPETUAL)
    causes = [keys(matches, "buyer"), keys(matches, "seller"), pl.DataFrame(configured, key)]
    causes.append(keys(rows.compress(rows["account"] < 0), "account"))
    updates = keys(rows, "account").with_row_index().join(pl.concat(causes), list(key), "semi")
    return rows.take(updates.group_by(*key).agg(pl.max("index"))["index"].sort().to_numpy())
