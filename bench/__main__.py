"""`python -m bench [NAME]...` runs the named benchmarks, or all. Run it on an idle machine."""

import os
import subprocess
import sys

from schemas import rows
from tapeline.compiled import check_build

BENCHMARKS = [
    "matcher",
    "core",
    "replay",
    "live",
    "pipeline",
    "history",
    "perpetuals",
    "liquidation",
    "gateway",
    "fix",
    "fanout",
    "console",
    "desk",
    "broker",
    "liabilities",
    "scan",
    "startup",
    "recovery",
]

if __name__ == "__main__":
    check_build()
    if rows.__file__.endswith(".py"):
        sys.exit("the core is not compiled: run `make build`")
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"no benchmark is named {min(unknown)}; there are {', '.join(BENCHMARKS)}")
    header = f"{'What':<14}{'Flow, commands':<28}{'Tapeline':>14}{'Baseline':>14}{'Ratio':>8}"
    print(f"{header}  Target", flush=True)
    for name in sys.argv[1:] or BENCHMARKS:
        os.sync()  # Each starts in a fresh process, with nothing of the last left to write.
        subprocess.run([sys.executable, "-c", f"from bench.{name} import run; run()"], check=True)
