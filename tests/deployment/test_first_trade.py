"""docker-compose.yml's services, from their first start through a stop and a second start."""

import json
import re
import shlex
import signal
import subprocess
from contextlib import closing

import pytest

from tapeline.compiled import ROOT
from tests.brokers import REAL_ADDRESS
from tests.deployment.compose import BASE
from tests.deployment.local import Deployment
from tests.fix.clients import RawClient
from tests.running import TAPELINE, eventually


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("base"), BASE, REAL_ADDRESS) as running:
        yield running


def test_the_manual_reaches_a_trade_that_outlasts_a_restart(deployment):
    page = (ROOT / "docs" / "deployment.md").read_text()
    script = re.search(r"```sh run-by=\S+\n(.*?)```", page, re.DOTALL)[1]
    gateway = deployment.gateway("gateway")
    script = script.replace("docker compose exec -T gateway tapeline", shlex.join(TAPELINE))
    script = script.replace("/data", str(gateway.folder.root))
    script = script.replace("http://127.0.0.1:8000", gateway.url)
    environment = deployment.environment("gateway")
    printed = subprocess.check_output(["sh", "-ec", script], env=environment, text=True)
    resting, filled, table = printed.split("\n", 2)
    assert [json.loads(order)["status"] for order in (resting, filled)] == ["NEW", "FILLED"]
    assert re.search(r"BTCUSDT\W+50000\W+0\.01", table), table

    secrets = {path: path.read_bytes() for path in deployment.root.glob("volumes/*-[kp]*/*")}
    assert len(set(secrets.values())) == 4
    for name in deployment.roles:
        assert deployment.kill(name, signal.SIGTERM) == 0
    deployment.run_init()
    for name in deployment.roles:
        deployment.start(name)
    eventually(gateway.is_healthy)
    deployment.await_health()
    assert secrets == {path: path.read_bytes() for path in secrets}
    [trade] = gateway.get("/api/v3/trades?symbol=BTCUSDT")[1]
    assert float(trade["price"]) == 50_000


def test_each_role_logs_only_json(deployment):
    for name in deployment.roles:
        assert {json.loads(line)["role"] for line in deployment.logs(name).splitlines()} <= {name}
    assert deployment.logs("gateway")


def test_the_gateway_takes_fix(deployment):
    account = deployment.gateway("gateway").account()
    with closing(RawClient(deployment.port("gateway", 9878), account, "COMPOSE")) as client:
        assert client.log_on()[35] == "A"
