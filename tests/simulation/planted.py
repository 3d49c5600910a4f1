"""Plants faults, one at a time, in a copy of the source. The simulation must catch each."""

import os
import shutil
import subprocess
import sys
from collections import namedtuple
from importlib.util import cache_from_source
from pathlib import Path
from tempfile import TemporaryDirectory

from tapeline.compiled import ROOT

Fault = namedtuple("Fault", "name path right wrong")
FAULTS = [
    Fault(
        "matching: a trade is at the taker's price",
        "engine/matching/taking.py",
        "book.trade(taker, maker, level.price_ticks, lots)",
        "book.trade(taker, maker, taker.price_ticks or level.price_ticks, lots)",
    ),
    Fault(
        "matching: expiring both sides of a self-trade spares the maker",
        "engine/matching/taking.py",
        "taker.self_trade != SelfTrade.EXPIRE_TAKER",
        "taker.self_trade == SelfTrade.EXPIRE_MAKER",
    ),
    Fault(
        "ledger: funding is rounded down",
        "engine/ledger/clearing.py",
        "divide_up(position.size_lots * contract.lot_value_units * rate_e8, E8)",
        "position.size_lots * contract.lot_value_units * rate_e8 // E8",
    ),
    Fault(
        "ledger: a refund leaves the withdrawal's fee held",
        "engine/ledger/custody.py",
        "Stage.REFUNDED:\n            _hold(journal, spot, -units)",
        "Stage.REFUNDED:\n            _hold(journal, spot, step.fee_units - units)",
    ),
    Fault(
        "admission: holds in flight are forgotten",
        "engine/ledger/balances.py",
        "available_units - self.in_flight_units",
        "available_units",
    ),
    Fault(
        "admission: it refuses on a view that lags",
        "engine/admission/admission.py",
        "return settled and self._refuse(",
        "return self._refuse(",
    ),
    Fault(
        "failover: a replaced sequencer goes on answering",
        "flows/sequencer.py",
        "if events.term != self._term:",
        "if events.term == NO_TERM:",
    ),
    Fault(
        "desk: a repeated fill is booked again",
        "engine/admission/desk_operations.py",
        "if self._desk.has_booked(fill):",
        "if not fill.venue_order and self._desk.has_booked(fill):",
    ),
    Fault(
        "custody: a reverted payment confirms its withdrawal",
        "engine/admission/scanning.py",
        "elif transaction.succeeded:",
        "elif transaction.hash:",
    ),
    Fault(
        "custody: a rewind stops one block short",
        "engine/admission/scanning.py",
        "transaction.height > height:",
        "transaction.height > height + 1:",
    ),
]
SEEDS = range(300)
_RUN = """
from tests.simulation.__main__ import prepare, run
prepare()
for seed in {}:
    if failure := run(seed)[1]:
        print(seed, failure.strip().splitlines()[-1])
        break
"""


def first_failure(copy, seeds):
    """A seed and the last line of its error, if any. Source that cannot be imported is no catch."""
    options = {"cwd": copy, "env": os.environ | {"PYTHONPATH": str(copy)}, "text": True}
    output = subprocess.check_output([sys.executable, "-c", _RUN.format(seeds)], **options)
    return output.strip().split(maxsplit=1)


def seed_that_catches(copy, fault):
    path = copy / fault.path
    source = path.read_text()
    if source.count(fault.right) != 1:
        raise SystemExit(f"{fault.path} must have {fault.right!r} exactly once")
    rewrite(path, source.replace(fault.right, fault.wrong))
    try:
        if failure := first_failure(copy, SEEDS):
            seed, error = failure
            print(f"caught  {fault.name}\n        seed {seed}: {error[:90]}", flush=True)
            return int(seed)
        print(f"MISSED  {fault.name}", flush=True)
        return None
    finally:
        rewrite(path, source)


def rewrite(path, source):
    """Cached bytecode would hide a change of the same length, made within the same second."""
    path.write_text(source)
    Path(cache_from_source(path)).unlink(missing_ok=True)


def main():
    with TemporaryDirectory() as folder:
        copy, compiled = Path(folder), shutil.ignore_patterns("*.so", "__pycache__")
        for package in ROOT.glob("*/__init__.py"):
            shutil.copytree(package.parent, copy / package.parent.name, ignore=compiled)
        seeds = {seed_that_catches(copy, fault) for fault in FAULTS}
        if None in seeds:
            raise SystemExit("The simulation missed a fault")
        if failure := first_failure(copy, sorted(seeds)):
            raise SystemExit("Seed {} fails with no fault planted: {}".format(*failure))
    print(f"All {len(FAULTS)} were caught, by seeds that pass without them")


if __name__ == "__main__":
    main()
