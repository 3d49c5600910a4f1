"""Admitting notes, and the cancels that follow from them. None of these waits for the view."""

from typing import Final, final

from engine.admission.note_checks import completed, objection_to_note
from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request, cancel, operate
from engine.admission.schedule import Schedule
from engine.admission.trader import Trader, Traders
from engine.admission.view import View
from engine.risk.marking import after_funding, next_funding, next_mark
from schemas.amounts import MAX_UNITS
from schemas.codes import House, Phase, Reason
from schemas.notes import (
    AddSigner,
    CancelAll,
    ConfigureAccount,
    Deposit,
    Note,
    RevokeSigner,
    SetCancelTimer,
    UseNonce,
)
from schemas.perpetual_notes import (
    AdjustMargin,
    ConfigurePosition,
    FundInsurance,
    SetMark,
    Transfer,
)
from schemas.specs import PerpetualRules


@final
class Operations:
    def __init__(
        self, view: View, registry: Registry, traders: Traders, outbox: Outbox, schedule: Schedule
    ) -> None:
        self._view: Final = view
        self._registry: Final = registry
        self._traders: Final = traders
        self._outbox: Final = outbox
        self._schedule: Final = schedule
        self._supply_units: Final[dict[int, int]] = {}  # By asset, once this term has added to it.
        self._marks: Final = {mark.market: mark for mark in view.futures.marks()}

    def carry_out(self, request: Request) -> None:
        """Log a note, or one of the exchange's own cancels."""
        if request.note is None:
            self._cancel(self._trader(request.account), request)
            return
        objection = objection_to_note(request.note, self._registry) or self._objection_in_context(
            request.note
        )
        if objection:
            self._outbox.refuse(request, objection)
            return
        note = request.note = completed(request.note, self._registry, self._outbox.draft.time_us)
        if type(note) is SetMark:
            note = request.note = self._mark(note)
        elif type(note) is SetCancelTimer:
            self._schedule.stop_timer(self._registry.timers.get((note.account, note.market)))
            self._schedule.start_timer(note)
        elif type(note) is CancelAll and note.reason == Reason.CANCEL_TIMER:
            self._schedule.stop_timer(self._registry.timers.get((note.account, note.market)))
        ends_orders = type(note) is ConfigureAccount and self._ends_orders(note)
        self._registry.apply(note)
        self._outbox.write_note(request, note)
        if type(note) is CancelAll:
            request.cancels = self._cancel_all(note)
        elif type(note) is ConfigureAccount and ends_orders:
            self.carry_out(operate(CancelAll(note.account, 0, Reason.BY_OPERATOR, note.operator)))

    def _ends_orders(self, note: ConfigureAccount) -> bool:
        """An order keeps its trade group, so one from before a move could meet its own account."""
        trade_group: int = self._registry.accounts[note.account].trade_group
        return bool(note.frozen) or note.trade_group not in (None, trade_group)

    def use_nonce(self, note: UseNonce) -> int:
        """Log the nonce that a request carries, or give the reason to refuse the request."""
        objection = self._registry.signers.objection(note, self._outbox.draft.time_us)
        if not objection:
            self._registry.signers.apply(note)
            self._outbox.write_note(operate(note), note)
        return objection

    def settle_funding(self, request: Request, market: int) -> None:
        note = next_funding(self._marks[market], self._rules(market))
        self._marks[market] = after_funding(self._marks[market], note)
        self._schedule.add_funding(self._marks[market])
        self._outbox.write_note(request, note)

    def has_made_up_money(self) -> bool:
        balances, assets = self._view.balances, self._registry.catalog.assets
        return bool(self._supply_units) or any(
            (made := balances.find(House.CUSTODY, asset)) is not None and made.available_units != 0
            for asset in assets
        )

    def cancel_if_any(self, note: CancelAll) -> None:
        if any(market == note.market for _, market in self._trader(note.account).maybe_open()):
            self.carry_out(operate(note))

    def _mark(self, index: SetMark) -> SetMark:
        market, bid_ticks, ask_ticks = index.market, 0, 0
        if (depth := self._view.depths.get(market)) is not None:
            bid_ticks, ask_ticks = depth.bids.sweep(1)[0], depth.asks.sweep(1)[0]
        last = self._marks.get(market, SetMark(market, 0))
        mark = next_mark(
            index, last, self._rules(market), bid_ticks, ask_ticks, self._outbox.draft.time_us
        )
        self._marks[market] = mark
        if not last.next_funding_us:
            self._schedule.add_funding(mark)
        return mark

    def _rules(self, market: int) -> PerpetualRules:
        rules = self._registry.catalog.markets[market].spec.rules.perpetual
        assert rules is not None
        return rules

    def _objection_in_context(self, note: Note) -> int:
        if isinstance(note, (Transfer, FundInsurance, AdjustMargin, ConfigurePosition)):
            return Reason.NOT_ALLOWED  # These must come through their account's queue.
        if type(note) is SetMark and note.market in self._view.futures.contracts:
            return self._objection_to_index(note)
        if type(note) is CancelAll and note.market and not self._may_cancel(note, note.market):
            return Reason.MARKET_CLOSED
        if isinstance(note, (AddSigner, RevokeSigner, UseNonce)):
            return self._registry.signers.objection(note, self._outbox.draft.time_us)
        if type(note) is Deposit:
            return self._add_supply(note)
        return Reason.NONE

    def _objection_to_index(self, note: SetMark) -> int:
        """Funding must fit 64 bits. A jump is rare, so it can afford to count every open order."""
        contract = self._view.futures.contracts[note.market]
        lots = contract.open_interest_lots
        if note.index_ticks > 2 * contract.mark_ticks:
            lots = self._view.futures.most_open_interest_lots(note.market)
        value_units = lots * note.index_ticks * int(contract.market.tick_lot_units)
        return Reason.NOTIONAL_TOO_LARGE if value_units >= MAX_UNITS // 4 else Reason.NONE

    def _add_supply(self, deposit: Deposit) -> int:
        custody = self._view.balances.open(House.CUSTODY, deposit.asset)
        supply_units = self._supply_units.get(deposit.asset, -custody.available_units)
        if supply_units + deposit.amount_units >= MAX_UNITS:
            return Reason.SUPPLY_TOO_LARGE
        self._supply_units[deposit.asset] = supply_units + deposit.amount_units
        return Reason.NONE

    def _cancel_all(self, note: CancelAll) -> list[Request]:
        """One cancel for each order, so that no matcher has to search its book.

        Either leg of a pair may be the one that is left. If both are, the second cancel fails.
        """
        trader, cancels = self._trader(note.account), []
        for order_id, market in trader.maybe_open():
            if note.market in (0, market) and self._may_cancel(note, market):
                request = cancel(note.account, market, order_id)
                request.cause = note.reason
                self._cancel(trader, request)
                cancels.append(request)
        return cancels

    def _may_cancel(self, note: CancelAll, market: int) -> bool:
        return (
            note.reason != Reason.NONE
            or self._registry.catalog.markets[market].phase != Phase.HALTED
        )

    def _cancel(self, trader: Trader, request: Request) -> None:
        self._outbox.write(request)
        trader.last_sequence = self._outbox.draft.last_sequence

    def _trader(self, account: int) -> Trader:
        trader = self._traders.get(account)
        assert trader is not None
        return trader
