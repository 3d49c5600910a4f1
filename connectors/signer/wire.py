"""One question and its answer, on a connection of their own.

Each end first sends a nonce. Both messages are then sealed with a key made of the shared secret and
the two nonces, so neither can be read, forged, reflected or replayed.
"""

import asyncio
import hmac
import secrets
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from msgspec import DecodeError, Struct, msgpack

from connectors.chains.chain import Signed, Unsigned
from connectors.signer.signer import Wallets

MAX_MESSAGE_BYTES = 1 << 20
TIMEOUT_S = 10
_MIN_SECRET_BYTES = _NONCE_BYTES = 32
_LENGTH_BYTES = 4
_TAG_BYTES = 16


class WireError(OSError):
    pass


class AskWallets(Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    chain: str


class AskSignature(Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    unsigned: Unsigned
    accounts: dict[str, int]


class Answer(Struct, frozen=True, omit_defaults=True):
    """One of the three."""

    wallets: Wallets | None = None
    signed: Signed | None = None
    refusal: str = ""


Question = AskWallets | AskSignature
_decode_question = msgpack.Decoder(Question).decode


def read_question(payload: bytes) -> Question:
    """Raises `ValueError`."""
    try:
        question: Question = _decode_question(payload)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"the request cannot be read: {error}") from None
    return question


def read_secret(path: Path) -> bytes:
    try:
        secret = path.read_bytes().strip()
    except OSError as error:
        raise WireError(f"{path}: {error.strerror}") from None
    if len(secret) < _MIN_SECRET_BYTES:
        raise WireError(f"{path} must hold at least {_MIN_SECRET_BYTES} characters")
    return secret


class Wire:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, key: bytes, side: int
    ) -> None:
        self._reader, self._writer = reader, writer
        self._cipher = ChaCha20Poly1305(key)
        # The key is this connection's alone, and each side seals one message with it.
        self._own, self._other = side.to_bytes(12), (1 - side).to_bytes(12)

    @classmethod
    async def open(
        cls,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        secret: bytes,
        *,
        is_server: bool,
    ) -> Self:
        writer.write(own := secrets.token_bytes(_NONCE_BYTES))
        other = await reader.readexactly(_NONCE_BYTES)
        nonces = own + other if is_server else other + own
        return cls(reader, writer, hmac.digest(secret, b"signer:" + nonces, "sha256"), is_server)

    async def send(self, payload: bytes) -> None:
        sealed = self._cipher.encrypt(self._own, payload, None)
        self._writer.write(len(sealed).to_bytes(_LENGTH_BYTES) + sealed)
        await self._writer.drain()

    async def receive(self) -> bytes:
        length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
        if length > MAX_MESSAGE_BYTES + _TAG_BYTES:
            raise WireError(f"a message is over {MAX_MESSAGE_BYTES} bytes")
        try:
            return self._cipher.decrypt(self._other, await self._reader.readexactly(length), None)
        except InvalidTag:
            raise WireError("the two ends do not have the same secret") from None
