"""An account's open and past orders."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from api.admin.accounts import MAX_PAGE, find_account
from api.admin.fields import plain_price, plain_quantity
from api.admin.guard import AccountsViewer, Operator
from api.service import Order
from schemas.codes import OrderType, Side, Status, names

router = APIRouter(prefix="/accounts/{account}/orders")


class ShownOrder(BaseModel):
    id: int
    client_id: str
    placed_ms: int
    symbol: str
    side: str
    type: str
    price: str | None  # Null for a market order.
    stop_price: str | None
    quantity: str
    filled: str
    status: str


@router.get("")
async def show_orders(
    operator: AccountsViewer,
    account: int,
    past: bool = False,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> list[ShownOrder]:
    """The newest first. Those that are open, or with `past` all that it has placed."""
    find_account(operator, account)
    view, history = operator.view, operator.admin.service.history
    orders = (
        await history.orders(after_batch=view.number, account=account, symbol=None, limit=limit)
        if past
        else view.orders[account].oldest_first()[-limit:]
    )
    return [_shown(operator, order) for order in orders[::-1]]


def _shown(operator: Operator, order: Order) -> ShownOrder:
    spec = operator.view.registry.catalog.markets[order.market].spec

    def price(ticks: int) -> str | None:
        return plain_price(spec, ticks) if ticks else None

    return ShownOrder(
        id=order.order_id,
        client_id=order.client_id,
        placed_ms=order.placed_us // 1000,
        symbol=spec.symbol,
        side=names(Side)[order.side],
        type=names(OrderType)[order.order_type],
        price=None if order.order_type == OrderType.MARKET else price(order.price_ticks),
        stop_price=price(order.conditions.stop_ticks) if order.conditions else None,
        quantity=plain_quantity(spec, order.quantity_lots),
        filled=plain_quantity(spec, order.filled_lots),
        status=names(Status)[order.status],
    )
