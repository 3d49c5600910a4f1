"""One account's open orders, and the client ids that it has used lately."""

from collections import OrderedDict
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, mypyc_attr

from engine.admission.order_state import Fill, OrderState
from engine.table import Table
from schemas.codes import Flag
from schemas.rows import OrderEventCursor

CLIENT_ID_KEPT_US: Final = 24 * 3600 * 1_000_000
MAX_ENDED_CLIENT_IDS: Final = 1000


@final
@mypyc_attr(acyclic=True)
class Receipt:
    """The answer that an order got when it was placed, kept so that a repeat gets it too."""

    def __init__(self, order: OrderState) -> None:
        self.order = order
        self.fills: list[Fill] | None = None
        self.ended_us: i64 = 0


@final
class AccountOrders:
    def __init__(self) -> None:
        self.by_id: Final[Table[OrderState]] = Table()
        # By client id. An ended order's is forgotten after a day, or when newer ones push it out.
        self.open_receipts: Final[dict[str, Receipt]] = {}
        self.ended_receipts: Final[OrderedDict[str, Receipt]] = OrderedDict()
        self._open_counts = vec[i32]()  # By market.

    def oldest_first(self) -> list[OrderState]:
        return sorted(self.by_id.values(), key=lambda order: order.order_id)

    def open_count(self, market: i64) -> i64:
        return i64(self._open_counts[market]) if market < len(self._open_counts) else 0

    def open_id(self, client_id: str) -> i64:
        """The id of the open order with this client id, or 0."""
        receipt = self.open_receipts.get(client_id)
        return 0 if receipt is None else receipt.order.order_id

    def receipt(self, client_id: str, now_us: i64) -> Receipt | None:
        receipt = self.open_receipts.get(client_id) or self.ended_receipts.get(client_id)
        is_forgotten = receipt is not None and 0 < receipt.ended_us <= now_us - CLIENT_ID_KEPT_US
        return None if is_forgotten else receipt

    def add(self, order: OrderState) -> None:
        self.by_id.add(order)
        while len(self._open_counts) <= order.market:
            self._open_counts = append(self._open_counts, 0)
        self._open_counts[order.market] += 1
        if order.client_id:
            self.ended_receipts.pop(order.client_id, None)
            self.open_receipts[order.client_id] = Receipt(order)

    def advance(self, event: OrderEventCursor, fill: Fill | None) -> OrderState:
        before = self.by_id.pop(event.order_id)
        order = OrderState(event, before.client_id, before.conditions, fill)
        if order.is_open:
            self.by_id.add(order)
        else:
            self._open_counts[order.market] -= 1
        if order.client_id:
            self._update_receipt(order)
        return order

    def _update_receipt(self, order: OrderState) -> None:
        receipt = self.open_receipts[order.client_id]
        is_dealt_at_once = order.flags & Flag.DEALER != 0 and order.time_us == order.placed_us
        if receipt.order.sequence == order.sequence or is_dealt_at_once:
            receipt.order = order
            if order.fill is not None:
                receipt.fills = receipt.fills or []
                receipt.fills.append(order.fill)
        if not order.is_open:
            receipt.ended_us = max(order.time_us, 1)
            self.ended_receipts[order.client_id] = self.open_receipts.pop(order.client_id)
            if len(self.ended_receipts) > MAX_ENDED_CLIENT_IDS:
                self.ended_receipts.popitem(last=False)
