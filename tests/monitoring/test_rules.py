"""The alert rules under `promtool`: each fault fires its own alerts, and no others."""

import subprocess

import yaml

from tapeline.compiled import ROOT
from tests.monitoring.provisioned import GRAFANA, PANELS, PROMETHEUS, RULES
from tests.programs import program

# A value a minute, in promtool's notation: `5x3` is 5 5 5 5, `0+60x2` is 0 60 120, `_` is no value.
CLOCK = "0+60x70"
HEALTHY = {
    'up{job="tapeline",instance="core"}': "1x70",
    'up{job="tapeline",instance="core-standby",optional="true"}': "1x70",
    'up{job="tapeline",instance="feed",optional="true"}': "0x70",
    'tapeline_ready{instance="gateway"}': "1x70",
    'tapeline_ready{instance="gateway-2"}': "1x70",
    'tapeline_active{role="sequencer",instance="sequencer"}': "1x70",
    'tapeline_active{role="sequencer",instance="sequencer-standby"}': "0x70",
    'tapeline_active{role="core",instance="core-standby"}': "0x70",
    'tapeline_position_timestamp_seconds{instance="core"}': CLOCK,
    'tapeline_position_timestamp_seconds{instance="core-standby"}': CLOCK,
    'tapeline_lag_seconds{consumer="core"}': "0.1x70",
    'tapeline_lag_seconds{consumer="risk"}': "1x70",
    'tapeline_lag_seconds{consumer="market_data"}': "1x70",
    'tapeline_lag_seconds{consumer="audit"}': "10x70",
    'tapeline_refusals_total{reason="insufficient_funds"}': "0+900x70",
    'tapeline_refusals_total{reason="overloaded"}': "7x70",
    'tapeline_refusals_total{reason="outcome_unknown"}': "7x70",
    'tapeline_refusals_total{reason="wrong_token"}': "0+1x70",
    'tapeline_latency_seconds_bucket{stage="order_to_answer",le="0.01"}': "0+1000x70",
    'tapeline_latency_seconds_bucket{stage="order_to_answer",le="1.0"}': "0+1001x70",
    'tapeline_latency_seconds_bucket{stage="order_to_answer",le="+Inf"}': "0+1001x70",
    'tapeline_reconciliation{outcome="differs"}': "0x70",
    'tapeline_reconciliation{outcome="incomplete"}': "0x70",
    "tapeline_reconciliation_timestamp_seconds": "-300+60x70",
    "tapeline_withdrawals_paused": "0x70",
    'tapeline_bad_debt{asset="USDT"}': "0x70",
    'tapeline_insurance_fund{asset="USDT"}': "1000-1x70",
    'tapeline_index_stale{symbol="BTCUSDT-PERP"}': "0x70",
    'tapeline_index_age_seconds{symbol="BTCUSDT-PERP"}': "1x70",
    'tapeline_index_stale{symbol="NEWUSDT-PERP"}': "1x70",  # It has never had one.
    'tapeline_desk_quote_stale{symbol="BTCUSDT-PERP"}': "0x70",
    "tapeline_desk_venue_order_age_seconds": "2x70",
    'tapeline_desk_margin_low{account="hedge"}': "0x70",
    'tapeline_desk_hedge_held{symbol="BTCUSDT-PERP"}': "-1.9x70",
    'tapeline_desk_hedge_wanted{symbol="BTCUSDT-PERP"}': "-2x70",
    "tapeline_desk_held_by_rule": "0x70",
    'tapeline_desk_limit{limit="daily_loss"}': "1000x70",
    'tapeline_desk_limit_used{limit="daily_loss"}': "700x70",
    "tapeline_wallet_stopped_chains": "0x70",
    'tapeline_custody_hot_shortfall{chain="ETH",asset="ETH"}': "0x70",
    'tapeline_wallet_lag_blocks{chain="ETH"}': "3x70",
    'tapeline_custody_scan_height{chain="ETH"}': "0+5x70",
    'tapeline_custody_withdrawal_age_seconds{state="held"}': "80000x70",
    'tapeline_custody_withdrawal_age_seconds{state="review"}': "600x70",
    "tapeline_sockets": "800x70",
    "tapeline_max_sockets": "1000x70",
    "tapeline_slow_sockets_total": "0+1x70",
}
# A fault, as the series that it changes, and what is firing after so many minutes.
FAULTS = [
    ({}, 65, ""),
    ({'tapeline_ready{instance="gateway"}': "0x9"}, 5, "GatewayUnready"),
    ({name: "0x9" for name in HEALTHY if "_ready" in name}, 5, "OrdersRefused"),
    ({name: "_" for name in HEALTHY if "_ready" in name}, 5, "OrdersRefused"),
    ({'tapeline_active{role="sequencer",instance="sequencer"}': "1 0x9"}, 5, "NoActiveSequencer"),
    (
        {
            'tapeline_active{role="sequencer",instance="sequencer"}': "1 0x9",
            'tapeline_active{role="sequencer",instance="sequencer-standby"}': "0 1x9",
        },
        5,
        "",
    ),
    ({name: "0 60x9" for name in HEALTHY if "_position" in name}, 5, "LogStalled"),
    ({'tapeline_position_timestamp_seconds{instance="core-standby"}': "0x9"}, 5, "StandbyBehind"),
    ({'up{job="tapeline",instance="core"}': "0x9"}, 5, "RoleDown"),
    ({'up{job="tapeline",instance="core-standby",optional="true"}': "1 0x9"}, 5, "RoleDown"),
    ({'tapeline_lag_seconds{consumer="core"}': CLOCK}, 5, "CoreBehind"),
    ({'tapeline_lag_seconds{consumer="core"}': "0x4 9"}, 5, ""),
    ({'tapeline_lag_seconds{consumer="risk"}': CLOCK}, 5, "RiskBehind"),
    ({'tapeline_lag_seconds{consumer="market_data"}': CLOCK}, 5, "MarketDataBehind"),
    ({'tapeline_lag_seconds{consumer="gateway"}': CLOCK}, 5, "MarketDataBehind"),
    ({'tapeline_lag_seconds{consumer="audit"}': CLOCK}, 5, "RecordsBehind"),
    ({'tapeline_lag_seconds{consumer="publisher"}': CLOCK}, 5, "RecordsBehind"),
    ({'tapeline_refusals_total{reason="overloaded"}': CLOCK}, 5, "Overloaded"),
    ({'tapeline_refusals_total{reason="outcome_unknown"}': "0 0 1x9"}, 5, "OutcomesUnknown"),
    ({'tapeline_refusals_total{reason="wrong_token"}': CLOCK}, 5, "WrongTokens"),
    ({name: "0+900x9" for name in HEALTHY if 'le="0.01"' in name}, 5, "SlowAnswers"),
    ({'tapeline_reconciliation{outcome="differs"}': "1x9"}, 5, "ReconciliationDiffers"),
    ({'tapeline_reconciliation{outcome="incomplete"}': "1x70"}, 35, "ReconciliationOverdue"),
    ({"tapeline_reconciliation_timestamp_seconds": "0x70"}, 65, "ReconciliationOverdue"),
    ({"tapeline_withdrawals_paused": "1x9"}, 5, "WithdrawalsPaused"),
    ({'tapeline_bad_debt{asset="USDT"}': "0 0.01x9"}, 5, "BadDebt"),
    ({'tapeline_insurance_fund{asset="USDT"}': "1000 400x9"}, 5, "InsuranceFalling"),
    ({'tapeline_index_stale{symbol="BTCUSDT-PERP"}': "1x9"}, 5, "IndexStale"),
    ({'tapeline_open_alerts{kind="wash_trading"}': "1x9"}, 5, "OpenAlerts"),
    ({'tapeline_desk_quote_stale{symbol="BTCUSDT-PERP"}': "1x9"}, 5, "DeskQuoteStale"),
    ({"tapeline_desk_venue_order_age_seconds": CLOCK}, 5, "DeskOrderStuck"),
    ({"tapeline_wallet_stopped_chains": "1x9"}, 5, "ChainStopped"),
    ({'tapeline_desk_margin_low{account="hedge"}': "1x9"}, 5, "DeskMarginLow"),
    ({'tapeline_desk_hedge_held{symbol="BTCUSDT-PERP"}': "-1x9"}, 5, "DeskUnderhedged"),
    ({"tapeline_desk_held_by_rule": "1x9"}, 5, "DeskHeldByRule"),
    ({'tapeline_desk_limit_used{limit="daily_loss"}': "900x9"}, 5, "DeskNearLimit"),
    ({'tapeline_custody_hot_shortfall{chain="ETH",asset="ETH"}': "1x20"}, 16, "HotWalletShort"),
    ({'tapeline_wallet_lag_blocks{chain="ETH"}': "90x9"}, 6, "ScannerBehind"),
    ({'tapeline_custody_scan_height{chain="ETH"}': "1 2x70"}, 65, "ScannerStalled"),
    ({'tapeline_custody_withdrawal_age_seconds{state="signed"}': "8000x20"}, 11, "WithdrawalStuck"),
    ({'tapeline_custody_withdrawal_age_seconds{state="review"}': "8000x20"}, 11, "ReviewWaiting"),
    ({"tapeline_sockets": "950x9"}, 5, "SocketsNearLimit"),
    ({"tapeline_slow_sockets_total": CLOCK}, 5, "SlowReadersDropped"),
]


