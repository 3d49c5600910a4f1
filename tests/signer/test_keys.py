import itertools

import pytest
from embit.bip32 import HDKey
from eth_account import Account
from eth_account.hdaccount import key_from_seed, seed_from_mnemonic

from connectors.signer.addresses import deposit_address
from connectors.signer.keyring import Keyring
from connectors.signer.keystore import Seed, combine, open_keystore, seal, split
from connectors.signer.profile import Profile
from streams.files import write_secret
from tests.signer.drafts import COLD_SEED, EVM, GENESIS, HOT_SEED, STRANGER, UTXO

PASSPHRASE = b"twelve or more"


def test_evm_keys_are_those_that_eth_account_derives():
    def theirs(seed, path):
        return Account.from_key(key_from_seed(seed.secret, f"m/44'/60'/{path}"))

    keyring = Keyring(HOT_SEED, profile := Profile(EVM, "1"))
    wallets = keyring.wallets(STRANGER)
    assert wallets.hot == theirs(HOT_SEED, "1'/0/0").address
    assert wallets.warm == theirs(HOT_SEED, "2'/0/0").address
    assert Keyring(COLD_SEED, profile).cold == theirs(COLD_SEED, "0'/0/0").address
    for account in (0, 1, 100_000, 2**31 - 1):
        expected = theirs(HOT_SEED, f"0'/0/{account}")
        assert deposit_address(profile.scheme, wallets.deposit_key, account) == expected.address
        assert keyring.private_key(expected.address, account) == expected.key


def test_bitcoin_addresses_are_those_of_bip_84():
    seed = Seed("hot", secret=seed_from_mnemonic("abandon " * 11 + "about", ""))
    keyring = Keyring(seed, profile := Profile(UTXO, GENESIS["Bitcoin"]))
    assert [deposit_address(profile.scheme, keyring.deposit_key, n) for n in (0, 1)] == [
        "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu",
        "bc1qnjg0jd8228aq7egyzacy8cys3knf9xvrerkf9g",
    ]


def test_a_test_network_shares_no_key_with_a_main_one():
    names = ("Bitcoin", "Litecoin", "Bitcoin regtest")
    assert len({Keyring(HOT_SEED, Profile(UTXO, GENESIS[n])).deposit_key for n in names}) == 3


def test_a_deposit_address_needs_a_public_key_and_a_customer():
    scheme, root = Profile(EVM, "1").scheme, HDKey.from_seed(HOT_SEED.secret)
    for key, account, cause in [
        (root.to_base58(), 1, "is private"),
        ("xpub0", 1, "not an extended public key"),
        (root.to_public().to_base58(), -1, "no deposit address"),
        (root.to_public().to_base58(), 2**31, "no deposit address"),
    ]:
        with pytest.raises(ValueError, match=cause):
            deposit_address(scheme, key, account)


@pytest.mark.parametrize("profile", [(EVM, "1"), (EVM, "11155111"), (UTXO, GENESIS["Litecoin"])])
def test_a_sandbox_seed_has_no_keys_on_a_public_network(profile):
    with pytest.raises(ValueError, match="never sign for a public network"):
        Keyring(Seed("hot", is_sandbox=True), Profile(*profile))


def test_the_cold_address_cannot_be_the_signers_own():
    keyring = Keyring(HOT_SEED, Profile(EVM, "1"))
    for own in (*keyring.addresses, keyring.cold):
        with pytest.raises(ValueError, match="another seed"):
            keyring.wallets(own)


def test_a_keystore_opens_only_unchanged_private_and_with_its_passphrase(tmp_path):
    def opened(name, content, passphrase=PASSPHRASE + b"\n"):
        write_secret(tmp_path / name, content)
        write_secret(tmp_path / f"{name}.pass", passphrase)
        return open_keystore(tmp_path / name, tmp_path / f"{name}.pass")

    content = seal(seed := Seed("hot", is_sandbox=True), PASSPHRASE)
    assert opened("whole", content) == seed
    assert repr(seed.secret) not in repr(seed)
    (tmp_path / "whole").chmod(0o640)
    for cause, *case in [
        ("open to other users", "whole", content),
        ("does not open", "wrong", content, b"another passphrase"),
        ("under 12", "short", content, b"short"),
        ("does not open", "made-real", content.replace(b'sandbox":true', b'sandbox":false')),
        ("not a keystore", "cut", content[:-9]),
    ]:
        with pytest.raises(ValueError, match=cause):
            opened(*case)


def test_any_enough_shares_make_the_seed_and_others_say_why_not():
    shares, others = split(COLD_SEED, 2, 3), split(HOT_SEED, 2, 3)
    for chosen in [*itertools.combinations(shares, 2), shares]:
        assert combine(chosen, "cold") == COLD_SEED
    for chosen, cause in [
        ([shares[0], shares[0]], "takes 2 different shares"),
        ([shares[0], others[1]], "of one backup"),
        ([shares[0], shares[1].rpartition(" ")[0]], "^share 2 has a wrong or missing word$"),
        ([], "of one backup"),
    ]:
        with pytest.raises(ValueError, match=cause):
            combine(chosen, "cold")
    with pytest.raises(ValueError, match="sandbox"):
        split(Seed("hot", is_sandbox=True), 2, 3)
