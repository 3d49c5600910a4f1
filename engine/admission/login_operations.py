"""Admitting passwords and logins. Races between gateways are settled here."""

from typing import Final, final

from msgspec.structs import replace

from engine.admission.outbox import Outbox
from engine.admission.registry import Registry
from engine.admission.request import Request, operate
from engine.admission.schedule import Schedule
from schemas.codes import Reason
from schemas.login_notes import MAX_LOGIN_US, MAX_LOGINS, SetPassword, StartLogin, UseLink, UseTotp
from schemas.notes import IssueKey, Note, OpenAccount, RevokeKey


@final
class LoginOperations:
    def __init__(self, registry: Registry, outbox: Outbox, schedule: Schedule) -> None:
        self._registry: Final = registry
        self._logins: Final = registry.logins
        self._outbox: Final = outbox
        self._schedule: Final = schedule

    def take(self, request: Request, note: Note) -> bool:
        """Log a note or its refusal, or say that it is not about logins."""
        if type(note) is SetPassword:
            objection = self._set_password(request, note)
        elif type(note) is StartLogin:
            objection = self._objection_to_login(note) or self._start(request, note)
        elif isinstance(note, (UseTotp, UseLink)):
            objection = Reason.NONE if self._is_unspent(note) else Reason.BAD_SECOND_FACTOR
            if not objection:
                self._outbox.enact(request, note)
        else:
            return False
        if objection:
            self._outbox.refuse(request, objection)
        return True

    def expire(self, request: Request, note: RevokeKey) -> None:
        """The login may have ended sooner."""
        if note.key_id in self._logins.by_id:
            self._outbox.enact(request, note)

    def _set_password(self, request: Request, note: SetPassword) -> int:
        named = self._logins.passwords_by_name.get(note.name)
        if (0 if named is None else named.account) != note.account:
            return Reason.UNKNOWN_ACCOUNT if named is None else Reason.ALREADY_EXISTS
        if note.version != self._logins.password_version(note.account) + 1:
            return Reason.UNKNOWN_KEY
        if note.account:
            self._end(self._logins.of(note.account), note.operator)
        else:
            note = replace(note, account=len(self._registry.accounts) + 1)
            self._enact(OpenAccount(account=note.account, operator=note.operator))
        self._outbox.enact(request, note)
        return Reason.NONE

    def _objection_to_login(self, note: StartLogin) -> int:
        registry = self._registry
        if not 0 < note.lasts_us <= MAX_LOGIN_US:
            return Reason.BAD_EXPIRY
        if registry.has_key(note.key_id):
            return Reason.ALREADY_EXISTS
        if note.account and (note.operator_key or note.account not in registry.accounts):
            return Reason.UNKNOWN_ACCOUNT
        is_revoked = note.operator_key != "" and note.operator_key not in registry.operator_keys
        if is_revoked or note.password_version != self._logins.password_version(note.account):
            return Reason.UNKNOWN_KEY
        return Reason.NONE

    def _start(self, request: Request, note: StartLogin) -> int:
        others = self._logins.of(note.account, note.operator_key)
        self._end(others[: 1 - MAX_LOGINS], note.operator)
        if note.account:
            key = IssueKey(note.key_id, note.account, note.permissions, operator=note.operator)
            self._enact(key)
        login = replace(note, expires_us=int(self._outbox.draft.time_us) + note.lasts_us)
        self._schedule.add_login(login)
        self._outbox.enact(request, login)
        return Reason.NONE

    def _is_unspent(self, note: UseTotp | UseLink) -> bool:
        if isinstance(note, UseLink):
            return note.made_us > self._logins.last_link.made_us
        custody = self._registry.custody
        last_step = custody.withdrawals.totp_steps.get(note.account, 0)
        return note.account in custody.totps and note.step > last_step

    def _end(self, logins: list[StartLogin], operator: str) -> None:
        for login in logins:
            self._enact(RevokeKey(login.key_id, operator=operator))

    def _enact(self, note: Note) -> None:
        self._outbox.enact(operate(note), note)
