"""`tapeline run venue`, with the other roles as separate processes over a broker."""

from contextlib import ExitStack
from copy import copy
from decimal import Decimal
from urllib.request import ProxyHandler, build_opener

from schemas.desk_notes import VenueBalance
from tapeline.folder import DataFolder
from tests import warm
from tests.brokers import free_port
from tests.deployment.local import Gateway
from tests.running import ENVIRONMENT, TAPELINE, eventually, output_of
from tests.venue.pair import Desk, futures_trader


def test_the_role_routes_an_order_and_shows_its_metrics(venue, noida_broker, tmp_path):
    (own := copy(venue)).open_accounts()
    own.quote(50_000)
    port, link_port, monitor_port = free_port(), free_port(), free_port()
    environment = ENVIRONMENT | {
        "TAPELINE_BROKER": noida_broker.address,
        "TAPELINE_TOPIC_PREFIX": noida_broker.topic_prefix.removesuffix("."),
        "TAPELINE_MASTER_KEY_FILE": str(tmp_path / "master.key"),
        "TAPELINE_SANDBOX": "true",
        "TAPELINE_CONFIG": str(own.write_config(tmp_path, own.running.url)),
        "TAPELINE_PORT": str(port),
        "TAPELINE_LINK_PORT": str(link_port),
        "TAPELINE_SEQUENCER": f"127.0.0.1:{link_port}",
    }
    output_of("init", env=environment)
    with ExitStack() as running:
        for role in ("sequencer", "core", "risk", "gateway", "venue"):
            command = [*TAPELINE, "run", role, "--data", tmp_path / role]
            command += ["--monitor-port", str(monitor_port)] * (role == "venue")
            process = running.enter_context(warm.Popen(command, env=environment))
            running.callback(process.kill)
        eventually(DataFolder(tmp_path / "gateway").venue_file.exists)
        desk = Desk(gateway := Gateway(tmp_path / "gateway", port))
        eventually(gateway.is_healthy)
        eventually(lambda: len({balance.house for balance in desk.notes(VenueBalance)}) == 2)
        desk.configure(mode="HL_MODE", venue_order_lasts_ms=20_000)
        desk.end_of(desk.route(user := futures_trader(gateway, 100_000)))
        assert desk.position(user) == own.position("trading") == Decimal("0.3")

        with build_opener(ProxyHandler({})).open(
            f"http://127.0.0.1:{monitor_port}/metrics"
        ) as page:
            metrics = page.read().decode()
        assert 'tapeline_active{role="venue"} 1.0' in metrics
        assert 'tapeline_latency_seconds_count{stage="admission_to_venue"} 1.0' in metrics
        process.terminate()
        assert process.wait(60) == 0
