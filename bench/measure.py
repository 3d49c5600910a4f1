"""Times Tapeline and its baseline turn about, and prints and saves the medians."""

import gc
import json
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from bench import peer
from bench.order_flow import Flow
from bench.settings import ROUNDS, SCALE

RESULTS = Path(__file__).parents[1] / ".bench.json"


class Rates(NamedTuple):
    ours: float
    theirs: float
    is_cut_short: bool = False  # The baseline was stopped early, before it had slowed further.

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def compare(count: int, ours: Callable[[], float], theirs: Callable[[], float]) -> Rates:
    """Each function does `count` things, and returns the seconds that took."""
    gc.collect()
    gc.freeze()  # Neither side should pay for scanning the benchmark's own input.
    rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
    gc.unfreeze()
    return Rates(*(count / median(seconds) for seconds in zip(*rounds, strict=True)))


def beside_liquibook(flow: Flow, ours: Callable[[], float]) -> Rates:
    steps = flow.plain_steps
    rates = compare(flow.size, ours, lambda: peer.seconds_to_match(steps, len(flow.markets)))
    return rates._replace(is_cut_short=flow.size / rates.theirs > peer.PATIENCE_S)


def percentile(samples: list[float], share: float) -> float:
    return sorted(samples)[int(len(samples) * share)]


def report(
    what: str,
    case: str,
    ours: str,
    baseline: str = "",
    result: str = "",
    target: str = "",
    met: bool | None = None,
    **figures: object,
) -> None:
    """Print a row, and save it in place of any earlier one of its name and scale."""
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    name = f"{what:<14}{case}" if what else case
    line = f"{name:<48}{ours:>14}{baseline:>14}{result:>8}  {target:<18}{verdict}"
    print(line.rstrip(), flush=True)
    row = {"what": what, "case": case, "scale": SCALE, "rounds": ROUNDS, "ours": ours}
    row |= {"baseline": baseline, "result": result, "target": target, "met": met, **figures}
    rows = saved_rows() | {f"{what}: {case} (scale {SCALE:g})": row}
    RESULTS.write_text(json.dumps(rows, indent=1, ensure_ascii=False))


def saved_rows() -> dict[str, dict[str, Any]]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def report_rates(
    what: str, case: str, rates: Rates, target_ratio: float, of: str = "liquibook"
) -> None:
    shown = f"{rates.ours:,.0f}/s", f"{rates.theirs:,.0f}/s"
    ratio, target = f"{'>' * rates.is_cut_short}{rates.ratio:.2f}x", f"{target_ratio:g}x {of}"
    figures = {"ratio": rates.ratio, "target_ratio": target_ratio, "of": of}
    report(what, case, *shown, ratio, target, rates.ratio >= target_ratio, **figures)
