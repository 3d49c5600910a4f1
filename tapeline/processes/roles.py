"""Each role's work, the same under `serve` and `run`. A role imports only what it needs."""

import asyncio
import signal
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from streams.file_log import FileLog
from tapeline.errors import UserError
from tapeline.identity import read_master_key
from tapeline.importing import importing
from tapeline.plan import Plan
from tapeline.processes.priority import give_way, wake_promptly


def load_shared_modules() -> None:
    """For a process that is about to fork several roles. None of these starts a thread."""
    with importing():
        import flows.core
        import flows.link.reporter  # noqa: F401


def _gateway(plan: Plan) -> None:
    with importing():
        from tapeline.processes.gateway import run_gateway

    wake_promptly()
    run_gateway(plan)


def _sequencer(plan: Plan) -> None:
    with importing():
        from tapeline.processes.sequencer import run_sequencer

    wake_promptly()
    run_sequencer(plan)


def _core(plan: Plan) -> None:
    with importing():
        from flows.core import run_core
        from flows.running import Cluster
        from streams.commands import BatchFailedError

    wake_promptly()
    folder = plan.folder
    try:
        run_core(
            folder.commands,
            folder.events,
            folder.core_snapshot_dir,
            stop=_stop_on_sigterm(),
            standby=plan.is_deployed,  # Even the first may come back to find another at work.
            cluster=Cluster(plan.cluster, plan.process),
        )
    except BatchFailedError as failure:
        from tapeline.recovery.void import advice

        raise UserError(advice(folder, failure)) from None


def _risk(plan: Plan) -> None:
    with importing():
        from flows.risk import run_risk

    folder, stop = plan.folder, _stop_on_sigterm()
    run_risk(
        folder.events,
        _sender(plan, stop),
        folder.risk_snapshot_dir,
        plan.config.surveillance,
        stop=stop,
    )


def _feed(plan: Plan) -> None:
    with importing():
        from connectors.index_feed.feed import run_feed

    # It has nothing to save, so SIGTERM simply ends it.
    asyncio.run(run_feed(plan.config.indexes, _sender(plan)))


def _venue(plan: Plan) -> None:
    with importing():
        from tapeline.processes.venue import run_venue

    wake_promptly()
    run_venue(plan)


def _wallet(plan: Plan) -> None:
    with importing():
        from tapeline.processes.wallet import run_wallet

    run_wallet(plan)


def _signer(plan: Plan) -> None:
    with importing():
        from tapeline.processes.signer import run_signer

    run_signer(plan)


def _market_data(plan: Plan) -> None:
    with importing():
        from flows.market_data import clear_if_damaged, run_market_data

    give_way()
    folder, stop = plan.folder, _stop_on_sigterm()
    if isinstance(reports := folder.market_data, FileLog):
        clear_if_damaged(reports)
    run_market_data(folder.events, reports, folder.market_data_snapshot_dir, stop=stop)


def _audit(plan: Plan) -> None:
    from tapeline.processes.audit import run_audit

    run_audit(plan.folder, _stop_on_sigterm())


def _publisher(plan: Plan) -> None:
    with importing():
        from flows.publish import run_publisher

    give_way()
    folder, broker = plan.folder, plan.folder.services.to_broker()
    run_publisher(folder.events, broker, folder.publisher_snapshot_dir, stop=_stop_on_sigterm())


def _reconciler(plan: Plan) -> None:
    with importing():
        from tapeline.audit.schedule import run_schedule

    run_schedule(plan.folder, plan.config.audit_interval_s, _sender(plan))


def _sender(plan: Plan, stop: Callable[[], bool] = lambda: False) -> Callable[[Struct], None]:
    from flows.link.reporter import Reporter

    return Reporter(plan.sequencers, read_master_key(plan.folder), stop).send


def _stop_on_sigterm() -> Callable[[], bool]:
    received: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    return lambda: bool(received)


class Role(NamedTuple):
    run: Callable[[Plan], None]
    has_master_key: bool = False
    is_vital: bool = False  # Whether trading needs it.
    is_served: Callable[[Plan], bool] = lambda plan: True  # Whether `serve` starts it.
    max_delay_s: float = 2  # Before `serve` starts it again.


# `serve` stops them in this order, so each finishes what the one before it began.
ROLES = {
    "reconciler": Role(_reconciler, has_master_key=True),
    "venue": Role(_venue, has_master_key=True, is_served=lambda plan: bool(plan.config.desk)),
    "wallet": Role(_wallet, has_master_key=True, is_served=lambda plan: bool(plan.config.chains)),
    "signer": Role(_signer, is_served=lambda plan: bool(plan.config.chains)),
    "gateway": Role(_gateway, has_master_key=True, is_vital=True),
    "sequencer": Role(_sequencer, has_master_key=True, is_served=lambda plan: False),
    "core": Role(_core, is_vital=True),
    "risk": Role(_risk, has_master_key=True),
    "market-data": Role(_market_data),
    "publisher": Role(_publisher, is_served=lambda plan: bool(plan.folder.services.broker)),
    "audit": Role(_audit, max_delay_s=15),
    "feed": Role(_feed, has_master_key=True, is_served=lambda plan: bool(plan.config.indexes)),
}
