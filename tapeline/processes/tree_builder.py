"""Builds a tree of liabilities from the events log, in a process that yields to trading."""

import asyncio
import gc
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from msgspec import json

from api.liabilities.builder import BuildError
from api.liabilities.tree import build_tree
from api.liabilities.tree_file import write_tree
from engine.admission.view import EventGapError, View
from flows.checkpoint import load_view
from schemas.batches import EventBatch
from schemas.notes import PublishLiabilities
from streams.log import Position
from tapeline.child import die_with
from tapeline.custody.chains import recall_chains
from tapeline.errors import ONE_LINE_ERRORS, one_line
from tapeline.folder import DataFolder
from tapeline.identity import read_master_key
from tapeline.processes.priority import FOLLOWER_NICENESS
from tapeline.solvency.publishing import with_solvency


class TreeBuilder:
    """Implements `api.liabilities.builder.Builder`."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self.directory = folder.liabilities_dir

    async def build(self, batch: int, *, or_later: bool) -> PublishLiabilities:
        job = json.encode([os.getpid(), str(self._folder.root), batch, or_later])
        # Not the loop's own subprocesses, which would stop it to fork all the gateway's memory.
        process = Popen(
            [sys.executable, "-P", "-m", __name__, job],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
        try:
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + FOLLOWER_NICENESS)
            note, errors = await asyncio.to_thread(process.communicate)
        finally:
            process.kill()
        if process.returncode:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise BuildError(last_line or f"its process ended with status {process.returncode}")
        return json.decode(note, type=PublishLiabilities)


def _view_at(folder: DataFolder, batch: int, or_later: bool) -> View:
    view = load_view(folder.gateway_checkpoint)
    if view.number > batch and not or_later:
        view = View()
    with closing(folder.events.reader(Position(view.number))) as reader:
        while view.number < batch:
            if not (records := reader.read()):
                raise EventGapError(f"the events end at batch {view.number}, before {batch}")
            for record in records[: batch - view.number]:
                view.apply(EventBatch.decode(record.payload))
    return view


def _main(gateway_pid: int, data: str, batch: int, or_later: bool) -> None:
    die_with(gateway_pid)
    folder = DataFolder(Path(data))
    try:
        view = _view_at(folder, batch, or_later)
        gc.disable()  # A tree is a million objects, and no cycle.
        tree = build_tree(view, read_master_key(folder))
        write_tree(folder.liabilities_dir, tree)
        gc.enable()
        # A tree that is only being built again has been published.
        note = with_solvency(tree.note, view, recall_chains(folder)) if or_later else tree.note
    except (*ONE_LINE_ERRORS, EventGapError, sqlite3.Error) as error:
        sys.exit(one_line(error))
    sys.stdout.buffer.write(json.encode(note))


if __name__ == "__main__":
    _main(*json.decode(sys.argv[1]))
