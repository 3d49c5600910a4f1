"""The queries about an account's money, positions and terms. An unknown address has none."""

import asyncio
from contextlib import suppress

from api.hyperliquid.info.queries import NOBODY, OfCoin, OfUser, OnePosition
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import (
    USDC,
    Json,
    address_of,
    average_price,
    decimal,
    price,
    size,
    usd,
)
from engine.ledger.balances import Balance
from engine.risk.margin import Portfolio
from engine.risk.position import Position
from monitoring.clock import now_ms, now_us
from schemas.amounts import E8
from schemas.codes import Wallet
from sinks.history import HistoryUnavailable
from sinks.position_history import FundingTotals, funding_totals

_TOTALS_WAIT_S = 0.5


async def state(context: Context, query: OfUser) -> Json:
    """Margin must be readable while history is not, so then `cumFunding` is left out."""
    account, totals = query.account(context), None
    held = [p.contract.market.symbol for p in _portfolio(context, account).positions if p.size_lots]
    if held:
        with suppress(HistoryUnavailable, TimeoutError):
            async with asyncio.timeout(_TOTALS_WAIT_S):
                totals = await funding_totals(context.service.history, account, held)
    return margin_state(context, account, totals)


def margin_state(
    context: Context, account: int, totals: dict[int, FundingTotals] | None = None
) -> Json:
    portfolio, scale = _portfolio(context, account), _scale(context)
    held = sorted((p for p in portfolio.positions if p.size_lots), key=lambda p: p.market)
    cross = portfolio.cross()
    isolated_units = sum(_equity_units(p) for p in portfolio.positions if p.is_isolated)
    return {
        "marginSummary": _summary(cross.equity_units + isolated_units, held, scale),
        "crossMarginSummary": _summary(cross.equity_units, cross.positions, scale),
        "crossMaintenanceMarginUsed": decimal(cross.maintenance_units, scale),
        "withdrawable": decimal(portfolio.withdrawable_units(), scale),
        "assetPositions": [
            {"type": "oneWay", "position": _position(context, portfolio, p, totals)} for p in held
        ],
        "time": now_ms(),
    }


