"""What a person does with a keystore: make it, back it up, and sign with it offline."""

import secrets
from pathlib import Path

from msgspec import json
from typer import confirm

from connectors.chains.chain import Unsigned
from connectors.signer.keyring import Keyring
from connectors.signer.keystore import (
    Kind,
    Seed,
    combine,
    guard_memory,
    open_keystore,
    read_passphrase,
    read_private,
    seal,
    split,
)
from connectors.signer.profile import Profile, Reading
from schemas.amounts import format_units
from streams.files import write_secret
from tapeline.custody.policies import policies_of, told_plainly
from tapeline.custody.transaction_files import read_transaction
from tapeline.errors import UserError
from tapeline.files import check_new
from tapeline.plan import read_config


@told_plainly()
def create(path: Path, passphrase_file: Path, kind: Kind) -> None:
    guard_memory()
    _store(Seed(kind), path, passphrase_file)
    print("# Back it up with `tapeline wallet split` before any money reaches it.")


@told_plainly()
def recover(path: Path, passphrase_file: Path, kind: Kind, share_files: list[Path]) -> None:
    guard_memory()
    text = b"\n".join(map(read_private, share_files)).decode(errors="replace")
    _store(combine(filter(str.strip, text.splitlines()), kind), path, passphrase_file)


def _store(seed: Seed, path: Path, passphrase_file: Path) -> None:
    check_new(path)
    write_secret(passphrase_file, secrets.token_hex(32).encode() + b"\n")
    write_secret(path, content := seal(seed, read_passphrase(passphrase_file)))
    if path.read_bytes() != content:
        raise UserError(f"{path} exists, and is never replaced")
    print(f"# A {seed.kind} keystore, with the fingerprint {seed.fingerprint}.")
    if seed.kind == "cold":
        print("# `tapeline wallet addresses` prints each chain's `cold`, for the configuration.")
        return
    print("[signer]")
    for name, file in (("keystore", path), ("passphrase_file", passphrase_file)):
        print(name, "=", json.encode(str(file.absolute())).decode())


@told_plainly()
def write_shares(path: Path, passphrase_file: Path, to: Path, threshold: int, count: int) -> None:
    check_new(to)
    seed = _open(path, passphrase_file)
    for number, share in enumerate(split(seed, threshold, count), 1):
        write_secret(to / f"share-{number}.txt", share.encode() + b"\n")
    print(f"Any {threshold} of the {count} shares in {to} make the seed {seed.fingerprint}.")
    print("Give each to a different keeper, and leave none here.")


@told_plainly()
def print_addresses(path: Path, passphrase_file: Path, config: Path) -> None:
    seed = _open(path, passphrase_file)
    for name, profile in _profiles(config, seed).items():
        keyring = Keyring(seed, profile)
        print(f"[chains.{name}]")
        if seed.kind == "cold":
            print(f'cold = "{keyring.cold}"')
        else:
            for wallet, address in zip(("hot", "warm"), keyring.addresses, strict=True):
                print(f"# {wallet}: {address}")
            print(f"# deposit key: {keyring.deposit_key}")


@told_plainly()
def sign_offline(
    source: Path, target: Path, path: Path, passphrase_file: Path, config: Path
) -> None:
    check_new(target)
    unsigned, seed = read_transaction(source, Unsigned), _open(path, passphrase_file)
    if seed.kind != "cold":
        raise UserError(f"{path} is a hot keystore, which signs only within the signer's limits")
    if (profile := _profiles(config, seed).get(unsigned.chain)) is None:
        raise UserError(f"{config} has no chain {unsigned.chain!r}")
    keyring, reading = Keyring(seed, profile), profile.read(unsigned)
    key = keyring.private_key(cold := keyring.cold)
    if key is None or {source.address for source in unsigned.sources} != {cold}:
        raise UserError(f"{source} is not from this keystore's address, {cold}")
    print(f"On {unsigned.chain} (network {profile.network}), from {cold}:")
    _print_reading(reading, profile, cold)
    confirm("Sign it?", abort=True)
    signed = reading.scheme.sign(unsigned, lambda _: key)
    write_secret(target, json.encode(signed) + b"\n")
    print(f"Signed {signed.hash}, in {target}")


def _print_reading(reading: Reading, profile: Profile, cold: str) -> None:
    def amount(atoms: int | None, asset: str) -> str:
        decimals = profile.settings.decimals_of(asset)
        return f"{'all' if atoms is None else format_units(atoms, decimals)} {asset}"

    for address, asset, atoms in reading.payouts:
        print(f"  {amount(atoms, asset)} to {address}{' (change)' if address == cold else ''}")
    print(f"  a fee of at most {amount(reading.max_fee_atoms, profile.own_asset)}")


def _profiles(config: Path, seed: Seed) -> dict[str, Profile]:
    if not (policies := policies_of(read_config(config), sandbox=seed.is_sandbox)):
        raise UserError(f"{config} has no [chains] table")
    return {name: policy.profile for name, policy in policies.items()}


def _open(path: Path, passphrase_file: Path) -> Seed:
    guard_memory()
    return open_keystore(path, passphrase_file)
