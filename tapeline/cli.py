"""The command line. Each command imports what it needs, so that the others start quickly."""

import atexit
import gc
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from tapeline.commands import (
    accounts,
    alerts,
    audit,
    console,
    custody,
    desk,
    futures,
    keys,
    liabilities,
    markets,
    recovery,
    refills,
    roles,
    sandbox,
    signers,
    status,
    wallet_keys,
)
from tapeline.commands.common import (
    DEFAULT_PORT,
    LOOPBACK,
    AsJson,
    ConfigFile,
    FixPort,
    Host,
    Port,
    Sandbox,
)
from tapeline.commands.services import FROM_ENVIRONMENT, with_services
from tapeline.compiled import ROOT, check_build
from tapeline.importing import importing

if TYPE_CHECKING:
    from tapeline.services import Services

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(markets.app, name="market")
app.add_typer(accounts.app, name="account")
app.add_typer(futures.app, name="futures")
app.add_typer(desk.app, name="desk")
app.add_typer(keys.key_app, name="key")
app.add_typer(signers.app, name="signer")
app.add_typer(wallet_keys.app, name="wallet")
app.add_typer(keys.operator_app, name="operator")
app.add_typer(liabilities.app, name="liabilities")
app.command()(liabilities.verify_proof)
app.add_typer(sandbox.app, name="sandbox")
app.command()(status.status)
app.command()(console.console)
app.add_typer(alerts.app)
app.add_typer(custody.app)
app.command()(audit.audit)
app.add_typer(recovery.app)
wallet_keys.app.add_typer(refills.app)
app.add_typer(roles.app)

Data = Annotated[Path, Option(metavar="DIR", help="The exchange's data folder.")]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import PackageNotFoundError, version

        try:
            print("tapeline", version("tapeline"))
        except PackageNotFoundError:
            print("tapeline (not installed)")
        raise Exit


