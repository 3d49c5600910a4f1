"""A role's own port, what a gateway learns from it, and a process's log."""

import asyncio
import json
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest

from api.health.peers import Peers
from api.health.status import shown_processes
from monitoring.port import serve_monitoring
from monitoring.process import PROCESS
from tests import warm
from tests.running import ENVIRONMENT

FORGERY = 'x\n2027-01-01 00:00:00 core: forged\r\x1b[2K\u2028\x85\ud800"}\n{"level": "forged"}'


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("role", "status", "state"),
    [("core", 200, "standby"), ("gateway", 503, "unready"), ("audit", 200, "active")],
)
def test_a_role_tells_its_state(role, status, state):
    with serve_monitoring(role, "127.0.0.1", 0) as port:
        PROCESS.reach(7, 1_500_000)
        health = {"role": role, "state": state, "batch": 7, "time_us": 1_500_000}
        code, text = get(port, "/health")
        assert (code, json.loads(text)) == (status, health)
        PROCESS.set_active(role, True)
        assert get(port, "/health")[0] == 200
        metrics = get(port, "/metrics")[1].splitlines()
        assert f'tapeline_active{{role="{role}"}} 1.0' in metrics
        assert "tapeline_position_timestamp_seconds 1.5" in metrics
        assert get(port, "/")[0] == 404


def test_a_taken_port_is_named():
    with (
        serve_monitoring("risk", "127.0.0.1", 0) as port,
        pytest.raises(OSError, match=f"port {port}: .*in use"),
        serve_monitoring("risk", "127.0.0.1", port),
    ):
        pass


def test_a_gateway_sees_a_peer_and_then_misses_it():
    async def until(peers, state):
        while shown_processes(peers)[0].state != state:
            await asyncio.sleep(0.01)

    async def scenario():
        async with asyncio.timeout(30):
            with serve_monitoring("publisher", "127.0.0.1", 0) as port:
                PROCESS.reach(9, 1)
                asking = asyncio.create_task((peers := Peers((f"127.0.0.1:{port}",))).run())
                await until(peers, "active")
            await until(peers, "silent")
        asking.cancel()
        assert peers.furthest("publisher").batch == 9  # So that its lag grows.

    asyncio.run(scenario())


def logged(log_format):
    script = (
        "import logging, tapeline.logs; tapeline.logs.log_as('risk');"
        "logging.getLogger('aiohttp').info('GET /?signature=secret');"
        f"logging.getLogger('api').info('%s', {FORGERY!a}); raise ValueError({FORGERY!a})"
    )
    environment = ENVIRONMENT | {"TAPELINE_LOG_FORMAT": log_format}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)


def test_json_has_one_line_for_each_record():
    said, crash = map(json.loads, logged("json").stderr.decode().splitlines())
    assert said.pop("time").endswith("+00:00")
    assert said == {"level": "info", "role": "risk", "message": FORGERY}
    assert crash["level"] == "critical"
    assert "ValueError" in crash["traceback"]


def test_in_text_only_a_record_starts_at_the_margin():
    lines = logged("text").stderr.decode().splitlines()
    starts = [line[20:] for line in lines if not line.startswith(" ")]
    assert starts == ["risk: x", "risk: ended by ValueError"]
    assert all(line.isprintable() for line in lines)


_PANICKING_ROLE = """
from tapeline.processes.roles import ROLES, Role
from tapeline.processes.supervisor import Child
def panic(plan):
    raise type("PanicException", (BaseException,), {})
ROLES["core"] = Role(panic)
(child := Child("core", [])).start(None)
print(child.reap())
"""


def test_a_panic_in_a_supervised_role_is_a_record_too():
    environment = ENVIRONMENT | {"TAPELINE_LOG_FORMAT": "json"}
    result = warm.run([sys.executable, "-c", _PANICKING_ROLE], env=environment)
    assert json.loads(result.stderr)["message"] == "ended by PanicException"
    assert result.stdout == "exit status 1\n"


def test_an_unknown_format_is_refused():
    assert b"must be text or json, not 'xml'" in logged("xml").stderr
