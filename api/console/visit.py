"""One call from a browser: its cookies, its login, and the proofs that it is asked for."""

import hmac
import secrets
from dataclasses import dataclass
from typing import Annotated, cast

from fastapi import Depends, Request, Response
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from api.admin.guard import Admin
from api.allowances import subscriber_of
from api.console.passwords import Passwords
from api.console.throttle import Throttle
from api.keys import browser_cookie, login_cookie, new_key_id
from api.totp import Totp
from engine.admission.request import operate
from monitoring.clock import now_us
from schemas.login_notes import SetPassword, StartLogin, UseTotp
from schemas.notes import Note, Permission

LOGIN_COOKIE, BROWSER_COOKIE = "tapeline_login", "tapeline_browser"
_BROWSER_KNOWN_S = 365 * 24 * 3600
_MAX_BROWSER_LENGTH = 200


@dataclass(frozen=True)
class Console:
    """What all calls share."""

    admin: Admin
    passwords: Passwords
    throttle: Throttle
    totp: Totp


def login_of(admin: Admin, cookie: str) -> StartLogin | None:
    login = admin.service.view.registry.logins.by_id.get(cookie.partition(".")[0])
    if login is None or login.expires_us <= now_us():
        return None
    expected = login_cookie(admin.master_key, login.key_id)
    return login if hmac.compare_digest(cookie.encode(), expected.encode()) else None


class Visit:
    def __init__(self, call: Request, response: Response) -> None:
        self.console = cast(Console, call.app.state.console)
        self.admin = self.console.admin
        self.service = self.admin.service
        self.registry = self.service.view.registry
        self.settings = self.service.access.settings
        self.address = subscriber_of(self.service.access, call.scope)
        self._call, self._response = call, response

    @property
    def login(self) -> StartLogin:
        """Looked up each time, since it may end while a call waits."""
        if login := login_of(self.admin, self._call.cookies.get(LOGIN_COOKIE, "")):
            return login
        raise HTTPException(401, "you are not signed in")

    @property
    def account(self) -> int:
        if not (account := self.login.account):
            raise HTTPException(403, "this call is for customers")
        return self._served(account)

    async def log(self, note: Note) -> Note | None:
        """Gives the note as admission completed it."""
        return (await self.service.execute(operate(note))).note

    async def start_login(self, login: StartLogin) -> None:
        browser = self._call.headers.get("user-agent", "")[:_MAX_BROWSER_LENGTH]
        await self.log(replace(login, address=self.address, browser=browser))
        cookie = login_cookie(self.admin.master_key, login.key_id)
        self._set_cookie(LOGIN_COOKIE, cookie, login.lasts_us // 1_000_000)

    async def start_customer_login(self, account: int, password_version: int) -> None:
        may_withdraw = self.admin.sandbox or self.console.totp.is_enrolled(account)
        usual: tuple[Permission, ...] = "read", "trade"
        login = StartLogin(
            new_key_id(),
            self.settings.login_lasts_s * 1_000_000,
            self._served(account),
            password_version,
            (*usual, "withdraw") if may_withdraw else usual,
            operator=f"account {account}",
        )
        await self.start_login(login)

    def forget_login(self) -> None:
        self._set_cookie(LOGIN_COOKIE, "", 0)

    def remember_browser(self, password: SetPassword) -> None:
        cookie = self._browser_cookie(password, secrets.token_hex(8))
        self._set_cookie(BROWSER_COOKIE, cookie, _BROWSER_KNOWN_S)

    def known_browser(self, password: SetPassword | None) -> str:
        """Its id if it has signed in with this password before, or else empty."""
        cookie = self._call.cookies.get(BROWSER_COOKIE, "")
        browser_id = cookie.partition(".")[0]
        expected = self._browser_cookie(password or SetPassword(0, "", ""), browser_id)
        return browser_id if hmac.compare_digest(cookie.encode(), expected.encode()) else ""

    async def prove_password(self, password: str) -> int:
        """Gives its version. A sandbox's guest has none to prove."""
        login = self.login
        if known := self.registry.logins.passwords.get(self.account):
            with self.console.throttle.guess(known.name, self.address, login.key_id):
                if not await self.console.passwords.matches(password, known.sealed_hash):
                    raise HTTPException(403, "the password is wrong")
        self.console.throttle.charge_login(f"account {self.account}")
        return login.password_version

    async def prove_code(self, account: int, code: str) -> None:
        """If the account has a second factor. The code is spent on every gateway."""
        if self.console.totp.is_enrolled(account):
            if not code:
                raise HTTPException(428, "enter the code from your authenticator app")
            await self.log(UseTotp(account, self.console.totp.check(account, code)))

    def _served(self, account: int) -> int:
        if not self.service.access.serves(account):
            raise HTTPException(403, "this gateway is dedicated to other accounts")
        return account

    def _browser_cookie(self, password: SetPassword, browser_id: str) -> str:
        return browser_cookie(self.admin.master_key, password.account, password.version, browser_id)

    def _set_cookie(self, name: str, value: str, lasts_s: int) -> None:
        headers = self._call.headers
        is_tls = headers.get("origin", "").startswith("https:")
        is_tls = is_tls or headers.get("x-forwarded-proto") == "https"
        self._response.set_cookie(
            name, value, lasts_s, path="/console", secure=is_tls, httponly=True, samesite="strict"
        )


async def _visit(call: Request, response: Response) -> Visit:
    return Visit(call, response)  # FastAPI would call the class itself on another thread.


Visitor = Annotated[Visit, Depends(_visit)]
