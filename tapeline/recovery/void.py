"""`tapeline void`: takes back a batch that the core fails on, and the unanswered ones after it."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from engine.admission.view import View
from flows.checkpoint import load_view
from flows.core import run_core
from flows.sequencer import HEARTBEAT_US
from schemas.batches import CommandBatch
from schemas.codes import Action, Side, names
from schemas.note_codec import read_notes
from schemas.rows import CommandCursor, LabelCursor
from streams.commands import BatchFailedError, Voids, append_void, last_batch
from streams.log import Position
from tapeline.commands.common import show_all
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import check_logs, read_identity
from tapeline.lock import lock_folder
from tapeline.progress import progress

MAX_REASON_LENGTH = 500
_COLUMNS = ("batch", "sequence", "account", "client_id", "command")


def advice(folder: DataFolder, failure: BatchFailedError) -> str:
    command = f"tapeline void {failure.number} --data {shlex.quote(str(folder.root))} --reason TEXT"
    return f"{failure}; to take it back, run `{command}`"


def void(
    folder: DataFolder,
    number: int,
    *,
    operator: str,
    reason: str,
    force: bool,
    confirm: Callable[[], bool],
) -> None:
    for option, text in (("--operator", operator), ("--reason", reason)):
        if not (text.strip() and text.isprintable() and len(text) <= MAX_REASON_LENGTH):
            raise UserError(f"{option} must be one line of 1 to {MAX_REASON_LENGTH} characters")
    read_identity(folder)
    check_logs(folder)
    with lock_folder(folder):
        if folder.services.broker:
            _check_nobody_writes(folder)
        view = load_view(folder.gateway_checkpoint)
        _check_unanswered(folder, view, number)
        if earlier := _run_until(folder, number - 1):
            raise UserError(f"an earlier batch is the cause: {advice(folder, earlier)}")
        if not force:
            if not (failure := _run_until(folder, number)):
                raise UserError(f"batch {number} does not fail, and has now been carried out")
            print(f"Confirmed: {failure}")
        commands = list(_commands_from(folder, view, number))
        show_all(commands, False, *_COLUMNS)
        last_number = folder.commands.last_number()
        print(f"To be voided: batches {number} to {last_number}. Commands in them: {len(commands)}")
        if not confirm():
            raise UserError("nothing was voided")
        written = append_void(
            folder.commands, number, operator=operator, reason=reason, forced=force
        )
    print(f"Voided, by batch {written}. The exchange can be started again.")


def _check_nobody_writes(folder: DataFolder) -> None:
    """No lock covers roles that have other folders, but a sequencer or a core at work shows."""
    ends = folder.commands.last_number(), folder.events.last_number()
    time.sleep(2 * HEARTBEAT_US / 1e6)
    if ends != (folder.commands.last_number(), folder.events.last_number()):
        raise UserError(f"{folder.services} is running: stop every sequencer and core first")


def _check_unanswered(folder: DataFolder, view: View, number: int) -> None:
    """The events log may have been lost or cut short, so it is not the only witness."""
    last = last_batch(folder.commands)
    if number > last.number:
        raise UserError(f"there is no batch {number}: the command log ends at {last.number}")
    if number <= last.last_void:
        raise UserError(f"batch {number} was settled by the void in batch {last.last_void}")
    if number <= folder.events.last_number():
        raise UserError(f"batch {number} has events, so it may have been answered")
    if number <= max(last.last_answered, view.number):
        raise UserError(f"batch {number} was answered, though its events are gone")


def _run_until(folder: DataFolder, number: int) -> BatchFailedError | None:
    with progress(f"Running to batch {number}") as report:

        def never_stop() -> bool:
            report(folder.events.last_number() / max(1, number))
            return False

        logs = folder.commands, folder.events
        try:
            run_core(*logs, folder.core_snapshot_dir, follow=False, until=number, stop=never_stop)
        except BatchFailedError as failure:
            return failure
    return None


def _commands_from(folder: DataFolder, view: View, number: int) -> Iterator[dict[str, object]]:
    voids = Voids(folder.commands)
    with closing(folder.commands.reader(Position(number - 1))) as reader:
        while records := reader.read():
            for record in records:
                yield from _commands_of(voids.decode(record), view)


def _commands_of(batch: CommandBatch, view: View) -> Iterator[dict[str, object]]:
    notes, client_ids = dict(read_notes(batch.notes)), {}
    label, command = LabelCursor(batch.labels), CommandCursor(batch.commands)
    while label.advance():
        client_ids[label.order_id] = label.client_id
    while command.advance():
        is_note = command.action == Action.NOTE
        text = repr(notes.get(command.sequence)) if is_note else _describe(command, view)
        client_id = client_ids.get(command.sequence)
        row = batch.number, command.sequence, command.account or None, client_id, text
        yield dict(zip(_COLUMNS, row, strict=True))


def _describe(command: CommandCursor, view: View) -> str:
    """The command may be nonsense, and the saved view may not know its market."""
    action = names(Action).get(command.action, f"action {command.action}")
    if command.action != Action.PLACE:
        return f"{action} order {command.order_id}"
    side, lots, ticks = names(Side).get(command.side), command.quantity_lots, command.price_ticks
    if market := view.registry.catalog.markets.get(command.market):
        return (
            f"{side} {market.format_quantity(lots)} {market.symbol} at {market.format_price(ticks)}"
        )
    return f"{side} {lots} lots of market {command.market} at {ticks} ticks"
