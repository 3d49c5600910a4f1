"""`tapeline serve`: claims a data folder and a port, and runs the exchange's processes on them."""

from collections.abc import Callable
from contextlib import ExitStack

from tapeline.custody.chains import check_chains, remember_chains
from tapeline.folder import DataFolder
from tapeline.identity import (
    FOLDER_FORMAT,
    Identity,
    check_identity,
    establish_identity,
    write_identity,
)
from tapeline.listening import listen, listen_for_fix, url_of
from tapeline.lock import lock_folder
from tapeline.logs import log_as
from tapeline.plan import Config, Customers, Plan, Play, Traders
from tapeline.processes.roles import ROLES, load_shared_modules
from tapeline.processes.supervisor import Child, Supervisor
from tapeline.services import Services
from tapeline.venue import check_venue, remember_venue


def serve(
    folder: DataFolder,
    host: str,
    port: int,
    *,
    sandbox: bool,
    config: Config,
    services: Services = Services(),  # noqa: B008
    demo: Traders | Play | Customers | None = None,
    fix_port: int | None = None,
    on_ready: Callable[[str], None],
) -> None:
    """Run until stopped. `on_ready` is given the address once orders are first taken."""
    log_as("serve")
    supervisor = Supervisor()
    check_venue(config.desk, sandbox=sandbox)
    check_identity(folder, sandbox=sandbox)
    check_chains(config, sandbox=sandbox)
    services = _services_of(folder, services)
    # The supervisor keeps the port, so connections wait while a gateway is started again.
    with lock_folder(folder) as lock, listen(host, port) as listener, ExitStack() as others:
        own, fix = {"gateway": [listener.fileno()]}, None
        if fix_port is not None:
            fix = others.enter_context(listen_for_fix(host, fix_port, config.fix)).fileno()
            own["gateway"].append(fix)
        if services.broker:
            _establish_on_broker(folder, services, sandbox=sandbox)
        else:
            establish_identity(folder, sandbox=sandbox)
        remember_venue(folder, config.desk)
        remember_chains(folder, config.chains)
        lock.publish_url(url := url_of(listener))
        root, links = str(folder.root.absolute()), (folder.link_address,)
        plan = Plan(root, sandbox, config, demo, listener.fileno(), links, fix)
        children = [
            Child(
                name, [lock.shared_descriptor, *own.get(name, ())], role.is_vital, role.max_delay_s
            )
            for name, role in ROLES.items()
            if role.is_served(plan)
        ]

        def announce() -> None:
            if services.broker:
                from tapeline.deployment import note_first_batch

                note_first_batch(folder)
            on_ready(url)

        load_shared_modules()
        supervisor.run(plan, children, announce)


def _services_of(folder: DataFolder, stated: Services) -> Services:
    """A start that names no broker goes on with the last one's settings."""
    if stated == Services():
        return folder.services
    stated.check()
    return stated


def _establish_on_broker(folder: DataFolder, services: Services, *, sandbox: bool) -> None:
    from tapeline.deployment import adopt, check_folder, found, read_charter

    check_folder(folder, services, charter := read_charter(services))
    if not charter:  # So that a start that is cut short leaves a folder known to be ours.
        write_identity(folder, Identity(FOLDER_FORMAT, sandbox, services))
    key_file = folder.master_key_file_of(services)
    adopt(folder, services, found(services, key_file, sandbox=sandbox))
