"""Unsigned transactions, as a wallet worker would draft them, and a signer to put them to."""

import msgspec
from embit.psbt import PSBT
from embit.script import Script
from embit.transaction import Transaction, TransactionInput, TransactionOutput

from connectors.chains.chain import Unsigned
from connectors.chains.evm.transfer import Transfer, call_of, change_of, claim_of
from connectors.chains.settings import ChainSettings, TokenSettings
from connectors.chains.utxo.networks import NETWORKS
from connectors.signer.keyring import Keyring
from connectors.signer.keystore import Seed
from connectors.signer.local import LocalSigner
from connectors.signer.policy import Policy
from connectors.signer.profile import Profile
from connectors.signer.settings import ChainLimits
from connectors.signer.tally import Tally
from schemas.custody_notes import CoinChange, Token

ETHER, GWEI, COIN = 10**18, 10**9, 10**8
STRANGER, USDT = "0x" + "11" * 20, "0x" + "22" * 20
GENESIS = {network.name: genesis for genesis, network in NETWORKS.items()}
HOT_SEED, COLD_SEED = Seed("hot", secret=b"h" * 32), Seed("cold", secret=b"c" * 32)

_URL = "http://127.0.0.1:1"  # A signer never calls it.
_OWN = TokenSettings("0.001", "0.01", (100,))
_TOKEN = TokenSettings(1, 2, (100,), contract=USDT, decimals=6)
EVM = ChainSettings("evm", {"USDT": _TOKEN, "ETH": _OWN}, _URL)
UTXO = ChainSettings("utxo", {"BTC": _OWN}, _URL)
CHAIN_TABLES = f"""
[chains.ETH]
kind = "evm"
url = "{_URL}"
tokens.ETH = {{ fee = 0.001, minimum = 0.01, daily = [100] }}
"""


def local_signer(folder, chain="ETH", clock_s=lambda: 0, network=None, **limits):
    """For a public network, unless another is given."""
    settings, public = {"ETH": (EVM, "1"), "BTC": (UTXO, GENESIS["Bitcoin"])}[chain]
    profile = Profile(settings, network or public)
    policy = Policy(profile, msgspec.convert(limits, ChainLimits))
    colds = {chain: Keyring(COLD_SEED, profile).cold}
    return LocalSigner(HOT_SEED, {chain: policy}, colds, Tally(folder / "tally"), clock_s)


def transfer(source, to, atoms, nonce=0, *, contract="", rate=GWEI, chain_id=1):
    token = Token(7, 18, contract, 0, 0, (), 0, 0)
    body = Transfer(chain_id, nonce, 1, rate, 100_000, *call_of(token, to, atoms)).body()
    return Unsigned("ETH", body, (change_of(source, 7, atoms),), (claim_of(source, nonce),))


def spend(sources, outputs):
    """On Bitcoin. Both are pairs of an address and atoms."""

    def paying(pairs):
        script_of = NETWORKS[GENESIS["Bitcoin"]].script_of
        return [TransactionOutput(atoms, Script(script_of(to))) for to, atoms in pairs]

    parent = Transaction(vin=[TransactionInput(b"p" * 32, 0)], vout=paying(sources))
    inputs = [TransactionInput(parent.txid(), index) for index in range(len(sources))]
    psbt = PSBT(Transaction(vin=inputs, vout=paying(outputs)))
    for each in psbt.inputs:
        each.non_witness_utxo = parent
    coins = tuple(
        CoinChange(f"{parent.txid().hex()}:{index}", address, 3, str(atoms))
        for index, (address, atoms) in enumerate(sources)
    )
    return Unsigned("BTC", psbt.serialize(), coins, tuple(each.coin for each in coins))