@app.callback()
def options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A self-hosted crypto exchange."""


@app.command()
def demo(
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the data here, not in a temporary folder.")
    ] = None,
    port: Port = DEFAULT_PORT,
    fix_port: FixPort = None,
    host: Host = LOOPBACK,
    seed: Annotated[int, Option(min=0, max=2**32, help="Of the built-in traders.")] = 1,
    past_days: Annotated[int, Option(min=0, max=366, help="Of trading to start with.")] = 28,
    play: Annotated[
        Path | None, Option(metavar="FILE", help="Play this order file, in place of the traders.")
    ] = None,
    speed: Annotated[float | None, Option(metavar="X", help="Play it this much faster.")] = None,
    with_desk: Annotated[
        bool, Option("--desk", help="Run a dealer desk against a second exchange, with no past.")
    ] = False,
) -> None:
    """Run a sandbox with live markets, and print a funded API key."""
    from tapeline.demo.command import demo, file_to_play
    from tapeline.errors import UserError
    from tapeline.plan import Traders

    if with_desk and play:
        raise UserError("--desk has customers of its own, so it cannot go with --play")
    show = file_to_play(play, speed) or Traders(seed, past_days)
    if with_desk:
        from tapeline.demo.desk import desk_demo

        desk_demo(data, host, port, fix_port, seed)
    else:
        demo(data, host, port, fix_port, show)


@app.command()
def connect(
    client: Annotated[
        str,
        Argument(
            help="ccxt, ccxt.pro, python-binance, binance-sdk-spot, freqtrade, hummingbot, "
            "hyperliquid, ccxt.hyperliquid, quickfix or fix-dictionary."
        ),
    ],
    url: Annotated[str, Option(help="The exchange's.")] = f"http://{LOOPBACK}:{DEFAULT_PORT}",
    futures: Annotated[bool, Option("--futures", help="For perpetuals, not spot.")] = False,
) -> None:
    """Print the settings that point a client at the exchange, and nowhere else."""
    from tapeline.connect import settings_for

    print(settings_for(client, url, futures=futures))


@app.command(context_settings=FROM_ENVIRONMENT)
@with_services
def serve(
    data: Data,
    port: Port = DEFAULT_PORT,
    fix_port: FixPort = None,
    host: Host = LOOPBACK,
    sandbox: Sandbox = False,
    config: ConfigFile = None,
    evm: Annotated[
        str | None, Option(metavar="URL", help="Give a sandbox ETH custody on this node.")
    ] = None,
    *,
    services: "Services",
) -> None:
    """Run the exchange."""
    from tapeline.custody.chains import with_evm
    from tapeline.folder import DataFolder
    from tapeline.plan import read_config
    from tapeline.serve import serve

    serve(
        DataFolder(data),
        host,
        port,
        sandbox=sandbox,
        config=with_evm(read_config(config), evm, sandbox=sandbox),
        services=services,
        fix_port=fix_port,
        on_ready=lambda url: print(
            f"Tapeline is taking orders at {url} (console: {url}/console/)", flush=True
        ),
    )


@app.command(context_settings=FROM_ENVIRONMENT)
@with_services
def replay(
    source: Annotated[
        str, Argument(help="A data folder, kafka://HOST:PORT, or a CSV or Parquet order file.")
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the tables here.")] = None,
    file_format: Annotated[
        Literal["parquet", "csv"], Option("--format", help="Of the tables.")
    ] = "parquet",
    workers: Annotated[int, Option(min=1, max=64, help="Dataflow workers.")] = 1,
    until: Annotated[
        str | None,
        Option(
            metavar="WHEN",
            help="Stop after this sequence number or ISO 8601 time. With no zone, it is UTC.",
        ),
    ] = None,
    symbol: Annotated[
        list[str] | None, Option(metavar="NAME", help="Keep only its rows. May be repeated.")
    ] = None,
    account: Annotated[
        list[str] | None, Option(metavar="NAME", help="Keep only its rows. May be repeated.")
    ] = None,
    book: Annotated[bool, Option("--book", help="Print the top of each book at the end.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page with charts.")
    ] = None,
    what_if: Annotated[
        list[str] | None,
        Option(
            metavar="SETTING=VALUE,...",
            help="Show how the desk would have done with these settings. May be repeated.",
        ),
    ] = None,
    as_json: AsJson = False,
    *,
    services: "Services",
) -> None:
    """Run a log or an order file through the engine, offline."""
    with importing():
        from sinks.export_selection import Selection
        from tapeline.replay.command import Inquiry, replay

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clears away unfinished tables.

    inquiry = Inquiry(until, Selection(symbol or (), account or ()), book, report, what_if or ())
    replay(source, out, file_format, workers, as_json, inquiry, services)


@app.command()
def rebuild(data: Data) -> None:
    """Make a stopped exchange's ClickHouse again, from the command log alone."""
    from tapeline.folder import DataFolder
    from tapeline.recovery.rebuild import rebuild

    print(f"Rebuilt ClickHouse, to batch {rebuild(DataFolder(data))}")


@app.command()
def sql(
    data: Data,
    query: Annotated[str, Argument(help="ClickHouse SQL.")],
    output_format: Annotated[
        str, Option("--format", help="A ClickHouse format, such as CSV or JSONEachRow.")
    ] = "PrettyCompact",
    param: Annotated[
        list[str] | None, Option(help="NAME=VALUE, for {NAME:Type} in the query.")
    ] = None,
) -> None:
    """Query the audit tables, read-only, whether or not the exchange is running."""
    from tapeline.folder import DataFolder
    from tapeline.sql import sql

    sql(DataFolder(data), query, output_format, param or [])


def main() -> None:
    os.umask(0o077)
    atexit.register(gc.freeze)  # The collections of an interpreter that is ending are slow.
    # Our packages have common names, which the working directory's own must not shadow.
    here = Path.cwd()
    sys.path[:] = [entry for entry in sys.path if here == ROOT or Path(entry).resolve() != here]
    check_build()
    from tapeline.errors import ONE_LINE_ERRORS, hush_panics, one_line

    hush_panics()
    try:
        app(prog_name="tapeline")
    except ONE_LINE_ERRORS as error:
        sys.exit(f"tapeline: {one_line(error)}")
