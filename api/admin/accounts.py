"""Opening, funding, freezing and looking at accounts."""

from hashlib import sha256
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from msgspec import json
from msgspec.structs import replace
from pydantic import BaseModel, Field, StrictBool
from starlette.exceptions import HTTPException

from api.admin.fields import Amount, Count, Terms, plain
from api.admin.guard import AccountsOperator, AccountsViewer, Operator
from api.admin.markets import find_market
from api.admin.moving import IdempotencyKey, move_once
from api.keys import api_key_of, new_key_id, secret_of
from api.service import RefusedError
from engine.admission.registry import Account
from engine.admission.request import change_collateral
from schemas.amounts import MAX_UNITS, parse_units
from schemas.codes import House, Reason
from schemas.notes import AddSigner, CancelAll, ConfigureAccount, Deposit, IssueKey, OpenAccount
from schemas.perpetual_notes import Transfer
from schemas.specs import MAX_FEE_TIERS

MAX_PAGE = 1000
MAX_LEVEL = 31

Tier = Literal["standard", "market-maker"]  # Sets the rate limits only.

router = APIRouter(prefix="/accounts")


class NewAccount(Terms):
    fund: dict[str, Amount] = Field({}, description="Amounts by asset, in a sandbox only")
    fund_futures: dict[str, Amount] = Field({}, description="The same, for the futures wallet")
    tier: Tier = "standard"
    address: str | None = Field(
        None, pattern="^0x[0-9a-fA-F]{40}$", description="A wallet of your own, in a sandbox only"
    )


class AccountChange(Terms):
    """What is left out stays as it is."""

    frozen: StrictBool | None = None
    tier: Tier | None = None
    fee_tier: Annotated[Count, Field(lt=MAX_FEE_TIERS)] | None = None
    trade_group: Count | None = None
    level: Annotated[Count, Field(le=MAX_LEVEL)] | None = None


class OpenedAccount(BaseModel):
    account: int
    api_key: str
    secret: str


class ShownAccount(BaseModel):
    account: int
    frozen: bool
    tier: Tier
    fee_tier: int
    trade_group: int


class ShownBalance(BaseModel):
    asset: str
    available: str
    held: str


class AccountDetail(ShownAccount):
    name: str | None  # That it signs in to the console with.
    level: int
    has_totp: bool
    open_orders: int
    balances: list[ShownBalance]


class AccountPage(BaseModel):
    accounts: list[ShownAccount]
    next_after: int | None  # The `after` of the next page, if there is one.


@router.get("")
async def show_accounts(
    operator: AccountsViewer,
    after: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    name: str | None = None,
) -> AccountPage:
    """With `name`, only the one that signs in with it."""
    accounts = operator.view.registry.accounts  # Numbered from 1, with no gaps.
    if name is not None:
        password = operator.view.registry.logins.passwords_by_name.get(name.lower())
        named = [_shown(accounts[password.account])] if password else []
        return AccountPage(accounts=named, next_after=None)
    last = min(after + limit, len(accounts))
    return AccountPage(
        accounts=[_shown(accounts[number]) for number in range(after + 1, last + 1)],
        next_after=last if last < len(accounts) else None,
    )


@router.get("/{account}")
async def show_account(operator: AccountsViewer, account: int) -> AccountDetail:
    return _detail(operator, account)


@router.post("")
async def create_account(operator: AccountsOperator, new: NewAccount) -> OpenedAccount:
    deposits = parse_deposits(operator, new.fund)
    margins = parse_deposits(operator, new.fund_futures)
    if any(asset not in operator.view.futures.settlement_assets() for asset, _ in margins):
        raise HTTPException(400, "fund_futures: name only assets that a perpetual settles in")
    address = _own_wallet(operator, new.address.lower()) if new.address else None
    opened = (await operator.carry_out(OpenAccount(new.tier == "market-maker"))).note
    assert isinstance(opened, OpenAccount)
    for asset, units in deposits + margins:
        await operator.carry_out(Deposit(opened.account, asset, units))
    for asset, units in margins:
        transfer = change_collateral(Transfer(opened.account, asset, units))
        await operator.admin.service.execute(transfer)
    # Last, so that an account left half made by a crash is one that nobody can use.
    if address:
        await operator.carry_out(AddSigner(address, opened.account))
    key = IssueKey(new_key_id(), opened.account)
    if operator.admin.sandbox and operator.view.registry.custody.vaults:
        key = replace(key, permissions=(*key.permissions, "withdraw"))
    await operator.carry_out(key)
    api_key = api_key_of(operator.admin.master_key, key.key_id)
    secret = secret_of(operator.admin.master_key, api_key)
    return OpenedAccount(account=key.account, api_key=api_key, secret=secret)


@router.patch("/{account}")
async def change_account(
    operator: AccountsOperator, account: int, change: AccountChange
) -> AccountDetail:
    find_account(operator, account)
    if not change.model_dump(exclude_none=True):
        raise HTTPException(400, "name something to change")
    if change.trade_group is not None and change.trade_group not in operator.view.registry.accounts:
        raise HTTPException(400, "trade_group: a group is named by the number of an account")
    market_maker = None if change.tier is None else change.tier == "market-maker"
    await operator.carry_out(
        ConfigureAccount(
            account, change.frozen, market_maker, change.fee_tier, change.trade_group, change.level
        )
    )
    return _detail(operator, account)


