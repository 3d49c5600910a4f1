"""Traders' keys and operators' keys. A secret or a token is shown once, when its key is made."""

from ipaddress import ip_network
from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator, BaseModel, Field
from starlette.exceptions import HTTPException

from api.admin.accounts import find_account
from api.admin.fields import Terms
from api.admin.guard import AccountsOperator, Owner, operators_name
from api.keys import api_key_of, key_id_of, new_key_id, new_operator_key, operator_token, secret_of
from schemas.notes import IssueKey, IssueOperatorKey, Permission, RevokeKey, Role

MAX_NETWORKS = 30

Network = Annotated[
    str, Field(pattern="^[0-9A-Fa-f:./]{1,64}$"), AfterValidator(lambda text: str(ip_network(text)))
]

router = APIRouter()


class NewKey(Terms):
    permissions: Annotated[frozenset[Permission], Field(min_length=1)] = frozenset(
        ("read", "trade")
    )
    allowed_networks: Annotated[tuple[Network, ...], Field(max_length=MAX_NETWORKS)] = ()


class ShownKey(BaseModel):
    account: int
    api_key: str
    permissions: tuple[Permission, ...]
    allowed_networks: tuple[str, ...]
    issued_by: str


class IssuedKey(BaseModel):
    account: int
    api_key: str
    secret: str


class NewOperator(Terms):
    name: Annotated[str, AfterValidator(operators_name)]
    roles: Annotated[frozenset[Role], Field(min_length=1)]


class ShownOperator(BaseModel):
    key: str
    name: str
    roles: tuple[Role, ...]
    issued_by: str


class IssuedOperator(BaseModel):
    key: str
    token: str


@router.get("/accounts/{account}/keys")
async def show_keys(operator: AccountsOperator, account: int) -> list[ShownKey]:
    """Not for viewers, since an API key alone opens its account's stream."""
    find_account(operator, account)
    return [_shown(operator, key) for key in operator.view.registry.keys_of(account)]


@router.post("/accounts/{account}/keys")
async def create_key(operator: AccountsOperator, account: int, new: NewKey) -> IssuedKey:
    find_account(operator, account)
    if "withdraw" in new.permissions:
        operator.check_role(to="make a key that can withdraw")
    key = IssueKey(new_key_id(), account, tuple(sorted(new.permissions)), new.allowed_networks)
    await operator.carry_out(key)
    api_key = api_key_of(operator.admin.master_key, key.key_id)
    secret = secret_of(operator.admin.master_key, api_key)
    return IssuedKey(account=account, api_key=api_key, secret=secret)


@router.delete("/keys/{api_key}")
async def revoke_key(operator: AccountsOperator, api_key: str) -> ShownKey:
    # The command would end an operator's key just as well, which this role must not do.
    key = operator.view.registry.keys.get(key_id_of(api_key))
    if key is None:
        raise HTTPException(404, "there is no such API key")
    await operator.carry_out(RevokeKey(key.key_id))
    return _shown(operator, key)


@router.get("/operators")
async def show_operators(operator: Owner) -> list[ShownOperator]:
    return [_shown_operator(key) for key in operator.view.registry.operator_keys.values()]


@router.post("/operators")
async def create_operator(operator: Owner, new: NewOperator) -> IssuedOperator:
    key_id = new_operator_key(by_a_key=bool(operator.key_id))
    key = IssueOperatorKey(key_id, new.name, tuple(sorted(new.roles)))
    await operator.carry_out(key)
    token = operator_token(operator.admin.master_key, key.key_id)
    return IssuedOperator(key=key.key_id, token=token)


@router.delete("/operators/{key}")
async def revoke_operator(operator: Owner, key: str) -> ShownOperator:
    issued = operator.view.registry.operator_keys.get(key)
    if issued is None:
        raise HTTPException(404, "there is no such operator key")
    await operator.carry_out(RevokeKey(key))
    return _shown_operator(issued)


def _shown(operator: AccountsOperator, key: IssueKey) -> ShownKey:
    return ShownKey(
        account=key.account,
        api_key=api_key_of(operator.admin.master_key, key.key_id),
        permissions=key.permissions,
        allowed_networks=key.allowed_networks,
        issued_by=key.operator,
    )


def _shown_operator(key: IssueOperatorKey) -> ShownOperator:
    return ShownOperator(key=key.key_id, name=key.holder, roles=key.roles, issued_by=key.operator)
