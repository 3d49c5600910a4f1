"""The sandbox's own accounts, and their play money."""

import asyncio
from collections.abc import Iterable, Iterator

from api.exchange import Exchange
from engine.admission.request import Request, change_collateral, operate
from engine.admission.view import View
from schemas.markets import Market
from schemas.notes import Deposit, IssueKey, OpenAccount
from schemas.perpetual_notes import ConfigurePosition, Transfer

_RETRY_S = 0.2


async def account_named(exchange: Exchange, name: str) -> int:
    """The name is logged as a key that permits nothing, by which it is found after a restart."""
    while (key := exchange.view.registry.keys.get(name)) is None:
        opened = await exchange.execute(operate(OpenAccount(market_maker=True)))
        if opened.reason:
            await asyncio.sleep(_RETRY_S)
        else:
            assert isinstance(opened.note, OpenAccount)
            await exchange.execute(operate(IssueKey(name, opened.note.account, permissions=())))
    return key.account


async def send(exchange: Exchange, requests: Iterable[Request]) -> None:
    """In order, and wait for all the answers."""
    await asyncio.gather(*map(exchange.execute, requests))


def top_up(view: View, account: int, asset: int, needed_units: int) -> Iterator[Request]:
    """A deposit, if the account has less than this available."""
    balance = view.balances.find(account, asset)
    if (balance.available_units if balance else 0) < needed_units:
        yield operate(Deposit(account, asset, needed_units))


def top_up_margin(view: View, account: int, asset: int, needed_units: int) -> Iterator[Request]:
    """The same for its futures wallet, where losses and open positions count against it."""
    if view.futures.portfolio(account, asset).available_units(False) < needed_units:
        yield operate(Deposit(account, asset, needed_units))
        yield change_collateral(Transfer(account, asset, needed_units))


def allow_largest_position(view: View, account: int, market: Market) -> Iterator[Request]:
    """Only the last tier's leverage does."""
    position = view.futures.position(account, market.id)
    if position.leverage != (leverage := position.contract.rules.tiers[-1].max_leverage):
        yield change_collateral(ConfigurePosition(account, market.id, leverage))
