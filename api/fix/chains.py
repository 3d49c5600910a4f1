"""A session's ExecutionReports, under the ClOrdIDs that its cancels and replacements gave.

The log knows an order by its first ClOrdID only. The later ones are in the session's memory, which
is saved before a request is submitted, so the same events give the same reports after a restart.
"""

from collections import deque
from typing import Literal

from msgspec import Struct, msgpack

from api.fix import reports
from api.fix.codec import fields
from api.fix.reports import Shown, name_of
from api.fix.session import Session
from api.service import Order
from engine.admission.account_orders import MAX_ENDED_CLIENT_IDS
from engine.admission.order_state import OrderState
from schemas.codes import Change
from schemas.markets import Catalog

_PREFIX = "order/"

# A swap is a replacement that the engine does as a cancel and then a new order.
Step = Literal["cancel", "amend", "swap out", "swap in"]


class Link(Struct, array_like=True):
    shown: Shown
    order_id: int = 0  # Until an event tells.
    step: Step | None = None  # What has been asked, and not yet seen in the events.
    other_id: str = ""  # That request's ClOrdID or, for "swap in", its OrigClOrdID.
    withheld: str = ""  # The report of the cancel, for if the swap goes no further.
    ended_at: int = 0  # A sequence number.


class Chains:
    def __init__(self, session: Session, catalog: Catalog) -> None:
        self._session = session
        self._markets = catalog.markets
        self._links: dict[str, Link] = {}  # By the name that the order has in the log.
        self._names: dict[str, str] = {}  # Those names, by a later ClOrdID.
        for key, saved in session.memory.items():
            if key.startswith(_PREFIX):
                self._index(key.removeprefix(_PREFIX), msgpack.decode(saved, type=Link))
        ended = [name for name, link in self._links.items() if link.ended_at]
        self._ended = deque(sorted(ended, key=lambda name: self._links[name].ended_at))

    def logged_name(self, client_id: str) -> str:
        return self._names.get(client_id, client_id)

    def is_changing(self, name: str) -> bool:
        return name in self._links and self._links[name].step is not None

    def shown(self, order: Order) -> Shown:
        link = self._links.get(name := name_of(order))
        return link.shown if link and link.order_id in (0, order.order_id) else Shown(name)

    def ask(self, name: str, step: Step, client_id: str) -> None:
        link = self._take_out(name) or Link(Shown(name))
        link.step, link.other_id = step, client_id
        self._put(name, link)

    def give_up(self, name: str) -> None:
        """What was asked will not happen. If a swap had cancelled its order, that is told now."""
        if (link := self._links.get(name)) is None or link.step is None:
            return
        self._take_out(name)
        if link.withheld:
            self._session.send("8", link.withheld)
        elif link.shown != Shown(name):
            link.step = None
            self._put(name, link)

    def swaps(self) -> list[str]:
        return [name for name, link in self._links.items() if link.step in ("swap out", "swap in")]

    def report(self, changes: list[OrderState], suffix: str) -> None:
        send, markets, links = self._session.send, self._markets, self._links
        for order in changes:
            if order.change == Change.UNCHANGED:
                continue
            if links and name_of(order) in links:
                self._report_linked(name_of(order), order, suffix)
            else:
                send("8", reports.event(markets[order.market], order) + suffix)

    def _report_linked(self, name: str, order: OrderState, suffix: str) -> None:
        link, market, send = self._links[name], self._markets[order.market], self._session.send
        if link.order_id not in (0, order.order_id):  # The name has been used again.
            self._take_out(name)
            send("8", reports.event(market, order) + suffix)
            return
        step, kind, original_id = link.step, "", ""
        is_asked_cancel = order.change == Change.CANCELED and not order.reason
        if step == "swap in" and order.change == Change.REJECTED:
            self.give_up(name)  # The request's answer says why.
            return
        self._take_out(name)
        if step == "swap out" and is_asked_cancel:
            self._begin_successor(link, order)
            return
        shown = link.shown
        if step == "swap in":
            kind, original_id, link.withheld = reports.REPLACED, link.other_id, ""
        elif step == "cancel" and is_asked_cancel:
            original_id, shown = shown.client_id, shown._replace(client_id=link.other_id)
        elif step == "amend" and order.change in (Change.REDUCED, Change.MOVED):
            original_id = shown.client_id
            link.shown = shown = shown._replace(client_id=link.other_id)
        if original_id or not order.is_open:
            link.step = None
        send("8", reports.event(market, order, shown, kind) + fields(("41", original_id)) + suffix)
        if link.step or link.shown != Shown(name):
            link.order_id, link.ended_at = order.order_id, 0 if order.is_open else order.sequence
            self._put(name, link)
            if link.ended_at:
                self._retire(name)

    def _begin_successor(self, link: Link, order: OrderState) -> None:
        old = link.shown
        lots = old.earlier_lots + order.filled_lots
        shown = Shown(link.other_id, lots, old.earlier_quote_units + order.filled_quote_units)
        withheld = reports.event(self._markets[order.market], order, old)
        self._put(link.other_id, Link(shown, 0, "swap in", old.client_id, withheld))

    def _retire(self, name: str) -> None:
        """A status request may yet name it, so it is kept as long as the engine keeps names."""
        self._ended.append(name)
        if len(self._ended) > MAX_ENDED_CLIENT_IDS:
            oldest = self._ended.popleft()
            if oldest in self._links and self._links[oldest].ended_at:
                self._take_out(oldest)

    def _put(self, name: str, link: Link) -> None:
        self._index(name, link)
        self._session.remember(_PREFIX + name, msgpack.encode(link))

    def _index(self, name: str, link: Link) -> None:
        self._links[name] = link
        self._names.update(dict.fromkeys(_client_ids(link), name))

    def _take_out(self, name: str) -> Link | None:
        if link := self._links.pop(name, None):
            self._session.forget(_PREFIX + name)
            for client_id in _client_ids(link):
                if self._names.get(client_id) == name:
                    del self._names[client_id]
        return link


def _client_ids(link: Link) -> list[str]:
    """A cancel's own ClOrdID names no order."""
    return [link.shown.client_id, *([link.other_id] if link.step not in (None, "cancel") else [])]
