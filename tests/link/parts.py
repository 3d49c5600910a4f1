"""A gateway over the link, as `-m tests.link.parts`, and a log that is slow on demand."""

import asyncio
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import asynccontextmanager
from pathlib import Path

from api.access import AccessSettings
from api.fix.acceptor import FixPort
from api.fix.settings import FixSettings
from api.health.pipeline import Reached
from api.health.reconciliation import Reconciliation
from api.rate_limits import TierLimits
from api.server import serve_gateway
from flows.link.remote import RemoteExchange
from monitoring.wallet import WalletWatch
from sinks.history import History
from tapeline.folder import DataFolder
from tapeline.identity import read_master_key
from tapeline.processes.tree_builder import TreeBuilder
from tests.futures_streams.clients import until
from tests.running import ENVIRONMENT, Running

KEY_WEIGHT = 100


class Lagging:
    """Holds back each record for `lag_s`, which can be changed. It has one reader."""

    def __init__(self, log, lag_s=0):
        self.lag_s = lag_s
        self._log = log
        self._held = deque()

    def reader(self, after):
        self._reader, self.started_after = self._log.reader(after), after.number
        self.fileno, self.close = self._reader.fileno, self._reader.close
        return self

    def read(self):
        self._held.extend((time.monotonic(), record) for record in self._reader.read())
        due = [record for at_s, record in self._held if at_s + self.lag_s <= time.monotonic()]
        return [self._held.popleft()[1] for _ in due]


@asynccontextmanager
async def running(*jobs):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job) for job in jobs]
        yield
        for task in tasks:
            task.cancel()


@asynccontextmanager
async def remote_of(folder, checkpoint, events=None):
    remote = await RemoteExchange.open(
        [folder.link_address], read_master_key(folder), events or folder.events, checkpoint
    )
    async with running(remote.run()):
        await until(lambda: remote.is_ready)
        yield remote


class Gateway(Running):
    """Another gateway of a running exchange, with only a checkpoint and a FIX store of its own."""

    def __init__(self, exchange, checkpoint, lag_s):
        self.folder = exchange.folder
        anywhere = "127.0.0.1", 0
        with socket.create_server(anywhere) as listener, socket.create_server(anywhere) as fix:
            self.port, self.fix_port = listener.getsockname()[1], fix.getsockname()[1]
            descriptors = listener.fileno(), fix.fileno()
            arguments = map(str, (self.folder.root, checkpoint, *descriptors, lag_s))
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, *arguments],
                env=ENVIRONMENT,
                pass_fds=descriptors,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


async def _serve(root, checkpoint, descriptor, fix_descriptor, lag_s):
    folder = DataFolder(Path(root))
    events = Lagging(folder.events, float(lag_s))
    async with remote_of(folder, Path(checkpoint), events) as remote:
        await serve_gateway(
            remote,
            socket.socket(fileno=int(descriptor)),
            master_key=read_master_key(folder),
            sandbox_mover=None,
            sandbox_index=None,
            risk=Reached(),
            reconciliation=Reconciliation(),
            wallet=WalletWatch(),
            history=History(folder.clickhouse),
            events=folder.events,
            reports=folder.market_data,
            tree_builder=TreeBuilder(folder),
            stop=asyncio.Event(),
            access=AccessSettings(standard=TierLimits(KEY_WEIGHT, 1000, 500)),
            fix=FixPort(
                socket.socket(fileno=int(fix_descriptor)), Path(f"{checkpoint}.fix"), FixSettings()
            ),
        )


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
