"""The audit process and `tapeline sql`, as real processes."""

import asyncio
import json
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from decimal import Decimal

from sinks.clickhouse.protocol import Query, Rows
from tapeline.compiled import ROOT
from tapeline.folder import DataFolder
from tests import warm

_AUDIT = """
import os, pickle, signal, sys
from pathlib import Path
from sinks.clickhouse.remote_store import RemoteStore, Store
import flows.audit, sinks.clickhouse.store
from tapeline.processes.audit import run_audit
from tests.audit.processes import folder_with

root, flows.audit.GROUP_BYTES, inserts_left = Path(sys.argv[1]), *map(int, sys.argv[2:4])
clickhouse = pickle.loads(bytes.fromhex(sys.argv[4]))
flows.audit._RETRY_INTERVAL_S = 0.1
sinks.clickhouse.store._CHECKPOINT_BATCHES = 20

def insert_then_die(insert, *arguments):
    global inserts_left
    insert(*arguments)
    print(flush=True)
    if (inserts_left := inserts_left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

for kind in (Store, RemoteStore):
    kind._insert = lambda *arguments, insert=kind._insert: insert_then_die(insert, *arguments)
stops = []
signal.signal(signal.SIGTERM, lambda *_: stops.append(True))
run_audit(folder_with(root, clickhouse), lambda: bool(stops))
"""


def folder_with(root, clickhouse):
    """A folder whose logs are files, wherever its tables are."""
    return type("Folder", (DataFolder,), {"clickhouse": clickhouse})(root)


class Audit:
    """It prints a line after each insert, and can be told to die after one of them."""

    def __init__(self, folder, group_bytes=1 << 20, die_after_inserts=0):
        self.folder = folder
        where = pickle.dumps(replace(folder.clickhouse)).hex()
        self.process = _python("-c", _AUDIT, folder.root, group_bytes, die_after_inserts, where)

    def wait_until_caught_up(self):
        query = Query("SELECT 1", "CSV", {}, self.folder.events.last_number(), 1)
        while not isinstance(asyncio.run(self.folder.clickhouse.ask(query)), Rows):
            assert self.process.poll() is None, self.process.stderr.read()
            time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.communicate()


def start_sql(folder, query, output_format="CSV"):
    return _python("-m", "tapeline", "sql", "--data", folder.root, "--format", output_format, query)


def select(folder, sql, **parameters):
    """Rows as tuples, from a running audit process that has stored every event."""
    query = Query(sql, "JSONCompactEachRow", parameters, folder.events.last_number(), 30)
    reply = asyncio.run(folder.clickhouse.ask(query))
    assert isinstance(reply, Rows), reply
    return [tuple(json.loads(line, parse_float=Decimal)) for line in reply.data.splitlines()]


def _python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    pipe = subprocess.PIPE
    return warm.Popen(command, cwd=ROOT, stdout=pipe, stderr=pipe, text=True)
