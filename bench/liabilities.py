"""How long a tree of 100,000 accounts takes to publish, and how long orders take meanwhile."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import percentile, report
from bench.served import WithPast
from bench.settings import samples, scaled
from engine.admission.request import operate
from schemas.notes import Deposit, OpenAccount
from tapeline.admin import AdminClient
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity
from tests.api.clients import Raw
from tests.audit.trading import Trading

_BATCH = 500
ACCOUNTS = scaled(200) * _BATCH
_QUIET_S = samples(5, 1)


def run() -> None:
    with TemporaryDirectory() as scratch:
        folder = DataFolder(Path(scratch))
        _open_accounts(folder)
        with WithPast(folder.root) as exchange, ThreadPoolExecutor() as pool:
            trader = Raw(exchange, exchange.account(USDT=1000))
            quiet_until = time.monotonic() + _QUIET_S
            quiet_ms = _latencies_ms(trader, lambda: time.monotonic() > quiet_until)
            owner, started = AdminClient.as_owner(folder, exchange.url), time.monotonic()
            publishing = pool.submit(owner.call, "POST", "/liabilities", timeout_s=600)
            busy_ms = _latencies_ms(trader, publishing.done)
            publishing.result()
            took_s = time.monotonic() - started
            size_mb = sum(file.stat().st_size for file in folder.liabilities_dir.iterdir()) / 1e6
    report(
        "liabilities", f"{ACCOUNTS:,} accounts, 3 assets", f"{took_s:.1f} s", f"{size_mb:.0f} MB"
    )
    for name, share in ("median", 0.5), ("p99", 0.99):
        busy, quiet = percentile(busy_ms, share), percentile(quiet_ms, share)
        shown = f"{busy:.1f} ms", f"{quiet:.1f} ms", f"{busy / quiet:.2f}x"
        report(
            "liabilities", f"order while building, {name}", *shown, "2x at most", busy < 2 * quiet
        )
    slowest = f"{max(busy_ms):.0f} ms", f"{max(quiet_ms):.0f} ms"
    report("liabilities", "order while building, slowest", *slowest)


def _open_accounts(folder: DataFolder) -> None:
    establish_identity(folder, sandbox=True)
    trading = Trading(folder, accounts=0)
    for first in range(1, ACCOUNTS, _BATCH):
        accounts = range(first, first + _BATCH)
        deposits = [Deposit(a, asset, 10**9 + a) for a in accounts for asset in (1, 2, 3)]
        trading.run([[operate(OpenAccount()) for _ in accounts], list(map(operate, deposits))])


def _latencies_ms(trader: Raw, is_done: Callable[[], bool]) -> list[float]:
    latencies_ms = []
    while not is_done():
        started = time.perf_counter()
        trader.place(timeInForce="IOC")
        latencies_ms.append((time.perf_counter() - started) * 1000)
        time.sleep(0.005)
    return latencies_ms
