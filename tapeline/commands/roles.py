"""`tapeline init` and `run`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from tapeline.commands.common import (
    DEFAULT_PORT,
    LOOPBACK,
    ConfigFile,
    FixPort,
    Host,
    Port,
    Sandbox,
)
from tapeline.commands.services import FROM_ENVIRONMENT, with_services

if TYPE_CHECKING:
    from tapeline.services import Services

app = Typer()

_LINK_PORT = 8100


@app.command(context_settings=FROM_ENVIRONMENT)
@with_services
def init(
    sandbox: Sandbox = False,
    secret: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Put a new password here if there is none.")
    ] = None,
    wait_s: Annotated[int, Option(min=0, help="How long to wait for the broker.")] = 60,
    *,
    services: "Services",
) -> None:
    """Make a deployment's secrets and topics, or check them. It is safe to repeat."""
    from tapeline.run import init

    charter = init(services, secret or [], sandbox=sandbox, wait_s=wait_s)
    kind = "a sandbox" if sandbox else "a real exchange"
    print(f"{services} is ready: {kind}, with the id {charter.exchange}")


@app.command(context_settings=FROM_ENVIRONMENT)
@with_services
def run(
    role: Annotated[str, Argument(help="Such as gateway, sequencer or core.")],
    data: Annotated[Path, Option(metavar="DIR", help="This process's own folder, for caches.")],
    sandbox: Sandbox = False,
    config: ConfigFile = None,
    host: Host = LOOPBACK,
    port: Port = DEFAULT_PORT,
    fix_port: FixPort = None,
    link_port: Annotated[
        int, Option(min=1, max=65535, help="Where a sequencer takes requests.")
    ] = _LINK_PORT,
    sequencer: Annotated[
        str, Option(metavar="HOST:PORT,...", help="Every sequencer's link.")
    ] = f"{LOOPBACK}:{_LINK_PORT}",
    monitor_port: Annotated[
        int | None, Option(min=1, max=65535, help="For this process's /metrics and /health.")
    ] = None,
    peers: Annotated[
        str, Option(metavar="HOST:PORT,...", help="Others' monitor ports, for `tapeline status`.")
    ] = "",
    log_format: Annotated[Literal["text", "json"], Option(help="Of standard error.")] = "text",
    standby: Annotated[
        bool, Option("--standby", help="Leave a new exchange to another sequencer or core.")
    ] = False,
    cluster: Annotated[
        str, Option(metavar="HOST:PORT,...", help="The processes of this core.")
    ] = "",
    process: Annotated[int, Option(min=0, help="Which of them this is, from 0.")] = 0,
    trust_cluster_network: Annotated[
        bool, Option("--trust-cluster-network", help="Allow a --cluster that is not on loopback.")
    ] = False,
    *,
    services: "Services",
) -> None:
    """Run one role of an exchange whose logs are on a broker."""
    from tapeline.errors import UserError
    from tapeline.listening import is_loopback, parse_addresses
    from tapeline.logs import FORMAT_VARIABLE
    from tapeline.plan import Plan, read_config
    from tapeline.processes.roles import ROLES
    from tapeline.run import run

    if role not in ROLES:
        raise UserError(f"there is no role {role!r}: choose from {', '.join(sorted(ROLES))}")
    members = parse_addresses("--cluster", cluster) if cluster else ()
    if process >= max(1, len(members)):
        raise UserError(f"--cluster has no address for process {process}: they count from 0")
    if not (trust_cluster_network or all(map(is_loopback, members))):
        raise UserError(
            "whoever can reach a --cluster port can run code in the core: use loopback addresses, "
            "or give the cores a network of their own and add --trust-cluster-network"
        )
    os.environ[FORMAT_VARIABLE] = log_format
    plan = Plan(
        str(data.absolute()),
        sandbox,
        read_config(config),
        is_deployed=True,
        host=host,
        link_address=f"[{host}]:{link_port}" if ":" in host else f"{host}:{link_port}",
        peers=parse_addresses("--peers", peers) if peers else (),
        sequencers=parse_addresses("--sequencer", sequencer),
        standby=standby,
        cluster=members,
        process=process,
    )
    run(role, plan, services, port, monitor_port, fix_port)
