"""What those who are signed in do about their logins, password, second factor and API keys."""

from typing import Annotated

import segno
from fastapi import APIRouter
from pydantic import Field
from starlette.exceptions import HTTPException

from api.admin.fields import Terms
from api.admin.keys import NewKey
from api.console.signing_in import Code, NewPassword, Password
from api.console.visit import Visit, Visitor
from api.keys import api_key_of, new_key_id, secret_of
from schemas.login_notes import SetPassword, StartLogin
from schemas.notes import IssueKey

MAX_KEYS = 30

router = APIRouter()


class Named(Terms):
    id: Annotated[str, Field(max_length=64)]


class Proof(Terms):
    password: Password = ""
    code: Code = ""


class PasswordChange(Proof):
    new_password: NewPassword


class Enrolment(Proof):
    nonce: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class KeyRequest(NewKey, Proof):
    pass


@router.get("/logins")
async def show_logins(visit: Visitor) -> list[dict[str, object]]:
    return [
        {
            "id": login.key_id,
            "is_current": login.key_id == visit.login.key_id,
            "address": login.address,
            "browser": login.browser,
            "started_ms": (login.expires_us - login.lasts_us) // 1000,
            "expires_ms": login.expires_us // 1000,
        }
        for login in reversed(_logins(visit))
    ]


@router.post("/logins/revoke")
async def revoke_login(visit: Visitor, named: Named) -> None:
    if not any(login.key_id == named.id for login in _logins(visit)):
        raise HTTPException(404, "you have no such login")
    await _revoke(visit, [named.id])


@router.post("/logins/revoke-all")
async def revoke_all_logins(visit: Visitor) -> None:
    await _revoke(visit, [login.key_id for login in _logins(visit)])
    visit.forget_login()


@router.post("/sign-out")
async def sign_out(visit: Visitor) -> None:
    await _revoke(visit, [visit.login.key_id])
    visit.forget_login()


@router.get("/security")
async def show_security(visit: Visitor) -> dict[str, bool]:
    return {
        "has_password": visit.account in visit.registry.logins.passwords,
        "has_totp": visit.console.totp.is_enrolled(visit.account),
    }


@router.post("/password")
async def change_password(visit: Visitor, change: PasswordChange) -> None:
    account = visit.account
    if (old := visit.registry.logins.passwords.get(account)) is None:
        raise HTTPException(409, "a guest has no password")
    await _prove(visit, change)
    sealed_hash = await visit.console.passwords.sealed_hash(change.new_password)
    new = SetPassword(
        account, old.name, sealed_hash, old.version + 1, operator=visit.login.operator
    )
    await visit.log(new)
    await visit.start_customer_login(account, new.version)
    visit.remember_browser(new)


@router.post("/totp/offer")
async def offer_totp(visit: Visitor) -> dict[str, str]:
    visit.console.throttle.charge_login(f"account {visit.account}")  # Drawing it is slow.
    nonce, secret, uri = visit.console.totp.offer(visit.account)
    qr_code = segno.make_qr(uri).svg_data_uri(scale=4, light="white")
    return {"nonce": nonce, "secret": secret, "qr_code": qr_code}


@router.post("/totp")
async def enrol_in_totp(visit: Visitor, given: Enrolment) -> None:
    version = await visit.prove_password(given.password)
    if visit.console.totp.is_enrolled(account := visit.account):
        raise HTTPException(409, "the second factor is on already")
    await visit.console.totp.enrol(account, given.nonce, given.code)
    await visit.start_customer_login(account, version)


@router.post("/totp/remove")
async def remove_totp(visit: Visitor, given: Proof) -> None:
    version = await visit.prove_password(given.password)
    if not visit.console.totp.is_enrolled(account := visit.account):
        raise HTTPException(409, "the second factor is off already")
    await visit.console.totp.remove(account, given.code)
    await visit.start_customer_login(account, version)


@router.get("/keys")
async def show_keys(visit: Visitor) -> list[dict[str, object]]:
    """By id, which an API key starts with. A whole one would open a stream after this login."""
    return [
        {"id": key.key_id, "permissions": key.permissions, "allowed_networks": key.allowed_networks}
        for key in _keys(visit)
    ]


@router.post("/keys")
async def create_key(visit: Visitor, new: KeyRequest) -> dict[str, str]:
    is_enrolled = visit.console.totp.is_enrolled(visit.account)
    if "withdraw" in new.permissions and not (is_enrolled or visit.admin.sandbox):
        raise HTTPException(403, "turn the second factor on before making a key that can withdraw")
    await _prove(visit, new)
    if len(_keys(visit)) >= MAX_KEYS:
        raise HTTPException(409, f"an account has at most {MAX_KEYS} API keys")
    login, permissions = visit.login, tuple(sorted(new.permissions))
    key = IssueKey(
        new_key_id(), login.account, permissions, new.allowed_networks, operator=login.operator
    )
    await visit.log(key)
    api_key = api_key_of(visit.admin.master_key, key.key_id)
    return {"api_key": api_key, "secret": secret_of(visit.admin.master_key, api_key)}


@router.post("/keys/revoke")
async def revoke_key(visit: Visitor, named: Named) -> None:
    if not any(key.key_id == named.id for key in _keys(visit)):
        raise HTTPException(404, "you have no such API key")
    await _revoke(visit, [named.id])


async def _prove(visit: Visit, proof: Proof) -> None:
    await visit.prove_password(proof.password)
    await visit.prove_code(visit.account, proof.code)


async def _revoke(visit: Visit, key_ids: list[str]) -> None:
    await visit.service.revoke(key_ids, visit.login.operator)


def _logins(visit: Visit) -> list[StartLogin]:
    return visit.registry.logins.of(visit.login.account, visit.login.operator_key)


def _keys(visit: Visit) -> list[IssueKey]:
    logins = visit.registry.logins.by_id
    return [key for key in visit.registry.keys_of(visit.account) if key.key_id not in logins]
