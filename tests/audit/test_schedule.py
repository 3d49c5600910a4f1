"""A running exchange audits itself, and is audited from outside."""

import os
import shutil
import signal

from tests.audit.test_audit import audit, edit_tables
from tests.running import Running, eventually


def trade(clients, price):
    for client, side in zip(clients, ("buy", "sell"), strict=True):
        order = {"symbol": "BTCUSDT", "side": side.upper(), "type": "LIMIT", "timeInForce": "GTC"}
        client.privatePostOrder(order | {"price": price, "quantity": "0.01"})


def reconciled(exchange, outcome, sequence=0):
    def check():
        last = exchange.get("/health")[1]["reconciliation"]
        assert last["outcome"] in ("waiting", "passed", outcome), exchange.output
        return last["outcome"] == outcome and last["last_sequence"] > sequence and last

    return eventually(check)


def test_a_difference_raises_one_alert_and_pauses_withdrawals_for_good(tmp_path):
    (config := tmp_path / "config.toml").write_text("[audit]\ninterval_s = 1")
    with Running(tmp_path / "data", "--config", config) as exchange:
        clients = [exchange.ccxt(exchange.account(USDT=10_000, BTC=1)) for _ in range(2)]
        trade(clients, "1000")
        assert audit(exchange.folder)["outcome"] == "passed"
        passed = reconciled(exchange, "passed")

        # A wiped ClickHouse is only behind, and the candles go on from the bookmark.
        exchange.kill()
        assert audit(exchange.folder)["outcome"] == "passed"
        shutil.rmtree(exchange.folder.clickhouse_dir)
        exchange.start()
        trade(clients, "1001")
        [last] = exchange.sql("SELECT max(sequence) AS sequence FROM trades")
        passed = reconciled(exchange, "passed", last["sequence"] - 1)

        os.kill(exchange.pids()["reconciler"], signal.SIGSTOP)
        trade(clients, "1002")
        [last] = exchange.sql("SELECT max(sequence) AS sequence FROM trades")
        exchange.stop()
        edit_tables(exchange.folder, "ALTER TABLE trades UPDATE quantity = 5 WHERE price != 1001")
        exchange.start()
        differs = reconciled(exchange, "differs", passed["last_sequence"])
        assert differs["checks"] == passed["checks"] | {"clickhouse": "differs"}
        # Not the first trade, which is behind the bookmark.
        message = f"clickhouse: trades, at sequence {last['sequence']}: a row is altered"
        assert f"alert, reconciliation: {message}" in exchange.output
        for line in [
            'alerts_total{kind="reconciliation"} 1',
            'open_alerts{kind="reconciliation"} 1',
            'reconciliation{outcome="differs"} 1',
        ]:
            assert f"tapeline_{line}" in exchange.metrics()

        exchange.kill()
        exchange.start()
        assert exchange.get("/health")[1]["withdrawals_paused"]
        exchange.admin("PUT", "/withdrawals", {"paused": False})
        reconciled(exchange, "differs")
        [alert] = exchange.admin("GET", "/alerts")
        assert alert["message"].startswith(message)
        assert "tapeline_withdrawals_paused 0" in exchange.metrics()
