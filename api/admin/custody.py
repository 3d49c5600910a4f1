"""The review queue, the blocklist, second factors, and the wallets on each chain."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel
from starlette.exceptions import HTTPException

from api.admin.accounts import MAX_PAGE, find_account
from api.admin.fields import Terms, plain
from api.admin.guard import AccountsOperator, AccountsViewer, Operator, Owner
from api.custody.addresses import canonical
from api.custody.waiting import approvals_missing, why_it_waits
from api.custody.wallets import ShownChain, shown_chains
from api.keys import is_first_hand
from api.totp import Totp, set_totp
from engine.custody.checks import MAX_TEXT_LENGTH, is_text
from engine.custody.withdrawals import is_signed
from schemas.codes import Stage, names
from schemas.custody_notes import BlockAddress, ReviewWithdrawal, SetTotp, Withdrawal

_STAGES = names(Stage)

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]

router = APIRouter()


def _checked_text(text: str) -> str:
    if not is_text(text):
        raise ValueError(f"give at most {MAX_TEXT_LENGTH} printable characters")
    return text


class Why(Terms):
    reason: Annotated[str, AfterValidator(_checked_text)] = ""


class ShownWithdrawal(BaseModel):
    id: int
    account: int
    chain: str
    asset: str
    amount: str  # The fee included.
    fee: str
    address: str
    is_new_address: bool
    requested_ms: int
    stage: str
    approvals_needed: int
    approvers: tuple[str, ...]
    transaction: str | None
    waits_for: str | None


class ShownBlock(BaseModel):
    address: str
    reason: str
    operator: str


class ShownDebt(BaseModel):
    account: int
    asset: str
    amount: str


class ShownWallets(BaseModel):
    chains: list[ShownChain]
    debts: list[ShownDebt]


@router.get("/withdrawals/open")
async def show_open_withdrawals(
    operator: AccountsViewer, to_review: bool = False, after: int = 0, limit: Limit = 100
) -> list[ShownWithdrawal]:
    """The oldest first, from past the id `after`. With `to_review`, those that lack an approval."""
    withdrawals = sorted(operator.view.registry.custody.withdrawals.open.items())
    found = [w for at, w in withdrawals if at > after and (approvals_missing(w) or not to_review)]
    return [_shown(operator, withdrawal) for withdrawal in found[:limit]]


@router.post("/withdrawals/{withdrawal}/approve")
async def approve_withdrawal(
    operator: AccountsOperator, withdrawal: int, why: Why
) -> ShownWithdrawal:
    """Where two must approve, each needs a key that was issued with the data folder's token."""
    found = _unsigned(operator, withdrawal)
    if not approvals_missing(found):
        raise HTTPException(409, f"withdrawal {withdrawal} needs no more approvals")
    # Admission counts a name once. The folder's token picks its name, and an owner picks a key's.
    if found.approvals_needed > 1 and not is_first_hand(operator.key_id):
        raise HTTPException(
            403,
            "this withdrawal takes two people, so it must be approved with an operator key "
            "that was issued by `tapeline operator create --data`",
        )
    if operator.name in found.approvers:
        raise HTTPException(409, f"{operator.name} has approved it; it takes another operator")
    return await _review(operator, ReviewWithdrawal(withdrawal, True, why.reason))


@router.post("/withdrawals/{withdrawal}/reject")
async def reject_withdrawal(
    operator: AccountsOperator, withdrawal: int, why: Why
) -> ShownWithdrawal:
    """Any that is not signed yet. It is refunded, and its owner is shown the reason."""
    _unsigned(operator, withdrawal)
    return await _review(operator, ReviewWithdrawal(withdrawal, False, why.reason))


@router.get("/blocklist")
async def show_blocklist(
    operator: AccountsViewer, after: str = "", limit: Limit = 100
) -> list[ShownBlock]:
    """In the order of their spelling, from past the address `after`."""
    blocked = operator.view.registry.custody.blocked
    return [_shown_block(blocked[each]) for each in sorted(a for a in blocked if a > after)[:limit]]


