"""Runs many seeds on all cores: `python -m tests.simulation --seeds 1000`."""

import logging
import os
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import typer
from rich.progress import track

from tapeline.compiled import check_build
from tests.simulation.exchange import simulate


def run(seed):
    """What happened, or else what went wrong."""
    logging.disable(logging.ERROR)  # The sequencer reports every fault that it is dealt.
    try:
        return simulate(seed), ""
    except Exception:
        return Counter(), traceback.format_exc()


def main(seeds: int = 100, first: int = 0, workers: int = os.cpu_count()):
    check_build()
    counts, failed, chosen = Counter(), [], range(first, first + seeds)
    with ProcessPoolExecutor(min(workers, seeds)) as pool:
        results = zip(chosen, pool.map(run, chosen), strict=True)
        for seed, (seen, failure) in track(results, "Simulating", seeds):
            counts += seen
            if failure:
                failed.append(seed)
                print(f"{failure}To repeat: python -m tests.simulation --first {seed} --seeds 1")
    for name, count in sorted(counts.items()):
        print(f"{count:10,}  {name}")
    print(f"{seeds - len(failed):,} of {seeds:,} seeds passed")
    raise SystemExit(f"These failed: {failed}" if failed else 0)


if __name__ == "__main__":
    typer.run(main)
