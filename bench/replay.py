"""`tapeline replay` as a whole process, beside a script that writes only trades."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from bench import peer
from bench.measure import compare, report_rates
from bench.order_flow import Flow, flows

SIZE = 2_000_000


def run() -> None:
    for flow in flows({"usual": SIZE}, "usual", "bitstamp"):
        with TemporaryDirectory() as scratch:
            _measure(flow, Path(scratch))


def _measure(flow: Flow, scratch: Path) -> None:
    source, their_trades, counts = scratch / "orders.csv", scratch / "trades.csv", {}
    _write_order_file(flow, source)

    def ours() -> float:
        seconds, output = _python(
            "-m", "tapeline", "replay", source, "--out", scratch / "tables", "--json"
        )
        counts["trades"] = json.loads(output)["trades"]
        return seconds

    def theirs() -> float:
        seconds, output = _python(peer.__file__, source, their_trades)
        counts["rows read"] = int(output)
        return seconds * flow.size / int(output)

    rates, is_cut_short = compare(flow.size, ours, theirs), counts["rows read"] < flow.size
    assert is_cut_short or counts["trades"] == their_trades.read_text().count("\n")
    report_rates("Replay", flow.name, rates._replace(is_cut_short=is_cut_short), 2)


def _python(*arguments: str | Path) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *arguments])
    return time.perf_counter() - start, output


def _write_order_file(flow: Flow, path: Path) -> None:
    """Prices are written as if each tick were 0.01, and quantities as if each lot were 0.00001."""
    index, is_order = pl.int_range(pl.len()), pl.col("kind") != peer.CANCEL

    def either(is_so: pl.Expr, then: str, otherwise: str) -> pl.Expr:
        return pl.when(is_so).then(pl.lit(then)).otherwise(pl.lit(otherwise))

    def decimal(column: str, places: int) -> pl.Expr:
        whole, part = pl.col(column) // 10**places, pl.col(column) % 10**places
        return pl.when(is_order).then(pl.format("{}.{}", whole, part.cast(str).str.zfill(places)))

    pl.LazyFrame({name: flow.table[name].copy() for name in flow.table.dtype.names}).select(
        time=index + 1_800_000_000_000,
        symbol=pl.lit(flow.markets[0].symbol),
        action=either(is_order, "place", "cancel"),
        order_id=pl.when(is_order).then(index).otherwise("target"),
        side=pl.when(is_order).then(either(pl.col("is_buy"), "buy", "sell")),
        type=pl.when(is_order).then(either(pl.col("kind") == peer.TAKE, "ioc", "limit")),
        price=decimal("price_ticks", 2),
        quantity=decimal("lots", 5),
        account="account",
    ).sink_csv(path)
