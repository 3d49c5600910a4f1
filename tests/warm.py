"""`Popen` and `run` for Python commands, forked from an interpreter that has done their imports.

Imports are most of what a short process costs. These are real children of the test, with their own
descriptors, environment and signals. A test of the start itself uses `subprocess`.
"""

import ctypes
import os
import pickle
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

from tapeline.compiled import ROOT
from tapeline.importing import importing

ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
COLD = ENVIRONMENT | {"PYTHONFAULTHANDLER": "1"}  # With this, a command starts afresh.
# Not the venue's worker, whose metrics would then show in every role.
_LOADED = """
    tapeline.cli tapeline.admin tapeline.config tapeline.serve tapeline.run tapeline.sql
    tapeline.store tapeline.audit.command tapeline.audit.schedule tapeline.replay.command
    tapeline.demo.command tapeline.processes.audit tapeline.processes.gateway
    tapeline.processes.signer tapeline.processes.wallet sinks.clickhouse.answering
    sinks.clickhouse.remote_store flows.audit flows.core flows.market_data flows.risk
    tapeline.replay.what_if.comparison flows.publish flows.link.reporter aiohttp eth_account web3
"""
_PR_SET_CHILD_SUBREAPER = 36
_MAX_REQUEST_BYTES = 1 << 20
_one_at_a_time = threading.Lock()


class Popen(subprocess.Popen):
    """It starts afresh what a fork cannot give, such as another program or search path."""

    def _execute_child(self, command, *arguments):
        _, preexec, _, pass_fds, cwd, env, _, _, _, *pipes = arguments[:15]
        umask, _, process_group = arguments[-3:]
        env = {name: str(value) for name, value in (env or os.environ).items()}
        python, *words = (word for word in map(str, command) if word != "-P")
        is_alike = all(env[name] == ENVIRONMENT.get(name) for name in env if name[:6] == "PYTHON")
        if python != sys.executable or not is_alike or preexec or pass_fds:
            return super()._execute_child(command, *arguments)
        theirs = pipes[0], pipes[3], pipes[5]
        streams = [own if end == -1 else end for own, end in enumerate(theirs)]
        self.pid = _fork((words, env, cwd or Path.cwd(), umask, process_group), streams)
        self._child_created = True
        return self._close_pipe_fds(*pipes)


def run(command, *, input=None, timeout=120, stdin=subprocess.PIPE, **options):
    """As `subprocess.run`, with the output captured as text."""
    pipe = subprocess.PIPE
    with Popen(command, stdin=stdin, stdout=pipe, stderr=pipe, text=True, **options) as process:
        try:
            output, errors = process.communicate(input, timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _fork(request, streams):
    """The new process is orphaned at once, and this one adopts it."""
    prctl = ctypes.CDLL(None).prctl
    with _one_at_a_time:
        channel, _ = _server()
        prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
        try:
            socket.send_fds(channel, [pickle.dumps(request)], streams)
            return int(channel.recv(32))
        finally:
            prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


@cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", "-m", __name__]
        return ours, subprocess.Popen(command, stdin=theirs, env=ENVIRONMENT)


def _serve():
    """Returns only in a new process, with its request. It ends when the tests do."""
    channel = socket.socket(fileno=os.dup(0))
    while True:
        request, streams, _, _ = socket.recv_fds(channel, _MAX_REQUEST_BYTES, 3)
        if not request:
            os._exit(0)
        told, tell = os.pipe()
        if not (middle := os.fork()):
            if pid := os.fork():
                os.write(tell, b"%d" % pid)
                os._exit(0)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            os.closerange(3, max(tell, channel.detach(), *streams) + 1)
            return pickle.loads(request)
        os.waitpid(middle, 0)
        channel.send(os.read(told, 32))
        for descriptor in (*streams, told, tell):
            os.close(descriptor)


def _become(words, environment, cwd, umask, process_group):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    if umask >= 0:
        os.umask(umask)
    if process_group >= 0:
        os.setpgid(0, process_group)
    # New ones, since the old remember whether their files could seek.
    sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    kind, target, *sys.argv[1:] = words
    if kind == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        exec(target, {"__name__": "__main__"})


if __name__ == "__main__":
    with importing():
        for module in _LOADED.split():
            import_module(module)
    _become(*_serve())
