"""A seed at rest: encrypted under a passphrase, or split into SLIP-39 shares."""

import ctypes
import os
import resource
import secrets
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from embit.bip32 import HDKey
from msgspec import DecodeError, Meta, Struct, json
from shamir_mnemonic import MnemonicError, Share, combine_mnemonics, generate_mnemonics

Kind = Literal["hot", "cold"]

MIN_PASSPHRASE_BYTES = 12
MAX_FILE_BYTES = 1 << 16
_SEED_BYTES = 32
_SALT_BYTES = 16
_NONCE = bytes(12)  # Each salt is new, so each key seals one message.
_PR_SET_DUMPABLE = 4


@dataclass(frozen=True)
class Seed:
    kind: Kind
    is_sandbox: bool = False
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(_SEED_BYTES), repr=False)

    @property
    def fingerprint(self) -> str:
        """BIP-32's, of the root key."""
        return bytes(HDKey.from_seed(self.secret).my_fingerprint).hex()


class _Header(Struct, frozen=True, forbid_unknown_fields=True):
    """In the clear, but the seed does not open if any of it is changed."""

    format: Literal[1]
    kind: Kind
    is_sandbox: bool
    fingerprint: str
    salt: Annotated[bytes, Meta(min_length=_SALT_BYTES, max_length=_SALT_BYTES)]

    def cipher(self, passphrase: bytes) -> ChaCha20Poly1305:
        # The second of RFC 9106's recommendations. Memory is in KiB.
        argon2 = Argon2id(salt=self.salt, length=32, iterations=3, lanes=4, memory_cost=64 << 10)
        return ChaCha20Poly1305(argon2.derive(passphrase))


class _Keystore(Struct, frozen=True, forbid_unknown_fields=True):
    header: _Header
    sealed_seed: bytes


def guard_memory() -> None:
    """No core dump, and no debugger or /proc/PID/mem for other processes of the same user."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0)):
        raise OSError(ctypes.get_errno(), "cannot turn off core dumps")


def seal(seed: Seed, passphrase: bytes) -> bytes:
    """The content of a keystore."""
    salt = secrets.token_bytes(_SALT_BYTES)
    header = _Header(1, seed.kind, seed.is_sandbox, seed.fingerprint, salt)
    sealed = header.cipher(passphrase).encrypt(_NONCE, seed.secret, json.encode(header))
    return json.encode(_Keystore(header, sealed)) + b"\n"


def open_keystore(path: Path, passphrase_file: Path) -> Seed:
    """Raises `ValueError`."""
    try:
        keystore = json.decode(read_private(path), type=_Keystore)
    except (DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not a keystore: {error}") from None
    header = keystore.header
    cipher = header.cipher(read_passphrase(passphrase_file))
    try:
        secret = cipher.decrypt(_NONCE, keystore.sealed_seed, json.encode(header))
    except InvalidTag:
        raise ValueError(
            f"{passphrase_file} does not open {path}: it is another's, or the keystore was changed"
        ) from None
    return Seed(header.kind, header.is_sandbox, secret)


def read_passphrase(path: Path) -> bytes:
    if len(passphrase := read_private(path).rstrip(b"\r\n")) < MIN_PASSPHRASE_BYTES:
        raise ValueError(f"the passphrase in {path} is under {MIN_PASSPHRASE_BYTES} characters")
    return passphrase


def read_private(path: Path) -> bytes:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise ValueError(f"{path} is open to other users: chmod 600 it")
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over {MAX_FILE_BYTES} bytes")
    return content


def split(seed: Seed, threshold: int, count: int) -> list[str]:
    if seed.is_sandbox:  # Shares hold the seed alone, so it would come back as a real one.
        raise ValueError("a sandbox's seed is not split: `tapeline backup` keeps it")
    if not 2 <= threshold <= count:
        raise ValueError("the threshold must be at least 2, and at most the number of shares")
    return list(generate_mnemonics(1, [(threshold, count)], seed.secret)[0])


def combine(shares: Iterable[str], kind: Kind) -> Seed:
    """Raises `ValueError`, which repeats no word of a share."""
    distinct = set()
    for number, words in enumerate(shares, 1):
        try:
            distinct.add(Share.from_mnemonic(words))
        except MnemonicError:
            raise ValueError(f"share {number} has a wrong or missing word") from None
    if len({share.common_parameters() for share in distinct}) != 1:
        raise ValueError("give shares of one backup, each on a line")
    if len(distinct) < (threshold := next(iter(distinct)).member_threshold):
        raise ValueError(f"it takes {threshold} different shares, not {len(distinct)}")
    try:
        secret = combine_mnemonics(share.mnemonic() for share in list(distinct)[:threshold])
    except MnemonicError:
        raise ValueError("these shares do not make a seed") from None
    return Seed(kind, secret=secret)
