"""The commands over the admin API."""

import json
import re
import shlex
import socket

import pytest
from typer.testing import CliRunner

from tapeline.cli import app
from tapeline.errors import UserError
from tests.running import ENVIRONMENT, tapeline


def invoke(line, *more, **options):
    result = CliRunner().invoke(app, [*shlex.split(line), *more], catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def text(exchange):
    return lambda line: invoke(line, "--data", str(exchange.folder.root))


@pytest.fixture
def run(text):
    return lambda line: json.loads(text(f"{line} --json"))


def test_market_commands(run, text, base):
    added = run(f"market add {base} USDT tick=0.001 lot=0.01 base_scale=9 --auction")
    assert (added["phase"], added["base_scale"], added["band"]) == ("auction", 9, "0.1")
    symbol = added["symbol"]
    changed = run(f"market set {symbol} max_open_orders=5 fee_tiers=0/0.001,-0.0001/0.0005")
    tiers = [{"maker_fee": m, "taker_fee": t} for m, t in [("0", "0.001"), ("-0.0001", "0.0005")]]
    assert changed == added | {"max_open_orders": 5, "fee_tiers": tiers}
    assert re.search("Fee tiers +0/0.001, -0.0001/0.0005", text(f"market show {symbol}"))
    assert run(f"market set {symbol} fee_tiers=")["fee_tiers"] == []
    commands = ["halt", "cancel-only", "auction", "resume"]
    phases = [run(f"market {command} {symbol}")["phase"] for command in commands]
    assert phases == ["halted", "cancel-only", "auction", "trading"]
    assert re.search(f"{symbol} +trading +0.001 +0.01", text("market list"))


def test_account_and_key_commands(run, text):
    account = run("account create --fund USDT=1")["account"]
    assert re.search("USDT +1.00000001 +0", text(f"account fund {account} USDT=1e-8"))
    assert run(f"account freeze {account}")["frozen"]
    assert not run(f"account unfreeze {account}")["frozen"]
    run(f"account set {account} --tier market-maker --fee-tier 2 --trade-group 1")
    assert re.search("no +market-maker +2 +1", text(f"account list --after {account - 1}"))
    assert run(f"account cancel-orders {account} --symbol BTCUSDT") == {"canceled": 0}
    key = run(f"key create {account} --permission read --network ::1 --network 127.0.0.0/8")
    assert re.search(f"{key['api_key']} +read +::1/128, 127.0.0.0/8", text(f"key list {account}"))
    run(f"key revoke {key['api_key']}")
    assert key["api_key"] not in text(f"key list {account}")


def test_an_operator_works_by_url_until_revoked(exchange, run, text):
    made = run("operator create '[/red] :smile: Zoë' --role viewer --role markets")
    assert re.search(r"\[/red\] :smile: Zoë +markets, viewer", text("operator list"))
    line, token = f"market list --url {exchange.url}", {"TAPELINE_TOKEN": made["token"]}
    assert "BTCUSDT" in invoke(line, env=token)
    run(f"operator revoke {made['key']}")
    result = tapeline(*line.split(), env=ENVIRONMENT | token)
    assert result.returncode == 1
    assert result.stderr == "tapeline: the token is missing, wrong or revoked\n"


@pytest.mark.parametrize(
    ("line", "token", "cause"),
    [
        ("market list", "", "either --data"),
        ("market list --data {data} --url {url}", "", "either --data"),
        ("market list --url {url}", "", "TAPELINE_TOKEN must hold"),
        ("market list --url {url}", "ab\ncd", "TAPELINE_TOKEN must hold"),
        ("market list --url 127.0.0.1:{port}", "ab", "--url must be"),
        ("market list --url http://0.0.0.0:{port}", "ab", "--url must be"),
        ("market list --url http://[", "ab", "--url must be"),
        ("market list --url {url}/elsewhere", "ab", "answered 404"),
        ("market halt 'BTCUSDT?x y' --data {data}", "", "no market 'BTCUSDT?x y'"),
        ("market set BTCUSDT band --data {data}", "", "TERM=VALUE"),
        ("market set BTCUSDT band=0 band=1 --data {data}", "", "twice"),
        ("market add SOL USDT tick=1 --data {data}", "", "lot: Field required"),
        ("operator create \udcff --role viewer --data {data}", "", "not valid text"),
    ],
    ids=ascii,
)
def test_a_bad_command_names_its_cause(exchange, line, token, cause):
    line = line.format(data=exchange.folder.root, url=exchange.url, port=exchange.port)
    with pytest.raises(UserError, match=re.escape(cause)):
        invoke(line, env={"TAPELINE_TOKEN": token})


def test_a_payment_with_no_answer_gives_the_key_to_repeat_it_with():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        line = f"futures insure 1 USDT=1 --url http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(UserError, match=r"did not answer.* --idempotency-key \w{16}$"):
            invoke(line, env={"TAPELINE_TOKEN": "ab"})


def test_a_perpetual_is_listed_changed_marked_and_insured(run, text, exchange, base):
    symbol = f"{base}USDT-PERP"
    listed = run(f"market add {base} USDT tick=0.01 lot=0.01 --perpetual")
    assert (listed["symbol"], listed["taker_fee"], listed["band"]) == (symbol, "0.0005", "0.02")
    changed = run(f"market set {symbol} margin_tiers=1000/10/0.02,9000/2/0.1 interest=0.0003")
    tiers = [tuple(tier.values()) for tier in changed["margin_tiers"]]
    assert tiers == [("1000", 10, "0.02"), ("9000", 2, "0.1")]
    assert changed == listed | {"margin_tiers": changed["margin_tiers"], "interest": "0.0003"}
    run(f"sandbox index {symbol} 12.5")
    assert re.search(rf"{symbol} +12.5 +12.5 +pinned .* no +0.0003 ", text("futures marks"))
    giver, [before] = exchange.account(USDT=10).account, run("futures insurance")
    [after] = run(f"futures insure {giver} USDT=7")
    assert int(after["insurance_fund"]) - int(before["insurance_fund"]) == 7
    assert run(f"futures positions {giver}") == []
    for line, cause in [
        (f"futures insure {giver} USDT=4", "insufficient funds"),
        (f"futures insure {giver} BTC=1", "no perpetual settles in BTC"),
        (f"market set {symbol} margin_tiers=1000/10", "margin_tiers.0.maintenance"),
        (f"market set {symbol} margin_tiers=1000/100/0.01", "below its initial margin"),
        (f"market set {symbol} band=0", "needs a price band"),
        ("market set BTCUSDT interest=0", "interest: only a perpetual has this"),
    ]:
        with pytest.raises(UserError, match=cause):
            run(line)


def test_withdrawals_are_paused_and_resumed(run, exchange):
    assert run("withdrawals pause --reason 'a drill'")["reason"] == "a drill"
    assert run("withdrawals status")["paused"]
    assert exchange.get("/health")[1]["withdrawals_paused"]
    assert not run("withdrawals resume")["paused"]
    assert not exchange.get("/health")[1]["withdrawals_paused"]
    # Another test lists a dealer market, whose empty reserve raises an alert a moment later.
    assert {alert["kind"] for alert in run("alerts")} <= {"desk"}
