"""Runs many seeds on all cores: `python -m tests.simulation --seeds 1000`."""

import gc
import logging
import os
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import typer
from rich.progress import track

from tapeline.compiled import check_build
from tests.simulation.exchange import simulate

TOTALS = "steps", "batches", "commands", "trades", "faults", "long seeds"


def prepare():
    logging.disable(logging.ERROR)  # The sequencer reports every fault that it is dealt.
    gc.freeze()
    gc.disable()  # Nearly all that a seed makes lives until its end.


def run(seed, steps=None):
    """What happened, or else what went wrong."""
    try:
        return simulate(seed, steps), ""
    except Exception:
        return Counter(), traceback.format_exc()
    finally:
        gc.collect()


def main(seeds: int = 100, first: int = 0, steps: int | None = None, workers: int = os.cpu_count()):
    """Without --steps, each seed chooses its own length."""
    check_build()
    counts, failed, chosen = Counter(), [], range(first, first + seeds)
    options = "--seeds 1" + (f" --steps {steps}" if steps else "")
    with ProcessPoolExecutor(min(workers, seeds), initializer=prepare) as pool:
        results = zip(chosen, pool.map(run, chosen, repeat(steps)), strict=True)
        for seed, (seen, failure) in track(results, "Simulating", seeds, auto_refresh=False):
            counts.update(seen)
            if failure:
                failed.append(seed)
                print(f"{failure}To repeat: python -m tests.simulation --first {seed} {options}")
    for name in sorted(counts.keys() - TOTALS):
        print(f"{counts[name]:10,}  {name}")
    print(", ".join(f"{counts[name]:,} {name}" for name in TOTALS))
    cpu_s = os.times().children_user + os.times().children_system
    print(
        f"{seeds - len(failed):,} of {seeds:,} seeds passed, at {cpu_s / seeds:.2f} s of CPU each"
    )
    raise SystemExit(f"These failed: {failed}" if failed else 0)


if __name__ == "__main__":
    typer.run(main)
