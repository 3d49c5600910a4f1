"""The usual flow on perpetuals, beside the same flow on spot."""

from bench import core, live
from bench.measure import compare, report_rates
from bench.order_flow import as_perpetuals, usual
from bench.settings import scaled

SIZE = 500_000


def run() -> None:
    for symbols in (1, 20):
        spot = usual(scaled(SIZE), symbols=symbols)
        perpetual = as_perpetuals(spot)
        for what, timer in ("Perp core", core.timer), ("Perp live", live.timer):
            with timer(perpetual) as ours, timer(spot) as theirs:
                report_rates(what, spot.name, compare(spot.size, ours, theirs), 0.6, "spot")
