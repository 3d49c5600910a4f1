"""`tapeline replay`: a command log or an order file through the core, offline."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from connectors.order_file.columns import OrderFileError
from connectors.order_file.reader import OrderFile
from engine.ledger.journal import TotalTooLargeError
from flows.replay import run_replay
from schemas import rows
from schemas.amounts import MAX_SCALE
from schemas.batches import CommandBatch, EventBatch, digest_text
from sinks.export import ALL_TABLES, Export, Totals
from sinks.export_files import TableFiles, remove_tables, table_files
from sinks.export_selection import Selection, UnknownNameError
from sinks.ladder import ladder, rungs
from sinks.report.candles import Candles
from streams.commands import BatchFailedError, read_batches
from streams.log import Log
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import check_logs
from tapeline.progress import Report, progress
from tapeline.replay.until import Until
from tapeline.services import COMMANDS, Services, topic_log

if TYPE_CHECKING:
    from tapeline.replay.what_if.comparison import Comparison

_IS_COMPILED = not rows.__file__.endswith(".py")


@dataclass(frozen=True)
class Inquiry:
    """What is asked of a replay, beyond its summary and its whole tables."""

    until: str | None = None
    selection: Selection = field(default_factory=Selection)
    with_ladders: bool = False
    report: Path | None = None
    what_ifs: Sequence[str] = ()


def replay(
    source: str,
    out: Path | None,
    file_format: str,
    workers: int,
    as_json: bool,
    inquiry: Inquiry | None = None,
    services: Services = Services(),  # noqa: B008
) -> None:
    path, inquiry = Path(source), inquiry or Inquiry()
    log = _log_of(source, services)
    _check_out(path, out, file_format)
    _check_report_path(path, inquiry.report)
    run = _Run(inquiry, workers)
    try:
        with (
            progress("Replaying") as report,
            table_files(out, file_format) if out else nullcontext() as files,
        ):
            export = run.log(log, files, report) if log else run.file(path, files, report)
    except (OrderFileError, UnknownNameError) as error:
        raise UserError(f"{source}: {error}") from error
    tables = [name for name in ALL_TABLES if files and name in files.tables]
    if out:
        _remove_earlier_tables(out, {f"{table}.{file_format}" for table in tables}, path)
    summary = _summary(export.totals, run.until)
    if inquiry.report:
        _write_report(inquiry.report, path, summary, export, run)
    if as_json:
        _print_json(export, run)
    else:
        written = f"{', '.join(tables)} in {out}" if out else "none written; --out DIR writes them"
        _print_text(summary | {"Tables": written}, export, inquiry)
        if run.comparison:
            print(f"\n{run.comparison.table()}")
    if not export.totals.journal_balanced:
        raise UserError("the journal does not balance, which is a fault in the ledger")


def _log_of(source: str, services: Services) -> Log | None:
    """None for an order file."""
    if source.startswith("kafka://"):
        address, _, prefix = source.removeprefix("kafka://").partition("/")
        services = replace(services, broker=address, topic_prefix=prefix or services.topic_prefix)
        if not (log := topic_log(services, COMMANDS)).last_number():
            raise UserError(f"{services} has no commands")
        return log
    if not (path := Path(source)).exists():
        raise UserError(f"{path}: no such order file or data folder")
    if not path.is_dir():
        return None
    check_logs(folder := DataFolder(path))
    return folder.commands


def _check_out(path: Path, out: Path | None, file_format: str) -> None:
    if out is None:
        return
    if out.exists() and not out.is_dir():
        raise UserError(f"--out must be a folder, and {out} is a file")
    targets = (out / f"{table}.{file_format}" for table in ALL_TABLES)
    if any(_is_same(target, path) for target in targets):
        raise UserError(f"a table would overwrite {path}: choose another --out")


def _check_report_path(path: Path, report: Path | None) -> None:
    if report is None:
        return
    if report.is_dir():
        raise UserError(f"--report must be a file, and {report} is a folder")
    if report.resolve().is_relative_to(path.resolve()):
        raise UserError(f"the report would be written into {path}: choose another --report")
    report.parent.mkdir(parents=True, exist_ok=True)


class _Run:
    def __init__(self, inquiry: Inquiry, workers: int) -> None:
        self.inquiry = inquiry
        self.until = None if inquiry.until is None else Until(inquiry.until)
        self.candles = Candles()
        self.comparison: Comparison | None = None
        self._workers = workers

    def file(self, path: Path, files: TableFiles | None, report: Report) -> Export:
        if self.inquiry.what_ifs:
            raise UserError("--what-if needs a dealer market, which an order file cannot have")
        orders, selection = OrderFile(path), self.inquiry.selection
        if selection != Selection():
            selection.check([spec.symbol for spec in orders.specs], orders.account_names())
        export = self._export(files, orders.scale, orders)
        try:
            lists = ([batch] for batch in orders.batches())
            self._run(lists, export, lambda events: report(events.last_sequence / orders.row_count))
        except BatchFailedError as failure:
            if isinstance(failure.__cause__, TotalTooLargeError):
                orders.refuse_funding(failure.__cause__.sequence)
            raise
        # Not the listings that were put before the rows.
        export.totals.commands = orders.rows_until(export.totals.commands)
        return export

    def log(self, log: Log, files: TableFiles | None, report: Report) -> Export:
        last_number = log.last_number()
        if self.inquiry.what_ifs:
            from tapeline.replay.what_if.comparison import Comparison  # Pydantic is slow to load.

            ahead = read_batches(log, last_number)
            ahead = self.until.cut(ahead) if self.until else ahead
            self.comparison = Comparison(self.inquiry.what_ifs, ahead)
        # Any scale may yet be listed, and a table has only one.
        export = self._export(files, MAX_SCALE, None)
        lists = read_batches(log, last_number)
        self._run(lists, export, lambda events: report(events.number / last_number))
        symbols = list(export.catalog.markets_by_symbol)
        accounts = sorted(export.accounts, key=lambda account: account < 0)
        self.inquiry.selection.check(symbols, list(map(str, accounts)))
        return export

    def _export(self, files: TableFiles | None, scale: int, orders: OrderFile | None) -> Export:
        asked = self.inquiry
        with_book = bool(self.until or asked.with_ladders or asked.report)
        follow = self.candles.follow if asked.report else None
        return Export(files, scale, orders, asked.selection, with_book=with_book, on_trades=follow)

    def _run(
        self,
        lists: Iterable[list[CommandBatch]],
        export: Export,
        show_progress: Callable[[EventBatch], None],
    ) -> None:
        def on_events(events: EventBatch) -> None:
            export.add(events)
            if self.comparison:
                self.comparison.follow(events)
            show_progress(events)

        run_replay(self.until.cut(lists) if self.until else lists, on_events, workers=self._workers)
        if self.until:
            self.until.check_reached()
        export.finish()


def _remove_earlier_tables(out: Path, written: set[str], source: Path) -> None:
    names = {f"{table}.{suffix}" for table in ALL_TABLES for suffix in ("csv", "parquet")}
    paths = (out / name for name in names - written)
    remove_tables(path for path in paths if path.exists() and not _is_same(path, source))


def _is_same(table: Path, source: Path) -> bool:
    return table.exists() and source.exists() and table.samefile(source)


def _summary(totals: Totals, until: Until | None) -> dict[str, str]:
    verdict = "balanced" if totals.journal_balanced else "NOT BALANCED"
    lines = {}
    if until and until.sequence:
        lines["Until"] = f"sequence {until.sequence}, at {until.time:%Y-%m-%dT%H:%M:%S.%fZ}"
    return lines | {
        "Commands": f"{totals.commands:,}",
        "Orders": f"{totals.orders:,}",
        "Trades": f"{totals.trades:,}",
        "Passed over": f"{totals.passed_over:,} (cancels and reduces of orders that had ended)",
        "Journal": f"{totals.journal_lines:,} lines, {verdict}",
        "Digest": digest_text(totals.digest),
        "Core": "compiled" if _IS_COMPILED else "interpreted",
    }


def _write_report(
    target: Path, source: Path, summary: dict[str, str], export: Export, run: _Run
) -> None:
    from sinks.report.page import render  # Only a report pays for importing Jinja.

    markets = run.inquiry.selection.markets(export.catalog)
    page = render(source.resolve().name, summary, markets, run.candles, export.book)
    target.write_text(page, encoding="utf-8", errors="replace")


def _print_json(export: Export, run: _Run) -> None:
    result = asdict(export.totals)
    result |= {"digest": digest_text(export.totals.digest), "compiled": _IS_COMPILED}
    if run.until:
        result["until"] = run.until.sequence
    if run.comparison:
        result["what_if"] = run.comparison.figures()
    if run.inquiry.with_ladders:
        result["books"] = {
            spec.symbol: {
                name: [
                    [rung.price.replace(",", ""), rung.quantity.replace(",", ""), rung.orders]
                    for rung in rungs(export.book, spec, side)
                ]
                for name, side in [("bids", "buy"), ("asks", "sell")]
            }
            for spec in run.inquiry.selection.markets(export.catalog)
        }
    print(json.dumps(result))


def _print_text(lines: dict[str, str], export: Export, inquiry: Inquiry) -> None:
    if inquiry.report:
        lines["Report"] = str(inquiry.report)
    for name, value in lines.items():
        print(f"{name:<13}{value}")
    if inquiry.with_ladders:
        for spec in inquiry.selection.markets(export.catalog):
            print(f"\n{ladder(export.book, spec)}")
