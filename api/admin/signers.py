"""The keys that sign in Hyperliquid's protocol. A private key is shown once, when it is made."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator, BaseModel, Field
from starlette.exceptions import HTTPException

from api.admin.accounts import find_account
from api.admin.fields import Count, Terms
from api.admin.guard import AccountsOperator, AccountsViewer, Operator, checked_name
from api.hyperliquid.settings import MAX_AGENT_DAYS, MAX_AGENT_NAME_LENGTH
from api.keys import new_key_id, signing_key_of
from monitoring.clock import now_us
from schemas.notes import AddSigner, RevokeSigner
from schemas.specs import DAY_US

router = APIRouter()


class NewAgent(Terms):
    name: Annotated[str, Field(max_length=MAX_AGENT_NAME_LENGTH), AfterValidator(checked_name)]
    days: Annotated[Count, Field(ge=1, le=MAX_AGENT_DAYS)] = MAX_AGENT_DAYS


class IssuedSigner(BaseModel):
    account: int
    account_address: str
    signer_address: str
    private_key: str


class ShownSigner(BaseModel):
    account: int
    address: str
    is_agent: bool
    name: str
    expires_ms: int | None
    issued_by: str


@router.get("/accounts/{account}/signers")
async def show_signers(operator: AccountsViewer, account: int) -> list[ShownSigner]:
    find_account(operator, account)
    signers = operator.view.registry.signers
    found = [signers.wallets.get(account), *signers.agents(account, operator.view.time_us)]
    return [_shown(signer) for signer in found if signer]


@router.post("/accounts/{account}/wallet")
async def create_wallet(operator: AccountsOperator, account: int) -> IssuedSigner:
    """Give the account an address, and the key that can trade and transfer for it."""
    find_account(operator, account)
    if account in operator.view.registry.signers.wallets:
        raise HTTPException(409, f"account {account} has a wallet; revoke that first")
    address, key_id, private_key = _new_key(operator)
    await operator.carry_out(AddSigner(address, account, key_id=key_id))
    return IssuedSigner(
        account=account, account_address=address, signer_address=address, private_key=private_key
    )


@router.post("/accounts/{account}/agents")
async def create_agent(operator: AccountsOperator, account: int, new: NewAgent) -> IssuedSigner:
    """Make a key that can only trade. It takes the place of any agent of that name."""
    find_account(operator, account)
    wallet = operator.view.registry.signers.wallets.get(account)
    if wallet is None:
        raise HTTPException(409, f"account {account} has no address; give it a wallet first")
    address, key_id, private_key = _new_key(operator)
    expires_us = now_us() + new.days * DAY_US
    await operator.carry_out(AddSigner(address, account, True, new.name, expires_us, key_id))
    return IssuedSigner(
        account=account,
        account_address=wallet.address,
        signer_address=address,
        private_key=private_key,
    )


@router.delete("/signers/{address}")
async def revoke_signer(operator: AccountsOperator, address: str) -> ShownSigner:
    signer = operator.view.registry.signers.by_address.get(address.lower())
    if signer is None:
        raise HTTPException(404, "there is no such wallet or agent")
    await operator.carry_out(RevokeSigner(signer.address))
    return _shown(signer)


def _new_key(operator: Operator) -> tuple[str, str, str]:
    """Its address, its id and the private key."""
    from api.hyperliquid.signing import address_of_key

    key_id = new_key_id()
    private_key = signing_key_of(operator.admin.master_key, key_id)
    return address_of_key(private_key), key_id, private_key


def _shown(signer: AddSigner) -> ShownSigner:
    return ShownSigner(
        account=signer.account,
        address=signer.address,
        is_agent=signer.is_agent,
        name=signer.name,
        expires_ms=signer.expires_us // 1000 or None,
        issued_by=signer.operator,
    )
