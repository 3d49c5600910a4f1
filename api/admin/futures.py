"""Looking at perpetuals, positions and the insurance fund, and adding to that fund."""

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from api.admin.accounts import find_account, parse_amount
from api.admin.fields import Amount, Count, Terms, plain, plain_price, plain_quantity
from api.admin.guard import AccountsViewer, AnyOperator, Operator, Owner
from api.admin.markets import find_market
from api.admin.moving import IdempotencyKey, move_once
from api.figures import mean_price_units
from engine.admission.view import View
from engine.risk.contract import Contract
from engine.risk.marking import funding_rate_e8
from engine.risk.position import Position
from schemas.codes import House, Wallet
from schemas.perpetual_notes import FundInsurance

router = APIRouter()


class ShownContract(BaseModel):
    """A price or a time is null until the first index."""

    symbol: str
    mark: str | None
    index: str | None
    index_source: str | None
    index_age_s: float | None
    stale: bool
    funding_rate: str  # If the interval ended now.
    next_funding_ms: int | None
    open_interest: str


class ShownPosition(BaseModel):
    symbol: str
    size: str  # Below zero, a short.
    entry_price: str
    mark: str
    unrealised_profit: str
    leverage: int
    isolated: bool
    equity: str  # These two are of all the positions that share its margin.
    maintenance_margin: str
    liquidation_price: str | None
    liquidating: bool


class ShownWallet(BaseModel):
    asset: str
    balance: str  # With what is set aside as isolated margin, and without unrealised profit.
    available: str  # For new orders.


class ShownFund(BaseModel):
    asset: str
    insurance_fund: str
    bad_debt: str


class Contribution(Terms):
    account: Count
    asset: str
    amount: Amount


@router.get("/perpetuals")
async def show_contracts(operator: AnyOperator) -> list[ShownContract]:
    return [shown_contract(operator.view, c) for c in operator.view.futures.contracts.values()]


@router.get("/accounts/{account}/positions")
async def show_positions(operator: AccountsViewer, account: int) -> list[ShownPosition]:
    find_account(operator, account)
    futures = operator.view.futures
    positions = (futures.find(account, market) for market in futures.contracts)
    return [shown_position(operator.view, p) for p in positions if p and p.size_lots]


@router.get("/accounts/{account}/futures")
async def show_wallets(operator: AccountsViewer, account: int) -> list[ShownWallet]:
    find_account(operator, account)
    view, wallets = operator.view, []
    for asset in (view.registry.catalog.assets[a] for a in view.futures.settlement_assets()):
        portfolio = view.futures.portfolio(account, asset.id)
        purses = [portfolio.wallet, *(position.margin for position in portfolio.positions)]
        balance = plain(sum(purse.available_units for purse in purses), asset.scale)
        available = plain(max(0, portfolio.available_units(True)), asset.scale)
        wallets.append(ShownWallet(asset=asset.name, balance=balance, available=available))
    return wallets


@router.get("/insurance")
async def show_insurance(operator: AnyOperator) -> list[ShownFund]:
    return shown_funds(operator.view)


@router.post("/insurance")
async def fund_insurance(
    operator: Owner, given: Contribution, idempotency_key: IdempotencyKey = None
) -> list[ShownFund]:
    """Only an owner may, as it takes money from an account for good."""
    find_account(operator, given.account)
    asset, units = parse_amount(operator, given.asset, given.amount)
    if asset not in operator.view.futures.settlement_assets():
        raise HTTPException(400, f"no perpetual settles in {given.asset}")
    await move_once(operator, FundInsurance(given.account, asset, units), idempotency_key)
    return shown_funds(operator.view)


def find_contract(operator: Operator, symbol: str) -> Contract:
    contract = operator.view.futures.contracts.get(find_market(operator, symbol).id)
    if contract is None:
        raise HTTPException(400, f"{symbol} is not a perpetual, whose symbol ends in -PERP")
    return contract


def shown_funds(view: View) -> list[ShownFund]:
    return [
        ShownFund(
            asset=asset.name,
            insurance_fund=plain(_house_units(view, House.INSURANCE, asset.id), asset.scale),
            bad_debt=plain(-_house_units(view, House.BAD_DEBT, asset.id), asset.scale),
        )
        for asset in (view.registry.catalog.assets[a] for a in view.futures.settlement_assets())
    ]


def _house_units(view: View, house: int, asset: int) -> int:
    balance = view.balances.find(house, asset, Wallet.FUTURES)
    return balance.available_units if balance else 0


def shown_contract(view: View, contract: Contract) -> ShownContract:
    mark, spec = contract.mark, contract.market.spec
    return ShownContract(
        symbol=spec.symbol,
        mark=plain_price(spec, mark.mark_ticks) if mark.mark_ticks else None,
        index=plain_price(spec, mark.index_ticks) if mark.mark_ticks else None,
        index_source=mark.operator.removeprefix("index:") or None,
        index_age_s=round(int(view.time_us - mark.time_us) / 1e6, 3) if mark.mark_ticks else None,
        stale=not contract.is_fresh(view.time_us),
        funding_rate=plain(funding_rate_e8(mark, contract.rules), 8),
        next_funding_ms=mark.next_funding_us // 1000 or None,
        open_interest=plain_quantity(spec, contract.open_interest_lots),
    )


def shown_position(view: View, position: Position) -> ShownPosition:
    contract, cover = position.contract, view.futures.portfolio_of(position).cover_of(position)
    spec, liquidation_ticks = contract.market.spec, cover.liquidation_ticks(position)
    entry_units = mean_price_units(contract.market, position.cost_units, position.size_lots)
    scale = spec.quote.scale
    return ShownPosition(
        symbol=spec.symbol,
        size=plain_quantity(spec, position.size_lots),
        entry_price=plain(entry_units, scale),
        mark=plain_price(spec, contract.mark_ticks),
        unrealised_profit=plain(position.profit_units(), scale),
        leverage=position.leverage,
        isolated=position.is_isolated,
        equity=plain(cover.equity_units, scale),
        maintenance_margin=plain(cover.maintenance_units, scale),
        liquidation_price=plain_price(spec, liquidation_ticks) if liquidation_ticks else None,
        liquidating=position.account in view.registry.liquidations,
    )