async def room(context: Context, query: OnePosition) -> Json:
    """How much more could be bought, and sold, at the mark and before fees."""
    account, market = query.account(context), OfCoin(coin=query.coin).market(context)
    position = context.service.position(account, market)
    contract, most_lots = position.contract, 0
    if lot_units := contract.lot_value_units:
        free_units = max(0, _portfolio(context, account).available_units(not position.is_isolated))
        backed_lots = position.worst_lots() + free_units * position.leverage // lot_units
        most_lots = min(backed_lots, contract.max_notional_units(position.leverage) // lot_units)
    used = position.buy_lots + position.size_lots, position.sell_lots - position.size_lots
    spare = [max(0, most_lots - lots) for lots in used]
    return {
        "user": query.user.lower(),
        "coin": query.coin,
        "leverage": _leverage(position),
        "maxTradeSzs": [size(market, lots) for lots in spare],
        "availableToTrade": [usd(market, position.initial_units(lots)) for lots in spare],
        "markPx": price(market, contract.mark_ticks),
    }


async def spot_state(context: Context, query: OfUser) -> Json:
    return spot_balances(context, query.account(context))


def spot_balances(context: Context, account: int) -> Json:
    asset = context.universe.settlement_asset()
    balance = context.service.view.balances.find(account, asset.id) if asset else None
    if asset is None or balance is None:
        return {"balances": []}
    total = decimal(balance.available_units + balance.held_units, asset.scale)
    hold = decimal(balance.held_units, asset.scale)
    usdc = {"coin": USDC, "token": 0, "total": total, "hold": hold, "entryNtl": "0.0"}
    return {"balances": [usdc]}


async def fees(context: Context, query: OfUser) -> Json:
    """The protocol has one rate for all markets, so this is the highest."""
    account = context.service.view.registry.accounts.get(query.account(context))

    def rate(tier: int, *, is_maker: bool) -> str:
        rates_ppm = (market.fee_ppm(tier, is_maker) for market in context.universe.markets())
        return decimal(max(rates_ppm, default=0), 6)

    own_tier = account.fee_tier if account else 0
    return {
        "dailyUserVlm": [],
        "feeSchedule": {
            "cross": rate(0, is_maker=False),
            "add": rate(0, is_maker=True),
            "tiers": {"vip": [], "mm": []},
            "referralDiscount": "0.0",
        },
        "userCrossRate": rate(own_tier, is_maker=False),
        "userAddRate": rate(own_tier, is_maker=True),
        "activeReferralDiscount": "0.0",
    }


async def rate_limit(context: Context, query: OfUser) -> Json:
    service, used, most = context.service, 0, 0
    if (account := query.account(context)) != NOBODY:
        used = service.access.signer_weight(query.user.lower())
        most = service.access.limits(service.view.registry.accounts[account]).key_weight_per_minute
    return {"nRequestsUsed": used, "nRequestsCap": most, "nRequestsSurplus": 0}


async def role(context: Context, query: OfUser) -> Json:
    signer, registry = query.signer(context), context.service.view.registry
    if signer is None or not registry.signers.find(signer.address, now_us()):
        return {"role": "missing"}
    if signer.is_agent:
        return {"role": "agent", "data": {"user": address_of(registry, signer.account)}}
    return {"role": "user"}


async def agents(context: Context, query: OfUser) -> list[Json]:
    found = context.service.view.registry.signers.agents(query.account(context), now_us())
    return [
        {"name": agent.name, "address": agent.address, "validUntil": agent.expires_us // 1000}
        for agent in found
    ]


def _portfolio(context: Context, account: int) -> Portfolio:
    asset = context.universe.settlement_asset()
    if asset is None or account == NOBODY:
        return Portfolio(Balance(NOBODY, 0, Wallet.FUTURES, 0))
    return context.service.view.futures.portfolio(account, asset.id)


def _scale(context: Context) -> int:
    asset = context.universe.settlement_asset()
    return asset.scale if asset else 0


def _equity_units(isolated: Position) -> int:
    return isolated.margin.available_units + isolated.profit_units()


def _used_units(position: Position) -> int:
    if position.is_isolated:
        return _equity_units(position)
    return position.initial_units(abs(position.size_lots))


def _summary(equity_units: int, positions: list[Position], scale: int) -> Json:
    """`totalRawUsd` is the cash that would be left if positions were paid for in full."""
    signed_units = sum(p.size_lots * p.contract.lot_value_units for p in positions)
    return {
        "accountValue": decimal(equity_units, scale),
        "totalNtlPos": decimal(sum(p.notional_units() for p in positions), scale),
        "totalRawUsd": decimal(equity_units - signed_units, scale),
        "totalMarginUsed": decimal(sum(map(_used_units, positions)), scale),
    }


def _leverage(position: Position) -> Json:
    if not position.is_isolated:
        return {"type": "cross", "value": position.leverage}
    raw = usd(position.contract.market, position.margin.available_units - position.cost_units)
    return {"type": "isolated", "value": position.leverage, "rawUsd": raw}


def _position(
    context: Context,
    portfolio: Portfolio,
    position: Position,
    totals: dict[int, FundingTotals] | None,
) -> Json:
    market, profit_units = position.contract.market, position.profit_units()
    liquidation_ticks = portfolio.cover_of(position).liquidation_ticks(position)
    return_e8 = profit_units * position.leverage * E8 // max(1, abs(position.cost_units))
    fields = {
        "coin": context.universe.coin(market.id),
        "szi": size(market, position.size_lots),
        "leverage": _leverage(position),
        "entryPx": average_price(market, position.cost_units, position.size_lots),
        "positionValue": usd(market, position.notional_units()),
        "unrealizedPnl": usd(market, profit_units),
        "returnOnEquity": decimal(return_e8, 8),
        "liquidationPx": price(market, liquidation_ticks) if liquidation_ticks else None,
        "marginUsed": usd(market, _used_units(position)),
        "maxLeverage": position.contract.rules.tiers[0].max_leverage,
    }
    if totals is not None:
        paid = (usd(market, -units) for units in totals.get(market.id, FundingTotals()))
        fields["cumFunding"] = dict(zip(("allTime", "sinceOpen", "sinceChange"), paid, strict=True))
    return fields
