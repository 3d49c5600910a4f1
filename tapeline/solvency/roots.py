"""`tapeline liabilities check`: published roots, made again from the command log alone."""

from collections.abc import Iterator

from msgspec.structs import asdict

from api.liabilities.tree import build_tree
from engine.admission.view import View
from flows.replay import run_replay
from schemas.batches import EventBatch
from schemas.note_codec import read_notes
from schemas.notes import PublishLiabilities
from streams.commands import read_batches
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.identity import check_logs, read_master_key
from tapeline.solvency.publishing import with_solvency, without_nodes


def check_roots(folder: DataFolder, root: str | None) -> None:
    """Check one root, or all. It trusts no event, snapshot or stored tree."""
    check_logs(folder)
    master_key = read_master_key(folder)
    notes = [note for note in _logged(folder) if root is None or note.root == root.lower()]
    if not notes:
        raise UserError(
            "the log has no published root" if root is None else "no such root is logged"
        )
    view, by_batch, confirmed = View(), dict[int, list[PublishLiabilities]](), []
    for note in notes:
        by_batch.setdefault(note.batch, []).append(note)

    def on_events(events: EventBatch) -> None:
        view.apply(events)
        for note in by_batch.get(view.number, ()):
            made = asdict(with_solvency(build_tree(view, master_key).note, view, None))
            logged = asdict(without_nodes(note))
            wrong = [name for name in made if name != "operator" and made[name] != logged[name]]
            verdict = f"DIFFERS from the replay in: {', '.join(wrong)}" if wrong else "matches"
            print(f"Sequence {note.sequence}: {note.root} {verdict}", flush=True)
            if not wrong:
                confirmed.append(note)

    run_replay(read_batches(folder.commands, max(by_batch)), on_events)
    if unconfirmed := [note for note in notes if note not in confirmed]:
        raise UserError(
            f"this log and master key do not give the root at sequence {unconfirmed[0].sequence}"
        )


def _logged(folder: DataFolder) -> Iterator[PublishLiabilities]:
    for batches in read_batches(folder.commands, folder.commands.last_number()):
        notes = (note for batch in batches for _, note in read_notes(batch.notes))
        yield from (note for note in notes if isinstance(note, PublishLiabilities))
