"""Separate roles over a broker, as their own ports and a gateway's status show them."""

import json
import subprocess
from contextlib import ExitStack, suppress

from tapeline.admin import connect
from tapeline.errors import UserError
from tests.brokers import free_port
from tests.monitoring.test_process import get
from tests.running import ENVIRONMENT, TAPELINE, eventually, output_of


def test_status_follows_a_core_failover_and_a_lost_publisher(noida_broker, tmp_path):
    ports = {name: free_port() for name in ("gateway", "sequencer", "core", "core.2", "publisher")}
    peers = {f"127.0.0.1:{port}": name for name, port in ports.items() if name != "gateway"}
    link_port = free_port()
    environment = ENVIRONMENT | {
        "TAPELINE_BROKER": noida_broker.address,
        "TAPELINE_TOPIC_PREFIX": noida_broker.topic_prefix.removesuffix("."),
        "TAPELINE_MASTER_KEY_FILE": str(tmp_path / "master.key"),
        "TAPELINE_PORT": "0",
        "TAPELINE_LINK_PORT": str(link_port),
        "TAPELINE_SEQUENCER": f"127.0.0.1:{link_port}",
        "TAPELINE_PEERS": ",".join(peers),
        "TAPELINE_LOG_FORMAT": "json",
    }

    def status():
        with suppress(UserError):
            return connect(tmp_path / "gateway", None).call("GET", "/status")

    def states():
        return {peers[each["address"]]: each["state"] for each in eventually(status)["processes"]}

    def publisher_lag():
        return next(each for each in status()["stages"] if each["name"] == "publisher")[
            "lag_batches"
        ]

    output_of("init", env=environment)
    with ExitStack() as running:
        processes = {}
        for name, port in ports.items():
            role = name.partition(".")[0]
            flags = ["--data", tmp_path / name, "--monitor-port", str(port)]
            command = [*TAPELINE, "run", role, *flags, *["--standby"] * (name == "core.2")]
            log = running.enter_context((tmp_path / "log").open("a"))
            processes[name] = subprocess.Popen(command, env=environment, stderr=log)
            running.enter_context(processes[name])
            running.callback(processes[name].kill)
        running.callback(lambda: print((tmp_path / "log").read_text()))  # Shown on a failure.

        eventually(lambda: sorted(states().values()) == ["active"] * 3 + ["standby"])
        eventually(lambda: get(ports["gateway"], "/health")[0] == 200)
        assert 'tapeline_lag_seconds{consumer="publisher"}' in get(ports["gateway"], "/metrics")[1]
        assert 'stage="admission_to_durable"' in get(ports["sequencer"], "/metrics")[1]
        eventually(lambda: all(each["batch"] for each in status()["processes"]))

        active, standby = sorted(["core", "core.2"], key=states().get)
        for name in (active, "publisher"):
            processes[name].kill()
        after = {active: "silent", standby: "active", "publisher": "silent", "sequencer": "active"}
        eventually(lambda: states() == after and publisher_lag() > 2)
        assert f"127.0.0.1:{ports['publisher']} is silent" in status()["problems"]
        assert 'tapeline_active{role="core"} 1.0' in get(ports[standby], "/metrics")[1]
    assert "sequencer" in {
        json.loads(line)["role"] for line in (tmp_path / "log").read_text().splitlines()
    }
