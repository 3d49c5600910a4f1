"""`python -m bench [PART]...` runs the named benchmarks, or all. Run it on an idle machine."""

import os
import subprocess
import sys
import time
from argparse import ArgumentParser

from bench.order_flow import FLOWS
from bench.settings import ROUNDS
from schemas import rows
from tapeline.compiled import check_build

PARTS = [
    "matcher",
    "core",
    "replay",
    "live",
    "pipeline",
    "history",
    "tickers",
    "perpetuals",
    "liquidation",
    "gateway",
    "fix",
    "fanout",
    "endpoints",
    "console",
    "desk",
    "broker",
    "liabilities",
    "scan",
    "startup",
    "recovery",
    "snapshots",
    "failover",
    "memory",
    "steady",
]
_SIZELESS = {"console", "desk", "startup", "failover"}


def main() -> None:
    parser = ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="times the usual sizes")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="of which the median is shown")
    parser.add_argument("--flow", action="append", default=[], choices=FLOWS, help="only this")
    parser.add_argument("--skip", action="append", default=[], choices=PARTS, metavar="PART")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is named {min(unknown)}; there are {', '.join(PARTS)}")
    if not (0 < options.scale <= 100 and options.rounds > 0):
        parser.error("the scale must be above 0 and at most 100, and there must be a round")
    check_build()
    if rows.__file__.endswith(".py"):
        sys.exit("the core is not compiled: run `make build`")
    os.environ["BENCH_SCALE"], os.environ["BENCH_ROUNDS"] = str(options.scale), str(options.rounds)
    os.environ["BENCH_FLOWS"] = ",".join(options.flow)
    header = f"{'What':<14}{'Flow, commands':<34}{'Tapeline':>14}{'Baseline':>14}{'Ratio':>8}"
    print(f"{header}  Target", flush=True)
    parts = [part for part in options.parts or PARTS if part not in options.skip]
    if failed := [part for part in parts if not _succeeds(part, options.scale)]:
        sys.exit(f"these parts failed: {', '.join(failed)}")


def _succeeds(part: str, scale: float) -> bool:
    if part in _SIZELESS and scale > 1:
        print(f"({part} has no size to scale)", flush=True)
        return True
    os.sync()  # Each starts in a fresh process, with nothing of the last left to write.
    start_s = time.monotonic()
    code = subprocess.call([sys.executable, "-c", f"from bench.{part} import run; run()"])
    ending = "FAILED after" if code else "took"
    print(f"({part} {ending} {time.monotonic() - start_s:.0f} s)", flush=True)
    return code == 0


if __name__ == "__main__":
    main()
