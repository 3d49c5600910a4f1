"""The signer as a process, and the key commands."""

import socket
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from eth_account import Account
from msgspec import json

from connectors.chains.chain import Signed
from connectors.signer.client import RemoteSigner
from connectors.signer.signer import Refused, SignerUnavailable
from connectors.signer.wire import MAX_MESSAGE_BYTES
from tapeline.custody.keystores import create, recover, write_shares
from tapeline.custody.signing import secret_file, signer_address, signer_of
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.plan import Plan, read_config
from tapeline.processes.signer import open_signer
from tapeline.recovery.backup import back_up, restore
from tests.running import Running, eventually, output_of, role_process, tapeline
from tests.signer.drafts import CHAIN_TABLES, ETHER, STRANGER, transfer

MAINNET = '[signer.chains.ETH]\nnetwork = "1"\n'


@pytest.fixture(autouse=True)
def _leave_this_process_as_it_is(monkeypatch):
    monkeypatch.setattr("tapeline.custody.keystores.guard_memory", lambda: None)


def plan_of(tmp_path, tables="", *, sandbox, data="data"):
    (config := tmp_path / "tapeline.toml").write_text(CHAIN_TABLES + tables)
    return Plan(str(tmp_path / data), sandbox, read_config(config))


def wallets_of(signer):
    def answered():
        with suppress(SignerUnavailable):
            return signer.wallets("ETH")

    return eventually(answered)


@contextmanager
def signer_process(plan):
    """As `serve` starts it. It ends by kill -9."""
    with role_process("signer", plan) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_real_signer_on_tcp_keeps_its_count_through_a_kill(tmp_path, capsys):
    create(tmp_path / "hot.json", tmp_path / "passphrase", "hot")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    tables = f'cold = "0x{"33" * 20}"\n{capsys.readouterr().out}address = "{host}:{port}"\n'
    plan = plan_of(tmp_path, tables + MAINNET + "per_day.ETH = 1.5", sandbox=False)
    signer = signer_of(plan)
    with signer_process(plan) as process:
        hot = wallets_of(signer).hot
        signed = signer.sign(transfer(hot, STRANGER, ETHER), {})
        assert Account.recover_transaction(signed.raw) == hot
        limits = Path(f"/proc/{process.pid}/limits").read_text()
        assert "Max core file size 0 0" in " ".join(limits.split())

        (tmp_path / "other").write_text("x" * 32)
        with pytest.raises(SignerUnavailable):
            RemoteSigner(signer_address(plan), tmp_path / "other").wallets("ETH")
        with socket.create_connection((host, port), timeout=5) as caller:
            caller.sendall(bytes(32) + (2 * MAX_MESSAGE_BYTES).to_bytes(4))
            assert len(caller.makefile("rb").read()) == 32  # Its nonce, and it hangs up.
    with signer_process(plan) as process:
        wallets_of(signer)
        assert signer.sign(transfer(hot, STRANGER, ETHER), {}) == signed
        with pytest.raises(Refused, match=r"per_day\.ETH"):
            signer.sign(transfer(hot, STRANGER, ETHER, nonce=1), {})
        process.terminate()
        assert process.wait(30) == 0
    kept = {path.suffix for path in plan.folder.signer_dir.iterdir()}
    assert kept == {".keystore", ".sqlite", ""}
    (plan.folder.signer_dir / "signed.sqlite").write_bytes(b"damaged" * 99)
    with pytest.raises(UserError, match="the count of what was signed"):
        open_signer(plan)


def test_a_sandbox_makes_its_own_keys_and_a_backup_keeps_them(tmp_path, anvil):
    plan = plan_of(tmp_path, sandbox=True)
    with Running(tmp_path / "data", "--evm", anvil.url):
        wallets = wallets_of(signer_of(plan))
        signer_of(plan).sign(transfer(wallets.hot, STRANGER, ETHER, chain_id=31337), {})
        with pytest.raises(Refused, match="another chain"):
            signer_of(plan).sign(transfer(wallets.hot, STRANGER, ETHER), {})
        assert {path.stat().st_mode & 0o077 for path in plan.folder.signer_dir.iterdir()} == {0}
        back_up(plan.folder, tmp_path / "backup")
    assert not (tmp_path / "backup" / "signer" / secret_file(plan).name).exists()
    restore(tmp_path / "backup", DataFolder(tmp_path / "again"))
    assert open_signer(plan_of(tmp_path, sandbox=True, data="again")).wallets("ETH") == wallets

    own = (
        '[signer]\nkeystore = "data/signer/hot.keystore"\n'
        'passphrase_file = "data/signer/sandbox.passphrase"\n'
    )
    for cause, tables, sandbox in [
        ("never sign for a public network", MAINNET, True),
        ("is a sandbox's keystore", own + MAINNET, False),
        ("must stay offline", own.replace("hot", "cold"), True),
        ("needs a keystore", MAINNET, False),
        ("state its network", own, False),
        ("not among its tokens", MAINNET + "per_day.BTC = 1", False),
    ]:
        with pytest.raises(UserError, match=cause):
            open_signer(plan_of(tmp_path, tables, sandbox=sandbox))


def test_a_cold_seed_comes_back_from_its_shares_and_signs_only_when_told_to(tmp_path, capsys):
    first, keystore, passphrase = (tmp_path / name for name in ("first", "cold", "passphrase"))
    create(first, passphrase, "cold")
    fingerprint = capsys.readouterr().out.splitlines()[0]
    with pytest.raises(UserError, match="never replaced"):
        create(first, passphrase, "cold")
    write_shares(first, passphrase, tmp_path / "shares", 2, 3)
    recover(keystore, passphrase, "cold", sorted((tmp_path / "shares").iterdir())[1:])
    assert fingerprint in capsys.readouterr().out

    plan_of(tmp_path, MAINNET, sandbox=False)
    flags = ("--passphrase-file", passphrase, "--config", tmp_path / "tapeline.toml")
    cold = tomllib.loads(output_of("wallet", "addresses", first, *flags))["chains"]["ETH"]["cold"]
    unsigned, signed = tmp_path / "unsigned.json", tmp_path / "signed.json"
    unsigned.write_bytes(json.encode(transfer(cold, STRANGER, 3 * ETHER)))
    command = ("wallet", "sign", unsigned, signed, "--keystore", keystore, *flags)
    declined = tapeline(*command, input="\n")
    assert f"3.000000000000000000 ETH to {STRANGER}" in declined.stdout
    assert (declined.returncode, signed.exists()) == (1, False)
    output_of(*command, input="y\n")
    assert Account.recover_transaction(json.decode(signed.read_bytes(), type=Signed).raw) == cold
