"""`tapeline audit`"""

from msgspec import json

from streams.files import try_to_claim
from tapeline.audit.head import check_head, parse_head
from tapeline.audit.report import Figures, Report
from tapeline.audit.run import Audit, Bookmark, worst
from tapeline.folder import DataFolder
from tapeline.progress import progress


def audit(folder: DataFolder, against: str | None) -> Report:
    """Check everything from the log's start. A stopped exchange cannot start meanwhile."""
    kept = None if against is None else parse_head(against)
    with try_to_claim(folder.root) as is_stopped, progress("Auditing") as report_progress:
        last_batch = folder.commands.last_number()
        # A ClickHouse server may be being filled from elsewhere, whatever runs on this folder.
        is_running = not is_stopped or bool(folder.services.clickhouse)
        report = Audit(folder, Bookmark(), last_batch, is_running=is_running).run(report_progress)
    if kept:
        report.checks.append(check_head(folder.commands, kept))
        report.outcome = worst(report.checks)
    return report


def print_report(report: Report, as_json: bool) -> None:
    if as_json:
        print(json.encode(report).decode())
        return
    for result in report.checks:
        print(f"{result.check:<11} {result.outcome}{f' ({result.remark})' * bool(result.remark)}")
        for difference in result.differences + result.notices:
            print(f"  {difference}")
        if result.figures:
            _print_figures(result.figures)
    print(f"\nReplayed to sequence {report.last_sequence}, head {report.head}")


def _print_figures(figures: Figures) -> None:
    for name, chain in figures.chains.items():
        print(f"  chain {name}: node {chain['node']}, at height {chain['height'] or 'none'}")
    for name, amounts in figures.assets.items():
        print(f"  {name}")
        width = max(map(len, amounts.values()))
        for figure, amount in amounts.items():
            print(f"    {figure.replace('_', ' '):<17} {amount:>{width}}")
    for line in figures.in_flight:
        print(f"  in flight: {line}")
