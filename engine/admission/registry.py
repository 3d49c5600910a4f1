"""What notes have set up: markets, accounts, keys, cancel timers, liquidations and alerts."""

from typing import Final, final

from mypy_extensions import i64

from engine.admission.logins import Logins
from engine.admission.signers import Signers
from engine.custody.state import Custody
from engine.desk.state import Desk
from schemas.codes import Reason, Step
from schemas.login_notes import UseTotp
from schemas.markets import Catalog
from schemas.notes import (
    Alert,
    CancelAll,
    ConfigureAccount,
    IssueKey,
    IssueOperatorKey,
    ListMarket,
    MoveFunds,
    Note,
    OpenAccount,
    PublishLiabilities,
    RevokeKey,
    SetCancelTimer,
    SetListenKey,
    SwitchWithdrawals,
)
from schemas.perpetual_notes import Liquidate

KEPT_ALERTS: Final = 1000
KEPT_MOVES: Final = 10_000


@final
class Account:
    def __init__(self, opened: OpenAccount) -> None:
        self.id: i64 = opened.account
        self.market_maker = opened.market_maker
        self.frozen = False
        self.is_liquidating = False
        self.fee_tier: i64 = 0
        self.level = 0
        self.trade_group: i64 = opened.account

    def configure(self, note: ConfigureAccount) -> None:
        if note.market_maker is not None:
            self.market_maker = note.market_maker
        if note.frozen is not None:
            self.frozen = note.frozen
        if note.fee_tier is not None:
            self.fee_tier = note.fee_tier
        if note.level is not None:
            self.level = note.level
        if note.trade_group is not None:
            self.trade_group = note.trade_group


@final
class Registry:
    def __init__(self) -> None:
        self.catalog: Final = Catalog()
        self.accounts: Final[dict[int, Account]] = {}
        self.liabilities: Final[list[PublishLiabilities]] = []  # Oldest first.
        self.keys: Final[dict[str, IssueKey]] = {}
        self._keys_by_account: Final[dict[int, list[IssueKey]]] = {}
        self.operator_keys: Final[dict[str, IssueOperatorKey]] = {}
        self.listen_keys: Final[dict[str, SetListenKey]] = {}  # By key id. Some have expired.
        self.timers: Final[dict[tuple[int, int], SetCancelTimer]] = {}  # By account and market.
        self.liquidations: Final[dict[int, Liquidate]] = {}  # The last step of each, by account.
        self.alerts: Final[dict[tuple[str, str], Alert]] = {}  # By kind and key, oldest first.
        self.moves: Final[dict[str, MoveFunds]] = {}  # By idempotency key, oldest first.
        self.withdrawals = SwitchWithdrawals(paused=False)
        self.signers: Final = Signers()
        self.logins: Final = Logins()
        self.desk: Final = Desk()
        self.custody: Final = Custody()

    def apply(self, note: Note) -> None:
        self.catalog.apply(note)
        self.signers.apply(note)
        self.logins.apply(note)
        self.desk.apply(note)
        self.custody.apply(note)
        if type(note) is OpenAccount:
            self.accounts[note.account] = Account(note)
        elif type(note) is ConfigureAccount:
            self.accounts[note.account].configure(note)
        elif type(note) is PublishLiabilities:
            self.liabilities.append(note)
        elif type(note) is IssueKey:
            self.keys[note.key_id] = note
            self._keys_by_account.setdefault(note.account, []).append(note)
        elif type(note) is IssueOperatorKey:
            self.operator_keys[note.key_id] = note
        elif type(note) is RevokeKey:
            if (key := self.keys.pop(note.key_id, None)) is not None:
                self._keys_by_account[key.account].remove(key)
            self.operator_keys.pop(note.key_id, None)
            self.listen_keys.pop(note.key_id, None)
        elif type(note) is SetListenKey:
            self.listen_keys[note.key_id] = note
        elif type(note) is UseTotp:
            self.custody.withdrawals.totp_steps[note.account] = note.step
        elif type(note) is Liquidate:
            self.accounts[note.account].is_liquidating = note.step != Step.DONE
            self.liquidations[note.account] = note
            if note.step == Step.DONE:
                del self.liquidations[note.account]
        elif type(note) is Alert:
            self._add_alert(note)
        elif isinstance(note, MoveFunds) and note.idempotency_key:
            self.moves[note.idempotency_key] = note
            if len(self.moves) > KEPT_MOVES:
                del self.moves[next(iter(self.moves))]
        elif type(note) is SwitchWithdrawals:
            self.withdrawals = note
        elif type(note) is SetCancelTimer and note.countdown_us:
            self.timers[note.account, note.market] = note
        elif type(note) is SetCancelTimer or (
            type(note) is CancelAll and note.reason == Reason.CANCEL_TIMER
        ):
            self.timers.pop((note.account, note.market), None)

    def _add_alert(self, alert: Alert) -> None:
        self.alerts[alert.kind, alert.key] = alert
        if len(self.alerts) > KEPT_ALERTS:
            del self.alerts[next(iter(self.alerts))]
        if alert.pauses_withdrawals:
            self.withdrawals = SwitchWithdrawals(paused=True, reason=alert.message)

    def has_alert(self, alert: Alert) -> bool:
        return (alert.kind, alert.key) in self.alerts

    def last_alert(self) -> Alert | None:
        return next(reversed(self.alerts.values()), None)

    def keys_of(self, account: int) -> list[IssueKey]:
        """Oldest first, with those of its logins."""
        return list(self._keys_by_account.get(account, []))

    def has_key(self, key_id: str) -> bool:
        return key_id in self.keys or key_id in self.operator_keys or key_id in self.logins.by_id

    def copy(self) -> "Registry":
        twin = Registry()
        for note in self.as_notes():
            twin.apply(note)
        return twin

    def as_notes(self) -> list[Note]:
        """Notes that rebuild this registry."""
        notes: list[Note] = [ListMarket(spec) for spec in self.catalog.specs()]
        for account in self.accounts.values():
            notes.append(OpenAccount(account.market_maker, account.id))
            is_set = account.frozen or account.fee_tier or account.level
            if is_set or account.trade_group != account.id:
                notes.append(
                    ConfigureAccount(
                        account.id,
                        frozen=account.frozen,
                        fee_tier=account.fee_tier,
                        trade_group=account.trade_group,
                        level=account.level,
                    )
                )
        return [
            *notes,
            *self.liabilities,
            *self.keys.values(),
            *self.operator_keys.values(),
            *self.listen_keys.values(),
            *self.signers.as_notes(),
            *self.logins.as_notes(),
            *self.timers.values(),
            *self.liquidations.values(),
            *self.alerts.values(),
            *self.moves.values(),
            self.withdrawals,
            *self.desk.as_notes(),
            *self.custody.as_notes(),
        ]
