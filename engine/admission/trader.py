"""One account as admission sees it: the view, plus what was admitted since."""

from collections import deque
from typing import Final, final

from mypy_extensions import i64

from engine.admission.account_orders import AccountOrders
from engine.admission.registry import Account, Registry
from engine.admission.request import Request
from engine.admission.view import View
from engine.table import Entry, Table
from schemas.codes import Action


@final
class Trader(Entry):
    def __init__(self, account: Account, orders: AccountOrders) -> None:
        super().__init__(account.id)
        self.account: Final = account
        self.orders: Final = orders
        self.last_sequence: i64 = 0
        # Until this is in view, the ledger may have changed what its perpetual orders need.
        self.collateral_sequence: i64 = 0
        self.waiting: deque[Request] | None = None
        # Orders that are in the log but not yet in the view, oldest first.
        self.in_flight: Final[list[Request]] = []
        self.in_flight_client_ids: Final[dict[str, int]] = {}

    def target_of(self, request: Request) -> i64:
        """The id of the order that a cancel or an amend names, or 0."""
        if request.order_id:
            return request.order_id
        order_id = self.in_flight_client_ids.get(request.client_id)
        return self.orders.open_id(request.client_id) if order_id is None else order_id

    def may_pass_queue(self, request: Request) -> bool:
        """Only a cancel of an admitted order may. A client id may mean an order that waits."""
        if request.action != Action.CANCEL:
            return False
        if not request.order_id and any(
            earlier.names(request.client_id) for earlier in self.waiting or ()
        ):
            return False
        order_id = self.target_of(request)
        return order_id in self.orders.by_id or any(
            sent.order_id == order_id for sent in self.in_flight
        )

    def maybe_open(self) -> list[tuple[int, int]]:
        """The id and market of each order that may be open, oldest first."""
        shown = [(order.order_id, order.market) for order in self.orders.oldest_first()]
        return shown + [(request.order_id, request.market) for request in self.in_flight]

    def take_off(self, request: Request) -> None:
        self.in_flight.append(request)
        request.is_in_flight = True
        if request.client_id:
            self.in_flight_client_ids[request.client_id] = request.order_id

    def land(self, last_sequence: i64) -> None:
        """Stop counting the orders that the view now shows."""
        landed = 0
        for request in self.in_flight:
            if request.order_id > last_sequence:
                break
            if request.client_id:
                del self.in_flight_client_ids[request.client_id]
            landed += 1
        if landed == len(self.in_flight):
            self.in_flight.clear()
        elif landed:
            del self.in_flight[:landed]


@final
class Traders:
    def __init__(self, registry: Registry, view: View) -> None:
        self._registry: Final = registry
        self._view: Final = view
        self._by_account: Final[Table[Trader]] = Table()

    def get(self, account: i64) -> Trader | None:
        trader = self._by_account.get(account)
        if trader is None and account in self._registry.accounts:
            orders = self._view.orders_of(account)
            trader = Trader(self._registry.accounts[account], orders)
            self._by_account.add(trader)
        return trader
