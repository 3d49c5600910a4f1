"""The parts of a view that are made of orders, to and from its snapshot."""

from librt.strings import BytesWriter

from engine.admission.account_orders import AccountOrders, Receipt
from engine.admission.order_state import Fill, OrderState
from engine.records import SavedOrders
from schemas.notes import Conditions
from schemas.rows import (
    OrderEventCursor,
    SavedFillCursor,
    SavedReceiptCursor,
    write_saved_fill,
    write_saved_receipt,
)


def save_orders(accounts: dict[int, AccountOrders]) -> SavedOrders:
    open_orders, receipts, answers, fills = (
        BytesWriter(),
        BytesWriter(),
        BytesWriter(),
        BytesWriter(),
    )
    conditions: dict[int, Conditions] = {}
    for orders in accounts.values():
        for order in orders.by_id.values():
            _save_order(open_orders, conditions, order)
        if not (orders.open_receipts or orders.ended_receipts):
            continue
        for receipt in [*orders.open_receipts.values(), *orders.ended_receipts.values()]:
            _save_order(answers, conditions, receipt.order)
            write_saved_receipt(
                receipts,
                order_id=receipt.order.order_id,
                client_id=receipt.order.client_id,
                ended_us=receipt.ended_us,
                fill_count=len(receipt.fills or ()),
            )
            for fill in receipt.fills or ():
                write_saved_fill(
                    fills,
                    trade_id=fill.trade_id,
                    price_ticks=fill.price_ticks,
                    quantity_lots=fill.quantity_lots,
                    fee_units=fill.fee_units,
                    profit_units=fill.profit_units,
                    is_maker=fill.is_maker,
                )
    return SavedOrders(
        open_orders.getvalue(),
        receipts.getvalue(),
        answers.getvalue(),
        fills.getvalue(),
        conditions,
    )


def restore_orders(saved: SavedOrders, accounts: dict[int, AccountOrders]) -> None:
    conditions, receipts = saved.conditions, _read_receipts(saved)
    client_ids = {receipt.order.order_id: receipt.order.client_id for receipt in receipts}
    event = OrderEventCursor(saved.open_orders)
    while event.advance():
        order_id: int = event.order_id
        accounts[event.account].add(
            OrderState(event, client_ids.get(order_id, ""), conditions.get(order_id), None)
        )
    for receipt in receipts:
        orders = accounts[receipt.order.account]
        kept = orders.ended_receipts if receipt.ended_us else orders.open_receipts
        kept[receipt.order.client_id] = receipt


def _save_order(out: BytesWriter, conditions: dict[int, Conditions], order: OrderState) -> None:
    order.write(out)
    if order.conditions is not None:
        conditions[order.order_id] = order.conditions


def _read_receipts(saved: SavedOrders) -> list[Receipt]:
    receipts: list[Receipt] = []
    row, answer = SavedReceiptCursor(saved.receipts), OrderEventCursor(saved.answers)
    fill, conditions = SavedFillCursor(saved.fills), saved.conditions
    while row.advance() and answer.advance():
        receipt = Receipt(OrderState(answer, row.client_id, conditions.get(row.order_id), None))
        receipt.ended_us = row.ended_us
        if row.fill_count:
            receipt.fills = [_next_fill(fill) for _ in range(row.fill_count)]
        receipts.append(receipt)
    return receipts


def _next_fill(row: SavedFillCursor) -> Fill:
    row.advance()
    return Fill(
        row.trade_id,
        row.price_ticks,
        row.quantity_lots,
        row.fee_units,
        row.profit_units,
        row.is_maker != 0,
    )
