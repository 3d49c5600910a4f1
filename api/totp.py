"""An account's second factor: the six-digit codes of RFC 6238, from an authenticator app."""

import secrets
import time
from base64 import b32encode

from api.keys import totp_key
from api.rate_limits import GUESS_PERIOD_S, RateLimitedError
from api.service import RefusedError, Service
from engine.admission.request import operate
from schemas.codes import Reason
from schemas.custody_notes import SetTotp

MAX_WRONG_CODES = 5  # For each account, in a period.


class Totp:
    """A bad code raises `RefusedError`. After too many, any code raises `RateLimitedError`.

    What is logged is `nonce:step`, so that the code which confirmed a secret is spent too.
    """

    def __init__(self, service: Service, master_key: bytes) -> None:
        self._service = service
        self._custody = service.view.registry.custody
        self._master_key = master_key

    def is_enrolled(self, account: int) -> bool:
        return account in self._custody.totps

    def offer(self, account: int) -> tuple[str, str, str]:
        """A new nonce, its secret, and that as a URI for a QR code. Nothing is kept."""
        from pyotp import TOTP

        nonce = secrets.token_hex(16)
        secret = self._secret(account, nonce)
        uri = TOTP(secret).provisioning_uri(f"account {account}", issuer_name="Tapeline")
        return nonce, secret, uri

    async def enrol(self, account: int, nonce: str, code: str) -> None:
        """Take up an offer. It guards against a stolen API key, so no such key may lead here."""
        await self._log(account, f"{nonce}:{self._step_of(account, nonce, code)}")

    async def issue(self, account: int, operator: str) -> tuple[str, str]:
        """Enrol a new secret on an operator's word. Gives it, and its URI."""
        nonce, secret, uri = self.offer(account)
        await set_totp(self._service, SetTotp(account, f"{nonce}:0", operator=operator))
        return secret, uri

    async def remove(self, account: int, code: str) -> None:
        self.check(account, code)
        await self._log(account, "")

    def check(self, account: int, code: str) -> int:
        """The 30-second step of an enrolled account's code. Logging a withdrawal spends it."""
        nonce, _, first_step = self._custody.totps[account].nonce.partition(":")
        step = self._step_of(account, nonce, code)
        if step <= max(int(first_step), self._custody.withdrawals.totp_steps.get(account, 0)):
            raise RefusedError(Reason.BAD_SECOND_FACTOR)
        return step

    def _step_of(self, account: int, nonce: str, code: str) -> int:
        from pyotp import TOTP
        from pyotp.exceptions import OTPVerificationError

        guesses, now_s = self._service.access.wrong_codes, int(time.time())
        if guesses.add(account, 0, now_s) >= MAX_WRONG_CODES:
            raise RateLimitedError(MAX_WRONG_CODES, GUESS_PERIOD_S)
        try:
            return TOTP(self._secret(account, nonce)).verify_and_get_timecode(code, valid_window=1)
        except OTPVerificationError:
            guesses.charge(account, 1, now_s)
            raise RefusedError(Reason.BAD_SECOND_FACTOR) from None

    def _secret(self, account: int, nonce: str) -> str:
        return b32encode(totp_key(self._master_key, account, nonce)).decode()

    async def _log(self, account: int, nonce: str) -> None:
        await set_totp(self._service, SetTotp(account, nonce, operator=f"account {account}"))


async def set_totp(service: Service, note: SetTotp) -> None:
    """No login outlives the rules that it came in under."""
    await service.execute(operate(note))
    logins = service.view.registry.logins.of(note.account)
    await service.revoke([login.key_id for login in logins], note.operator)