@router.post("/{account}/funds")
async def fund_account(
    operator: AccountsOperator,
    account: int,
    funds: dict[str, Amount],
    idempotency_key: IdempotencyKey = None,
) -> AccountDetail:
    """Adds these amounts."""
    amounts = sorted(_funding(operator, account, funds))
    # Each step names the whole call, so one with other terms is refused before it pays anything.
    is_split = idempotency_key and len(amounts) > 1
    digest = sha256(json.encode(amounts)).hexdigest()[:16] if is_split else ""
    for step, (asset, units) in enumerate(amounts):
        deposit = Deposit(account, asset, units, call_digest=digest)
        await move_once(operator, deposit, idempotency_key, step)
    return _detail(operator, account)


@router.put("/{account}/funds")
async def top_up_account(
    operator: AccountsOperator, account: int, funds: dict[str, Amount]
) -> AccountDetail:
    """Raises each spot balance to its amount, so a call whose answer was lost can be sent again."""
    service, wanted = operator.admin.service, _funding(operator, account, funds)
    async with operator.admin.funding_lock:
        if not (await service.catch_up() and service.exchange.is_ready):
            raise RefusedError(Reason.NOT_READY)
        owned = {asset.id: free + held for asset, free, held in service.balances(account)}
        for asset, units in wanted:
            if (lacking := units - owned.get(asset, 0)) > 0:
                await operator.carry_out(Deposit(account, asset, lacking))
    return _detail(operator, account)


@router.delete("/{account}/orders")
async def cancel_orders(
    operator: AccountsOperator, account: int, symbol: str | None = None
) -> dict[str, int]:
    find_account(operator, account)
    market = 0 if symbol is None else find_market(operator, symbol).id
    cancels = (await operator.carry_out(CancelAll(account, market, Reason.BY_OPERATOR))).cancels
    ended = [order for c in cancels or () if not c.reason for order in (c.order, c.other_order)]
    return {"canceled": sum(order is not None for order in ended)}


def find_account(operator: Operator, account: int) -> Account:
    found = operator.view.registry.accounts.get(account)
    if found is None:
        raise HTTPException(404, f"there is no account {account}")
    return found


def _shown(account: Account) -> ShownAccount:
    return ShownAccount(
        account=account.id,
        frozen=account.frozen,
        tier="market-maker" if account.market_maker else "standard",
        fee_tier=account.fee_tier,
        trade_group=account.trade_group,
    )


def _detail(operator: Operator, account: int) -> AccountDetail:
    service, found = operator.admin.service, find_account(operator, account)
    password = service.view.registry.logins.passwords.get(account)
    return AccountDetail(
        **dict(_shown(found)),
        name=password.name if password else None,
        level=found.level,
        has_totp=account in service.view.registry.custody.totps,
        open_orders=len(service.view.orders[account].by_id),
        balances=[
            ShownBalance(asset=a.name, available=plain(free, a.scale), held=plain(held, a.scale))
            for a, free, held in service.balances(account)
            if free or held
        ],
    )


def _own_wallet(operator: Operator, address: str) -> str:
    """A signature does not name its venue, so what a key signed elsewhere would be good here."""
    if not operator.admin.sandbox:
        raise HTTPException(403, "only a sandbox takes a wallet that it did not issue")
    if operator.view.registry.signers.objection(AddSigner(address, 0), operator.view.time_us):
        raise HTTPException(409, f"{address} is or was a wallet or an agent here")
    return address


def _funding(operator: Operator, account: int, funds: dict[str, str]) -> list[tuple[int, int]]:
    find_account(operator, account)
    if not funds:
        raise HTTPException(400, "name an asset and an amount")
    return parse_deposits(operator, funds)


def parse_deposits(operator: Operator, funds: dict[str, str]) -> list[tuple[int, int]]:
    """Each asset's id and units. All are checked before any is deposited."""
    if funds and not operator.admin.sandbox:
        raise HTTPException(403, "only a sandbox can fund an account")
    return [_deposit(operator, name, amount) for name, amount in funds.items()]


def _deposit(operator: Operator, name: str, amount: str) -> tuple[int, int]:
    asset, units = parse_amount(operator, name, amount)
    custody = operator.view.balances.find(House.CUSTODY, asset)
    if units - (custody.available_units if custody else 0) >= MAX_UNITS:
        raise HTTPException(400, f"{name}: {amount} is too large; all balances must fit 2^62 units")
    return asset, units


def parse_amount(operator: Operator, name: str, amount: str) -> tuple[int, int]:
    """An asset's id, and the amount in its units."""
    assets = operator.view.registry.catalog.assets_by_name
    if name not in assets:
        raise HTTPException(400, f"unknown asset {name!r}; the assets are {', '.join(assets)}")
    try:
        units = parse_units(amount, assets[name].scale)
    except ValueError as error:
        raise HTTPException(400, f"{name}: {error}") from error
    if units == 0:
        raise HTTPException(400, f"{name}: the amount must be above 0")
    return assets[name].id, units