@router.put("/blocklist/{address}")
async def block_address(operator: AccountsOperator, address: str, why: Why) -> ShownBlock:
    """On every chain. Withdrawals to it that are not signed yet wait."""
    block = BlockAddress(
        await _spelled(operator, address), True, why.reason, operator=operator.name
    )
    await operator.carry_out(block)
    return _shown_block(block)


@router.delete("/blocklist/{address}")
async def unblock_address(operator: Owner, address: str) -> ShownBlock:
    block = operator.view.registry.custody.blocked.get(await _spelled(operator, address))
    if block is None:
        raise HTTPException(404, "that address is not blocked")
    await operator.carry_out(BlockAddress(block.address, False))
    return _shown_block(block)


@router.post("/accounts/{account}/totp")
async def issue_totp(operator: Owner, account: int) -> dict[str, str]:
    """For a customer with no password, who cannot enrol in the console. It replaces any other."""
    find_account(operator, account)
    totp = Totp(operator.admin.service, operator.admin.master_key)
    secret, uri = await totp.issue(account, operator.name)
    return {"secret": secret, "uri": uri}


@router.delete("/accounts/{account}/totp")
async def reset_totp(operator: Owner, account: int) -> dict[str, int]:
    """For a customer who has lost their authenticator. They can then enrol another."""
    find_account(operator, account)
    await set_totp(operator.admin.service, SetTotp(account, "", operator=operator.name))
    return {"account": account}


@router.get("/wallets")
async def show_wallets(operator: AccountsViewer) -> ShownWallets:
    registry = operator.view.registry
    assets = registry.catalog.assets
    return ShownWallets(
        chains=shown_chains(operator.view, operator.admin.chains),
        debts=[
            ShownDebt(account=account, asset=assets[a].name, amount=plain(units, assets[a].scale))
            for (account, a), units in registry.custody.debts_units.items()
        ],
    )


def _unsigned(operator: Operator, withdrawal: int) -> Withdrawal:
    found = operator.view.registry.custody.withdrawals.open.get(withdrawal)
    if found is None:
        raise HTTPException(404, f"there is no open withdrawal {withdrawal}")
    if is_signed(found):
        raise HTTPException(409, f"withdrawal {withdrawal} is signed, so only its chain can end it")
    return found


async def _review(operator: Operator, review: ReviewWithdrawal) -> ShownWithdrawal:
    step = (await operator.carry_out(review)).note
    assert isinstance(step, Withdrawal)
    return _shown(operator, step)


async def _spelled(operator: Operator, address: str) -> str:
    """As a withdrawal would have it, or the block would never match."""
    vaults = operator.view.registry.custody.vaults
    for vault in list(vaults.values()):
        with suppress(ValueError):
            return await canonical(vault.chain, address)
    raise HTTPException(400, f"that is an address on none of the chains: {', '.join(vaults)}")


def _shown(operator: Operator, withdrawal: Withdrawal) -> ShownWithdrawal:
    view, terms = operator.view, withdrawal.terms
    asset = view.registry.catalog.assets[terms.asset]
    withdrawals = view.registry.custody.withdrawals
    return ShownWithdrawal(
        id=withdrawal.id,
        account=terms.account,
        chain=terms.chain,
        asset=asset.name,
        amount=plain(terms.amount_units, asset.scale),
        fee=plain(withdrawal.fee_units, asset.scale),
        address=terms.address,
        is_new_address=(terms.account, terms.address) not in withdrawals.paid_addresses,
        requested_ms=withdrawal.requested_us // 1000,
        stage=_STAGES[withdrawal.stage],
        approvals_needed=withdrawal.approvals_needed,
        approvers=withdrawal.approvers,
        transaction=withdrawal.transaction or None,
        waits_for=why_it_waits(view, withdrawal) if withdrawal.id in withdrawals.open else None,
    )


def _shown_block(block: BlockAddress) -> ShownBlock:
    return ShownBlock(address=block.address, reason=block.reason, operator=block.operator)
