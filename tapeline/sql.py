"""`tapeline sql`: asks the running exchange, or else does the audit process's work itself."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext

from rich.console import Console
from rich.progress import Progress as Bars

from sinks.clickhouse.embedded import EmbeddedClickHouse
from sinks.clickhouse.protocol import MAX_QUERY_BYTES, Query, Refused, Rows, Unavailable
from streams.files import try_to_claim
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import check_logs

PATIENCE_S = 30  # With no sign of progress.
_ASK_INTERVAL_S = 0.5
_RETRY_INTERVAL_S = 0.05


def sql(folder: DataFolder, query: str, output_format: str, parameters: Sequence[str] = ()) -> None:
    """Print a query's result, which includes everything that was answered before this call."""
    check_logs(folder)
    try:
        "".join([query, output_format, *parameters]).encode()
    except UnicodeError:
        raise UserError("an argument is not valid text") from None
    if len(query.encode()) > MAX_QUERY_BYTES:
        raise UserError(f"the query is longer than {MAX_QUERY_BYTES} bytes")
    if not all("=" in parameter for parameter in parameters):
        raise UserError("a parameter is written as NAME=VALUE")
    values = dict(parameter.split("=", 1) for parameter in parameters)
    last_batch = folder.commands.last_number()
    console = Console(stderr=True)
    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:
        reply = _answer(
            folder, Query(query, output_format, values, last_batch, _ASK_INTERVAL_S), bars
        )
    if isinstance(reply, Refused):
        raise UserError(reply.cause)
    sys.stdout.buffer.write(reply.data)
    sys.stdout.buffer.flush()


def _answer(folder: DataFolder, query: Query, bars: Bars) -> Rows | Refused:
    bar = bars.add_task("Waiting for ClickHouse", total=query.after_batch, visible=False)
    stored_batch, deadline_s = 0, time.monotonic() + PATIENCE_S
    clickhouse = folder.clickhouse
    is_embedded = isinstance(clickhouse, EmbeddedClickHouse)
    while isinstance(reply := asyncio.run(clickhouse.ask(query)), Unavailable):
        with try_to_claim(folder.root) if is_embedded else nullcontext(False) as is_ours:
            if is_ours:
                bars.remove_task(bar)
                return _answer_offline(folder, query, bars)
        if reply.stored_batch > stored_batch:
            stored_batch, deadline_s = reply.stored_batch, time.monotonic() + PATIENCE_S
        elif time.monotonic() > deadline_s:
            user = f"an exchange, an audit or another `tapeline sql` is using {folder.root}, and "
            raise UserError(f"{user if is_embedded else ''}after {PATIENCE_S} s {reply.cause}")
        bars.update(bar, completed=stored_batch, visible=True)
        time.sleep(_RETRY_INTERVAL_S)
    return reply


def _answer_offline(folder: DataFolder, query: Query, bars: Bars) -> Rows | Refused:
    # These take a second to import, which asking a running exchange is spared.
    from flows.audit import fill_tables
    from flows.core import run_core
    from sinks.clickhouse.progress import Progress
    from sinks.clickhouse.reader import Reader
    from tapeline.store import open_store

    def showing(title: str, reached: Callable[[], int]) -> Callable[[], bool]:
        """A flow asks whether to stop before each step, which is when to move its bar."""
        bar = bars.add_task(title, total=query.after_batch)

        def never_stop() -> bool:
            bars.update(bar, completed=reached())
            return False

        return never_stop

    commands, events = folder.commands, folder.events
    # Topics may have a core at work elsewhere, so their events are taken as they are.
    if not folder.services.broker and events.last_number() < query.after_batch:
        stop = showing("Matching", events.last_number)
        run_core(commands, events, folder.core_snapshot_dir, follow=False, stop=stop)
    with open_store(folder) as store:
        stop = showing("Filling ClickHouse", lambda: store.number)
        fill_tables(events, store, Progress(), follow=False, stop=stop)
        with closing(Reader(folder.clickhouse_dir)) as reader:
            return reader.run(query)
