"""Argon2 hashes, sealed under the master key before they are logged."""

import asyncio
import secrets
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from cryptography.fernet import Fernet
from starlette.exceptions import HTTPException

from api.keys import password_sealing_key

MAX_HASHING = 2  # Each takes 64 MiB.
MAX_WAITING = 32

Result = TypeVar("Result")


class Passwords:
    def __init__(self, master_key: bytes) -> None:
        self._seal = Fernet(password_sealing_key(master_key))
        self._hasher = PasswordHasher(parallelism=1)  # More lanes would take the sequencer's core.
        self._threads = ThreadPoolExecutor(MAX_HASHING, "argon2")
        self._waiting = 0

    async def sealed_hash(self, password: str) -> str:
        hashed = await self._in_turn(lambda: self._hasher.hash(_normal(password)))
        return self._seal.encrypt(hashed.encode()).decode()

    async def matches(self, password: str, sealed_hash: str | None) -> bool:
        """With no hash it takes as long, so that the time does not tell which names exist."""
        return await self._in_turn(lambda: self._matches(_normal(password), sealed_hash))

    def _matches(self, password: str, sealed_hash: str | None) -> bool:
        decoy = self._decoy
        try:
            hashed = decoy if sealed_hash is None else self._seal.decrypt(sealed_hash).decode()
            return self._hasher.verify(hashed, password)
        except VerifyMismatchError:
            return False

    @cached_property
    def _decoy(self) -> str:
        return self._hasher.hash(secrets.token_hex())

    async def _in_turn(self, work: Callable[[], Result]) -> Result:
        if self._waiting >= MAX_WAITING:
            raise HTTPException(503, "too many passwords are being checked; try again shortly")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            self._waiting -= 1


def _normal(password: str) -> str:
    """Keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFKC", password)
