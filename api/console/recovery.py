"""The admin call for a customer who has forgotten their password."""

import secrets

from fastapi import APIRouter
from starlette.exceptions import HTTPException

from api.admin.guard import Owner
from api.console.passwords import Passwords
from schemas.login_notes import SetPassword


def recovery_calls(passwords: Passwords) -> APIRouter:
    router = APIRouter()

    @router.post("/passwords/{name}/reset")
    async def reset_password(operator: Owner, name: str) -> dict[str, int | str]:
        """Gives a random one, once, and ends every login. The second factor and API keys stay."""
        old = operator.view.registry.logins.passwords_by_name.get(name.lower())
        if old is None:
            raise HTTPException(404, "no customer signs in by that name")
        password = secrets.token_urlsafe(18)
        sealed_hash = await passwords.sealed_hash(password)
        await operator.carry_out(SetPassword(old.account, old.name, sealed_hash, old.version + 1))
        return {"account": old.account, "name": old.name, "password": password}

    return router
