"""Servers in processes of their own, and what they have used. All listen on loopback."""

import multiprocessing
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench.signed_orders import Traders
from tapeline.admin import create_account
from tapeline.compiled import ROOT
from tapeline.folder import DataFolder
from tests.running import Running, eventually

_PATIENCE_S = 900


class Server(NamedTuple):
    port: int
    pid: int
    fix_port: int = 0

    def cpu_s(self) -> float:
        """User and system time, of every thread."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE")


class WithPast(Running):
    """For a folder whose long log is new to it. It has started when every flow has caught up."""

    def launch(self) -> "WithPast":
        super().launch()
        eventually(lambda: self.process.poll() or " at http" in self.output, _PATIENCE_S)
        return self

    def start(self) -> "WithPast":
        super().start()
        eventually(self._has_caught_up, _PATIENCE_S)
        return self

    def _has_caught_up(self) -> bool:
        time.sleep(0.2)
        return all((s["lag_batches"] or 0) <= 2 for s in self.admin("GET", "/status")["stages"])


@contextmanager
def serving(folder: DataFolder, *options: str, command: str = "serve") -> Iterator[Server]:
    """The gateway of a whole `tapeline serve`, once it takes orders."""
    arguments = [command, *options, "--port", "0", "--data", str(folder.root)]
    with subprocess.Popen(
        [sys.executable, "-m", "tapeline", *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as supervisor:
        try:
            port, fix_port = _announced_ports(supervisor)
            yield Server(port, _gateway_pid(supervisor.pid), fix_port)
        finally:
            supervisor.terminate()


@contextmanager
def tapeline(*options: str) -> Iterator[tuple[Server, Callable[[], Traders]]]:
    """A sandbox's gateway, and a source of funded market makers."""
    with TemporaryDirectory() as scratch:
        folder = DataFolder(Path(scratch) / "data")
        with serving(folder, "--sandbox", *options) as gateway:
            url, funds = f"http://127.0.0.1:{gateway.port}", {"USDT": "1e7", "BTC": "1e6"}

            def new_traders() -> Traders:
                return Traders(*(create_account(folder, url, funds, "market-maker") for _ in "12"))

            yield gateway, new_traders


@contextmanager
def baseline(serve: Callable[[socket.socket], None]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        process = multiprocessing.get_context("spawn").Process(target=serve, args=[listener])
        process.start()
        try:
            yield Server(listener.getsockname()[1], process.pid or 0)
        finally:
            process.kill()
            process.join()


def _announced_ports(supervisor: subprocess.Popen[str]) -> tuple[int, int]:
    output = ""
    for line in supervisor.stdout or []:
        if found := re.search(r" at http://127\.0\.0\.1:(\d+)", line):
            fix = re.search(r"FIX on port (\d+)", output)
            return int(found[1]), int(fix[1]) if fix else 0
        output += line
    sys.exit(f"the exchange did not start:\n{output}")


def _gateway_pid(parent: int) -> int:
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    [pid] = [c for c in children if Path(f"/proc/{c}/comm").read_text() == "gateway\n"]
    return int(pid)