def promtool(*arguments):
    result = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def case(changes, minutes, alerts):
    series = [{"series": name, "values": values} for name, values in (HEALTHY | changes).items()]
    firing = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": f'{{alertname="{a}"}}', "value": 1} for a in alerts.split()],
    }
    return {
        "name": str(changes),
        "interval": "1m",
        "input_series": series,
        "promql_expr_test": [firing],
    }


def test_each_fault_fires_its_alerts_and_no_others(tmp_path):
    suite = {
        "rule_files": [str(PROMETHEUS / "alerts.yml")],
        "evaluation_interval": "1m",
        "tests": [case(*fault) for fault in FAULTS],
    }
    (path := tmp_path / "faults.yml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", path)


def test_every_rule_has_a_fault_and_a_runbook_entry():
    names = {rule["alert"] for rule in RULES}
    assert names == {alert for *_, alerts in FAULTS for alert in alerts.split()}
    runbook = (ROOT / "docs" / "monitoring.md").read_text()
    assert [name for name in names if f"| `{name}` |" not in runbook] == []


def test_prometheus_takes_the_configuration():
    promtool("check", "config", PROMETHEUS / "prometheus.yml")


def test_every_panel_uses_the_provisioned_data_source():
    provisioned = (GRAFANA / "provisioning" / "datasources" / "prometheus.yml").read_text()
    [source] = yaml.safe_load(provisioned)["datasources"]
    assert {panel["datasource"]["uid"] for panel in PANELS} == {source["uid"]}
