"""Looking at the dealer desk, changing its settings, and adding to its reserve."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from api.admin.accounts import find_account, parse_amount, parse_deposits
from api.admin.desk_settings import ShownSetting, parse_changes, shown_settings
from api.admin.desk_state import DeskReport, ShownDesk
from api.admin.fields import Amount, Count, Terms, plain, plain_quantity
from api.admin.futures import ShownPosition, shown_position
from api.admin.guard import AccountsViewer, AnyOperator, MarketsOperator, Operator, Owner
from api.admin.moving import IdempotencyKey, earlier_move, move_once
from engine.admission.view import View
from engine.risk.position import Position
from schemas.desk_notes import ConfigureDesk, FundReserve
from schemas.notes import Deposit, MoveFunds, OpenAccount
from schemas.specs import Asset

router = APIRouter(prefix="/desk")


class ReserveFunding(Terms):
    amount: Amount
    account: Count | None = Field(default=None, description="Who pays. A sandbox needs nobody")


class RoutedPosition(ShownPosition):
    internal: str  # These two add up to its size.
    routed: str
    notional: str


class AccountState(BaseModel):
    """An account's futures in the desk's asset, as of one command."""

    account: int
    command: int
    time_ms: int
    asset: str
    available_balance: str
    total_equity: str
    margin_used: str
    margin_ratio: str | None
    unrealised_profit: str
    total_notional: str
    positions: list[RoutedPosition]


@router.get("")
async def show_desk(operator: AnyOperator) -> ShownDesk:
    _asset_of_desk(operator)
    return DeskReport(operator.view).shown()


@router.get("/settings")
async def show_settings(operator: AnyOperator) -> list[ShownSetting]:
    return shown_settings(operator.view.registry.desk.settings, _asset_of_desk(operator).name)


@router.patch("/settings")
async def change_settings(
    operator: MarketsOperator, stated: dict[str, Amount]
) -> list[ShownSetting]:
    """All of them change or none does. What is left out stays as it is."""
    _asset_of_desk(operator)
    try:
        changes = parse_changes(stated, operator.view.registry.desk.settings)
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
    await operator.carry_out(ConfigureDesk(changes))
    return await show_settings(operator)


@router.post("/reserve")
async def fund_reserve(
    operator: Owner, given: ReserveFunding, idempotency_key: IdempotencyKey = None
) -> ShownDesk:
    """Only an owner may, as it takes money from an account for good."""
    name = _asset_of_desk(operator).name
    asset, units = parse_amount(operator, name, given.amount)
    if given.account is None:
        account = await _account_with_play_money(operator, name, given.amount, idempotency_key)
    else:
        account = find_account(operator, given.account).id
    step = int(given.account is None)
    await move_once(operator, FundReserve(account, asset, units), idempotency_key, step)
    return await show_desk(operator)


@router.get("/accounts/{account}")
async def show_account_state(operator: AccountsViewer, account: int) -> AccountState:
    view, asset = operator.view, _asset_of_desk(operator)
    find_account(operator, account)
    portfolio = view.futures.portfolio(account, asset.id)
    positions = portfolio.positions
    profit_units = sum(position.profit_units() for position in positions)
    purses = [portfolio.wallet, *(position.margin for position in positions)]
    equity_units = sum(purse.available_units for purse in purses) + profit_units
    margin_units = sum(p.claim_units() + p.margin.available_units for p in positions)
    return AccountState(
        account=account,
        command=view.last_sequence,
        time_ms=view.time_us // 1000,
        asset=asset.name,
        available_balance=plain(max(0, portfolio.available_units(True)), asset.scale),
        total_equity=plain(equity_units, asset.scale),
        margin_used=plain(margin_units, asset.scale),
        margin_ratio=plain(100 * equity_units // margin_units, 2) if margin_units else None,
        unrealised_profit=plain(profit_units, asset.scale),
        total_notional=plain(sum(p.notional_units() for p in positions), asset.scale),
        positions=[_routed(view, position) for position in positions if position.size_lots],
    )


def _routed(view: View, position: Position) -> RoutedPosition:
    spec, routed_lots = position.contract.market.spec, position.routed_lots
    return RoutedPosition(
        **dict(shown_position(view, position)),
        internal=plain_quantity(spec, position.size_lots - routed_lots),
        routed=plain_quantity(spec, routed_lots),
        notional=plain(position.notional_units(), spec.quote.scale),
    )


async def _account_with_play_money(
    operator: Operator, name: str, amount: str, key: str | None
) -> int:
    if not operator.admin.sandbox:
        raise HTTPException(403, "name the account that pays: only a sandbox can make money")
    [(asset, units)] = parse_deposits(operator, {name: amount})
    opened = earlier_move(operator, key) or (await operator.carry_out(OpenAccount())).note
    assert isinstance(opened, MoveFunds | OpenAccount)
    await move_once(operator, Deposit(opened.account, asset, units), key)
    return opened.account


def _asset_of_desk(operator: Operator) -> Asset:
    if (asset := operator.view.registry.desk.asset) is None:
        raise HTTPException(404, "there is no desk: list a dealer market, which has a coin")
    return asset
