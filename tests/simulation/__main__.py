"""Runs many seeds: `python -m tests.simulation --seeds 1000`."""

import logging
from collections import Counter

import typer
from rich.progress import track

from tapeline.compiled import check_build
from tests.simulation.custody import simulate_custody
from tests.simulation.desk import simulate_desk
from tests.simulation.failover import FailoverWorld
from tests.simulation.perpetuals import simulate_perpetuals
from tests.simulation.world import simulate


def main(
    seeds: int = 100,
    first: int = 0,
    perpetuals: bool = False,
    failover: bool = False,
    desk: bool = False,
    custody: bool = False,
):
    check_build()
    logging.disable(logging.ERROR)  # The sequencer reports every fault that it is dealt.
    counts, kind = Counter(), FailoverWorld if failover else None
    for seed in track(range(first, first + seeds), "Simulating"):
        try:
            if custody:
                counts += simulate_custody(seed)
            elif desk:
                counts += simulate_desk(seed)
            else:
                counts += simulate_perpetuals(seed) if perpetuals else simulate(seed, kind=kind)
        except BaseException as error:
            options = f"--first {seed} --seeds 1" + " --perpetuals" * perpetuals
            options += " --failover" * failover + " --desk" * desk + " --custody" * custody
            error.add_note(f"To repeat: python -m tests.simulation {options}")
            raise
    for name, count in sorted(counts.items()):
        print(f"{count:10,}  {name}")


typer.run(main)
