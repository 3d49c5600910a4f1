"""`tapeline init` and `tapeline run`: an exchange as separate services over a broker."""

import logging
import secrets
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from monitoring.port import serve_monitoring
from streams.files import write_secret
from tapeline.custody.chains import remember_chains
from tapeline.deployment import (
    Charter,
    adopt,
    check_charter,
    check_folder,
    found,
    prepare_topics,
    read_charter,
    wait_for,
)
from tapeline.errors import ONE_LINE_ERRORS, UserError, exit_status, one_line
from tapeline.identity import check_is_ours
from tapeline.listening import listen, listen_for_fix, url_of
from tapeline.lock import lock_folder
from tapeline.logs import log_as
from tapeline.plan import Plan
from tapeline.processes.roles import ROLES
from tapeline.services import COMMANDS, EVENTS, Services, topic_log
from tapeline.venue import check_venue, remember_venue

_PASSWORD_BYTES = 24

logger = logging.getLogger(__name__)


def init(services: Services, passwords: list[Path], *, sandbox: bool, wait_s: int) -> Charter:
    log_as("init")
    _exit_on_signals(status=1)
    services.check()
    if not services.master_key_file:
        raise UserError("say where the master key is kept, with --master-key-file FILE")
    if services.clickhouse_password_file:
        passwords = [*passwords, Path(services.clickhouse_password_file)]
    for path in passwords:
        write_secret(path, secrets.token_hex(_PASSWORD_BYTES).encode())
    key_file = Path(services.master_key_file)
    return wait_for("the broker", lambda: found(services, key_file, sandbox=sandbox), wait_s)


def run(
    name: str,
    plan: Plan,
    services: Services,
    port: int,
    monitor_port: int | None,
    fix_port: int | None,
) -> None:
    log_as(name)
    _exit_on_signals(status=0)
    try:
        with ExitStack() as resources:
            services.check()
            check_venue(plan.config.desk, sandbox=plan.sandbox)
            check_is_ours(plan.folder)
            if monitor_port is not None:
                resources.enter_context(serve_monitoring(name, plan.host, monitor_port))
            lock = resources.enter_context(lock_folder(plan.folder))
            _join(name, plan, services)
            remember_venue(plan.folder, plan.config.desk)
            remember_chains(plan.folder, plan.config.chains)
            if name == "gateway":
                if fix_port is not None:
                    fix = listen_for_fix(plan.host, fix_port, plan.config.fix)
                    plan = replace(plan, fix_descriptor=fix.detach())
                listener = listen(plan.host, port)
                lock.publish_url(url := url_of(listener))
                plan = replace(plan, listener_descriptor=listener.detach())
                logger.info("listening at %s", url)
            else:
                logger.info("joined %s", services)
            ROLES[name].run(plan)
    except ONE_LINE_ERRORS as error:
        logger.error("%s", one_line(error))
        sys.exit(exit_status(error))


def _join(name: str, plan: Plan, services: Services) -> None:
    folder, key_file = plan.folder, None
    if ROLES[name].has_master_key:
        if not services.master_key_file:
            raise UserError(f"the {name} needs the master key: give --master-key-file FILE")
        key_file = Path(services.master_key_file)

    def look() -> Charter | None:
        check_folder(folder, services, charter := read_charter(services))
        if charter:
            check_charter(services, charter, key_file, sandbox=plan.sandbox)
            prepare_topics(services)
        return charter

    charter = wait_for(f"`tapeline init` to make {services}", look, None)
    if name != "sequencer" or plan.standby:
        wait_for("the sequencer's first batch", topic_log(services, COMMANDS).last_number, None)
    if name == "core" and plan.standby:
        wait_for("the core's first batch", topic_log(services, EVENTS).last_number, None)
    adopt(folder, services, charter)


def _exit_on_signals(status: int) -> None:
    """A role with something to save takes SIGTERM over. A container's first has no default."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(status))
    signal.signal(signal.SIGINT, lambda *_: signal.raise_signal(signal.SIGTERM))
