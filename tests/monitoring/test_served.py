"""A running exchange, as its operators, strangers and a real Prometheus see it."""

import json
import re
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode

import ccxt
import pytest
import yaml
from websockets.sync.client import connect

from api.allowances import TOKENLESS_CALLS_PER_MINUTE, WRONG_TOKENS_PER_MINUTE
from tests.monitoring.provisioned import PROMETHEUS, QUERIES, RULES
from tests.pausing import paused_roles
from tests.programs import program
from tests.running import ENVIRONMENT, Running, eventually, tapeline
from tests.wallet_api.paper_chain import PaperChain

LATENCIES = "admission_to_durable", "durable_to_events", "order_to_answer", "trade_to_stream"
SELECTOR = re.compile(r"\b(?:tapeline|process)_\w+(?:\{[^}]*\})?")


def get(port, path, token=None, address=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    headers |= {"X-Forwarded-For": address} if address else {}
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def order(client, side, quantity="0.01"):
    terms = {"symbol": "BTCUSDT", "type": "LIMIT", "timeInForce": "GTC", "price": "1000"}
    client.privatePostOrder(terms | {"side": side, "quantity": quantity})


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    (config := folder / "config.toml").write_text('[access]\ntrusted_proxies = ["127.0.0.1"]')
    environment = ENVIRONMENT | {"TAPELINE_LOG_FORMAT": "json"}
    with Running(folder / "data", "--config", config, env=environment) as running:
        running.list_perpetual("MON", index=100, index_lasts_s=600)
        yield running


@pytest.fixture(scope="module")
def token(exchange):
    return exchange.admin("POST", "/operators", {"name": "watch", "roles": ["viewer"]})["token"]


@pytest.fixture(scope="module", autouse=True)  # It takes 5 s to find its targets.
def prometheus(exchange, token, tmp_path_factory):
    """Gives the `data` of a call to its API."""
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "viewer.token").write_text(token)
    job = {
        "job_name": "tapeline",
        "authorization": {"credentials_file": "viewer.token"},
        "static_configs": [{"targets": [f"127.0.0.1:{exchange.port}"]}],
    }
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(PROMETHEUS / "alerts.yml")],
        "scrape_configs": [job],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"
    command = [program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{port}"]

    def is_ready():
        with suppress(OSError):
            return get(port, "/-/ready").status == 200

    def ask(call, **parameters):
        eventually(is_ready)
        answer = get(port, f"/api/v1/{call}?{urlencode(parameters)}")
        assert answer.status == 200, answer.text
        return json.loads(answer.text)["data"]

    with subprocess.Popen([*command, "--log.level=warn"]) as process:
        yield ask
        process.kill()


def test_traffic_is_counted_and_timed(exchange):
    buyer, seller = (exchange.ccxt(exchange.account(USDT=100, BTC=1)) for _ in range(2))
    requests, commands = exchange.metric("requests_total"), exchange.metric("commands_total")
    for _ in range(2):
        order(seller, "SELL")
        order(buyer, "BUY")
    with pytest.raises(ccxt.InsufficientFunds):
        order(buyer, "BUY", "5")
    assert exchange.metric("requests_total") == requests + 5
    assert exchange.metric("commands_total") >= commands + 5
    assert exchange.metric("trades_total") == 2
    assert exchange.metric("refusals_total", reason="insufficient_funds") == 1
    assert exchange.metric("latency_seconds_count", stage="trade_to_stream") == 2
    for stage in LATENCIES:
        count = exchange.metric("latency_seconds_count", stage=stage)
        assert 0 < exchange.metric("latency_seconds_sum", stage=stage) / count < 10
    assert exchange.metric("active", role="sequencer") == 1
    with connect(f"ws://127.0.0.1:{exchange.port}/ws/btcusdt@trade", proxy=None):
        assert exchange.metric("sockets") == 1
    eventually(lambda: exchange.metric("sockets") == 0)


def test_a_sandboxs_index_that_nobody_uses_is_no_fault(exchange):
    exchange.change_market(symbol := "BTCUSDT-PERP", index_lasts_s=1)
    for side in ("SELL", "BUY"):
        order(exchange.ccxt(exchange.account(USDT=100, BTC=1)), side)
    eventually(lambda: (shown := exchange.perpetual(symbol))["index"] and shown["stale"])
    assert exchange.admin("GET", "/status")["stale_indexes"] == []
    assert exchange.metric("index_stale", symbol=symbol) == 0


def test_the_metrics_pass_promtools_lint(exchange):
    command = [program("promtool"), "check", "metrics"]
    result = subprocess.run(command, input=exchange.metrics(), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_strangers_see_no_business_figures(exchange, token):
    for path in ("/metrics", "/admin/v1/status"):
        assert get(exchange.port, path).status == 401
        assert get(exchange.port, path, "0.0").status == 401
        assert "insurance_fund" in get(exchange.port, path, token).text
    shown = exchange.get("/health")[1]
    assert shown.keys() == {"ready", "problem", "lag", "reconciliation", "withdrawals_paused"}


@pytest.mark.parametrize(
    ("path", "sent", "limit"),
    [
        ("/admin/v1/markets", "0.0", WRONG_TOKENS_PER_MINUTE),
        ("/health", None, TOKENLESS_CALLS_PER_MINUTE),
    ],
)
def test_one_address_is_limited(exchange, token, path, sent, limit):
    headers = {"X-Forwarded-For": "192.0.2.1"} | ({"Authorization": sent} if sent else {})
    with closing(HTTPConnection("127.0.0.1", exchange.port, timeout=30)) as connection:

        def status(path=path, **more):
            connection.request("GET", path, headers=headers | more)
            (response := connection.getresponse()).read()
            assert response.status != 429 or 0 < int(response.getheader("Retry-After")) <= 60
            return response.status

        # A minute may end on the way, which starts the count again.
        assert next(count for count in range(3 * limit) if status() == 429) >= limit
        if sent:
            assert status("/metrics", Authorization=f"Bearer {token}") == 200
    assert get(exchange.port, path, token, "192.0.2.2").status == 200


def test_consumers_that_fall_behind_show_in_status_health_and_metrics(exchange):
    def status(*flags):
        return tapeline("status", "--data", exchange.folder.root, *flags)

    def states():
        return {each["name"]: each["state"] for each in exchange.admin("GET", "/status")["stages"]}

    with paused_roles(exchange, "market-data", "risk", "audit"):
        eventually(lambda: states()["market_data"] == states()["risk"] == "behind")
        table, lags = status(), exchange.get("/health")[1]["lag"]
        for name in ("market_data", "risk", "audit"):
            assert exchange.metric("lag_seconds", consumer=name) >= lags[name]["seconds"] > 3
            assert exchange.metric("lag_batches", consumer=name) >= lags[name]["batches"] > 0
    assert table.returncode == 1
    assert re.search(r"^risk +behind", table.stdout, re.MULTILINE)
    assert re.search(r"^core +ok", table.stdout, re.MULTILINE)
    eventually(lambda: set(states().values()) == {"ok"})
    result = status("--json")
    assert (json.loads(result.stdout)["problems"], result.returncode) == ([], 0)


def test_prometheus_finds_all_that_rules_and_panels_name(exchange, prometheus):
    def found(query):
        return prometheus("query", query=query.replace("$__rate_interval", "1m"))["result"]

    # Only now, as a dealer market or a chain with no worker degrades the status.
    exchange.list_market("DEALT", coin="DEALT")
    PaperChain(exchange).close()
    eventually(lambda: found("tapeline_custody_scan_height"))
    eventually(lambda: found("rate(tapeline_trades_total[1m])"))
    named = {s for text in [*QUERIES, *(r["expr"] for r in RULES)] for s in SELECTOR.findall(text)}
    eventually(lambda: found("tapeline_open_alerts"))  # The desk has no reserve.
    assert {selector for selector in named if not found(selector)} == set()
    assert [query for query in QUERIES if not found(query)] == []

    def rules():
        return [rule for group in prometheus("rules")["groups"] for rule in group["rules"]]

    eventually(lambda: [rule["health"] for rule in rules()] == ["ok"] * len(RULES))
    exchange.admin("PUT", "/withdrawals", {"paused": True})
    eventually(lambda: found('ALERTS{alertname="WithdrawalsPaused",alertstate="firing"}'))


def test_status_and_metrics_answer_while_orders_are_refused(exchange, token):
    with paused_roles(exchange, "core"):
        exchange.kill("gateway")
        result = tapeline("status", "--data", exchange.folder.root)
        assert exchange.metric("ready") == 0
    assert result.returncode == 2
    assert "orders are not being taken" in result.stdout
    lines = [json.loads(line) for line in exchange.output.splitlines() if line[0] == "{"]
    assert any(line["role"] == "serve" and "gateway ended" in line["message"] for line in lines)
    assert token not in exchange.output


def test_status_says_when_it_cannot_ask(tmp_path):
    result = tapeline("status", "--data", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)
