import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from connectors.chains.chain import Network
from connectors.wallet.books import Halt
from connectors.wallet.shares import Holdings, Policy, moves, refill_atoms
from schemas.codes import Wallet
from schemas.custody_notes import ConfigureChain
from tapeline.custody.chains import check_chains, with_evm
from tapeline.errors import UserError
from tapeline.plan import Config, read_config
from tests.wallet.stand import COIN, USDT, Stand

TABLE = """
[chains.ETH]
kind = "evm"
url = "http://127.0.0.1:1"
[chains.ETH.tokens.ETH]
fee = 0.001
minimum = 0.01
daily = [5]
"""


def config_of(tmp_path, text):
    (path := tmp_path / "tapeline.toml").write_text(text)
    return read_config(path)


def test_the_defaults_are_cautious(tmp_path):
    config = config_of(tmp_path, TABLE)
    chain = config.chains["ETH"]
    assert (chain.confirmations, chain.new_address_wait_s) == (12, 86_400)
    assert (chain.tokens["ETH"].review, chain.tokens["ETH"].hot_ppm) == (0, 50_000)
    with pytest.raises(UserError, match="needs cold"):
        check_chains(config, sandbox=False)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("127.0.0.1:1", "me:hunter2@127.0.0.1:1", r"\$\.url"),
        ('url = "http://127.0.0.1:1"', "", "either url or url_file"),
        ("fee = 0.001", "fee = 0.01", "minimum must be above the fee"),
        ("fee = 0.001", "fee = -1", r"\.fee"),
        ("[5]", "[5]\nhot_share = 0.9", "at most 1"),
        ("[5]", "[5]\nreview = 2\nsecond_review = 1", "must not be below review"),
        ("[5]", '[5]\ncontract = "0x1"\ndecimals = 6', "exactly one"),
        ("[5]", "[5]\nweekly = 1", "unknown field `weekly`"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        config_of(tmp_path, TABLE.replace(old, new))
    assert "hunter2" not in str(refusal.value)


def test_the_evm_flag_takes_a_plain_url_and_a_sandbox():
    with pytest.raises(UserError, match="is for a sandbox"):
        with_evm(Config(), "http://127.0.0.1:1", sandbox=False)
    with pytest.raises(UserError, match="must be like"):
        with_evm(Config(), "127.0.0.1:1", sandbox=True)


def test_a_restart_logs_new_rules_and_refuses_another_identity(anvil):
    stand = Stand(anvil, token=anvil.deploy_token())
    stand.restart()
    stand.settings = good = replace(stand.settings, confirmations=3)
    stand.restart()
    assert [note.chain.confirmations for note in stand.logged(ConfigureChain)] == [2, 3]
    coin, token = good.tokens[COIN], good.tokens[USDT]
    for changes, cause in [
        ({"tokens": {COIN: coin}}, "lack a token"),
        ({"tokens": {COIN: coin, USDT: replace(token, decimals=18)}}, "cannot change"),
        ({"tokens": {COIN: coin, USDT: token, "DOGE": token}}, "no market has the asset DOGE"),
        ({"cold": anvil.new_address()}, "cold address must stay"),
    ]:
        stand.settings = replace(good, **changes)
        with pytest.raises(Halt, match=cause):
            stand.restart()
    stand.node.network = lambda: Network("1337", False)
    with pytest.raises(Halt, match="on network 1337, but the log's is 31337"):
        stand.restart()


@given(*[st.integers(0, 10**4)] * 4, st.integers(1, 50), st.integers(0, 50), st.integers(1, 200))
def test_moves_come_to_rest_with_what_is_owed_at_hand(
    hot, warm, cold, owed, hot_pc, warm_pc, least
):
    policy = Policy(hot_pc * 10_000, warm_pc * 10_000, least)
    held = {Wallet.HOT: hot, Wallet.WARM: warm, Wallet.COLD: cold}
    for _ in range(4):
        for source, destination, atoms in moves(Holdings(*held.values(), owed), policy):
            moved = held[source] if atoms is None else atoms
            assert source != Wallet.COLD
            assert least <= moved <= held[source]
            held[source] -= moved
            held[destination] += moved
    rest = Holdings(*held.values(), owed)
    assert not moves(rest, policy)
    if owed + least <= hot + warm + cold:
        assert rest.hot + least > owed or refill_atoms(rest, policy)
