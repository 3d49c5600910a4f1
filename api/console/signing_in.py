"""The ways in: signing up, a password, a sandbox's guest, an operator's token, the owner's link."""

import hmac
import re
import time
from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator, Field
from starlette.exceptions import HTTPException

from api.admin.fields import Terms
from api.admin.guard import key_of_token
from api.console.visit import Visit, Visitor
from api.hub.door import LOOPBACK
from api.keys import (
    LINK_LASTS_S,
    api_key_of,
    link_ticket,
    new_operator_key,
    operator_token,
    secret_of,
)
from api.sandbox.play_money import fund_guest
from api.service import RefusedError
from schemas.codes import Reason
from schemas.login_notes import SetPassword, StartLogin, UseLink
from schemas.notes import OpenAccount

MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 12, 256
_NAME = re.compile("[A-Za-z0-9][A-Za-z0-9._@+-]{2,63}")
_SIGN_UP = "(sign-up)"  # The operator that the log names.


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            "use 3 to 64 letters, digits and . - _ @ +, starting with a letter or digit"
        )
    return name.lower()


Name = Annotated[str, AfterValidator(_checked_name)]
Password = Annotated[str, Field(max_length=MAX_PASSWORD_LENGTH)]
NewPassword = Annotated[Password, Field(min_length=MIN_PASSWORD_LENGTH)]
Code = Annotated[str, Field(pattern="^([0-9]{6})?$")]

router = APIRouter()


class SignUp(Terms):
    name: Name
    password: NewPassword


class SignIn(Terms):
    name: Name
    password: Password
    code: Code = ""


class Token(Terms):
    token: Annotated[str, Field(max_length=200)]


class Link(Terms):
    ticket: Annotated[str, Field(pattern="^[0-9]{1,18}-[0-9a-f]{64}$")]


@router.get("/ways-in")
async def show_ways_in(visit: Visitor) -> dict[str, bool]:
    return {"sandbox": visit.admin.sandbox, "sign_up": _is_sign_up_open(visit)}


@router.post("/session")
async def show_session(visit: Visitor) -> dict[str, object]:
    """The page's credentials, which end with its login."""
    login, master_key = visit.login, visit.admin.master_key
    if not login.account:
        key = visit.registry.operator_keys.get(login.operator_key)
        who = {"kind": "operator", "name": login.operator, "roles": key.roles if key else ["owner"]}
        return {**who, "token": operator_token(master_key, login.key_id)}
    password = visit.registry.logins.passwords.get(login.account)
    api_key = api_key_of(master_key, login.key_id)
    return {
        "kind": "trader",
        "name": password.name if password else f"Guest {login.account}",
        "account": login.account,
        "api_key": api_key,
        "secret": secret_of(master_key, api_key),
    }


@router.post("/sign-up")
async def sign_up(visit: Visitor, new: SignUp) -> None:
    if not _is_sign_up_open(visit):
        raise HTTPException(403, "sign-up is closed")
    _charge_sign_up(visit)  # Also for a name that is taken, or this would list the names.
    taken = HTTPException(409, "that name is taken")
    if new.name in visit.registry.logins.passwords_by_name:
        raise taken
    sealed_hash = await visit.console.passwords.sealed_hash(new.password)
    try:
        password = await visit.log(SetPassword(0, new.name, sealed_hash, operator=_SIGN_UP))
    except RefusedError as error:
        raise taken if error.reason == Reason.ALREADY_EXISTS else error from None
    assert isinstance(password, SetPassword)
    await visit.start_customer_login(password.account, password.version)
    visit.remember_browser(password)


@router.post("/sign-in")
async def sign_in(visit: Visitor, given: SignIn) -> None:
    console, known = visit.console, visit.registry.logins.passwords_by_name.get(given.name)
    with console.throttle.guess(given.name, visit.address, visit.known_browser(known)):
        sealed_hash = known.sealed_hash if known else None
        if not await console.passwords.matches(given.password, sealed_hash) or known is None:
            raise HTTPException(403, "the name or the password is wrong")
    console.throttle.charge_login(f"account {known.account}")
    await visit.prove_code(known.account, given.code)
    await visit.start_customer_login(known.account, known.version)
    visit.remember_browser(known)


@router.post("/sign-in/guest")
async def sign_in_as_guest(visit: Visitor) -> None:
    if not visit.admin.sandbox:
        raise HTTPException(403, "only a sandbox has guests")
    _charge_sign_up(visit)
    opened = await visit.log(OpenAccount(operator=_SIGN_UP))
    assert isinstance(opened, OpenAccount)
    await fund_guest(visit.service, opened.account, _SIGN_UP)
    await visit.start_customer_login(opened.account, 0)


@router.post("/sign-in/operator")
async def sign_in_as_operator(visit: Visitor, given: Token) -> None:
    key = key_of_token(visit.admin, given.token, visit.address)
    if key and key.key_id not in visit.registry.operator_keys:
        raise HTTPException(403, "a login's token cannot start another")
    await _start_operator_login(visit, *((key.holder, key.key_id) if key else ("owner", "")))


@router.post("/sign-in/link")
async def sign_in_by_link(visit: Visitor, link: Link) -> None:
    made_us = int(link.ticket.partition("-")[0])
    is_real = hmac.compare_digest(link.ticket, link_ticket(visit.admin.master_key, made_us))
    is_fresh = time.time() - made_us / 1e6 < LINK_LASTS_S
    if not (is_real and is_fresh and made_us > visit.registry.logins.last_link.made_us):
        raise HTTPException(403, "this link is used or too old; `tapeline console` makes another")
    await visit.log(UseLink(made_us))
    await _start_operator_login(visit, "owner", "")


async def _start_operator_login(visit: Visit, holder: str, operator_key: str) -> None:
    visit.console.throttle.charge_login(f"key {operator_key}")
    lasts_us = visit.settings.operator_login_lasts_s * 1_000_000
    key_id = new_operator_key(by_a_key=True)
    await visit.start_login(
        StartLogin(key_id, lasts_us, operator_key=operator_key, operator=holder)
    )


def _is_sign_up_open(visit: Visit) -> bool:
    return (visit.admin.sandbox or visit.settings.sign_up) and not visit.settings.accounts


def _charge_sign_up(visit: Visit) -> None:
    is_own_sandbox = visit.admin.sandbox and visit.address in LOOPBACK
    visit.console.throttle.charge_sign_up(None if is_own_sandbox else visit.address)
