"""The reconciler's process: audits what is new every so often, and tells the gateway."""

import logging
import os
import time
from collections.abc import Callable
from functools import partial

from msgspec import DecodeError, msgpack

from api.health.reconciliation import Reconciled
from connectors.text import one_line
from monitoring.clock import now_ms
from schemas.notes import Alert
from schemas.snapshot import SnapshotError, seal, unseal
from streams.files import write_whole
from tapeline.audit.report import Report
from tapeline.folder import DataFolder

_NICENESS = 19
_BOOKMARK_VERSION = 1

logger = logging.getLogger(__name__)


def run_schedule(folder: DataFolder, interval_s: int, send: Callable[[Reconciled], None]) -> None:
    """It has nothing to save at the end, so SIGTERM simply ends it."""
    os.environ["POLARS_MAX_THREADS"] = "1"
    last, passed_batch = Reconciled(), 0
    while True:
        time.sleep(interval_s)
        os.nice(_NICENESS)  # No sooner, as on a busy machine it slows even a stop.
        if (batch := folder.events.last_number()) > passed_batch:
            last = _summary(reconcile(folder, batch))
            passed_batch = batch if last.outcome == "passed" else passed_batch
        last.time_ms = now_ms()
        send(last)


def reconcile(folder: DataFolder, batch: int) -> Report:
    """Only a pass moves the bookmark, so nothing is skipped and a difference stays until mended."""
    from tapeline.audit.run import Audit, Bookmark  # Polars waits until there is work.

    path = folder.reconciler_bookmark
    scheduled = partial(Audit, is_running=True, is_scheduled=True)
    try:
        start = msgpack.decode(unseal(_BOOKMARK_VERSION, path.read_bytes()), type=Bookmark)
        audit = scheduled(folder, start, max(batch, start.position.number))
    except (FileNotFoundError, SnapshotError, DecodeError):
        audit = scheduled(folder, Bookmark(), batch)
    report = audit.run()
    if report.outcome == "passed":
        write_whole(path, seal(_BOOKMARK_VERSION, msgpack.encode(audit.bookmark())), durable=False)
    return report


def _summary(report: Report) -> Reconciled:
    alerts = [
        Alert(
            "reconciliation",
            f"{result.check}:{found.place}:{found.sequence}",
            one_line(f"{result.check}: {found}"),
            pauses_withdrawals=found in result.differences,
        )
        for result in report.checks
        for found in result.differences + result.notices
    ]
    for result in report.checks:
        if result.outcome == "incomplete":
            logger.warning(f"{result.check} was not checked: {one_line(result.remark)}")
    outcomes = {result.check: result.outcome for result in report.checks}
    return Reconciled(report.outcome, report.last_sequence, report.head, outcomes, alerts)
