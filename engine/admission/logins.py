"""Customers' passwords, and who is signed in to the console."""

from typing import Final, final

from schemas.login_notes import SetPassword, StartLogin, UseLink
from schemas.notes import Note, RevokeKey


@final
class Logins:
    def __init__(self) -> None:
        self.passwords: Final[dict[int, SetPassword]] = {}  # By account.
        self.passwords_by_name: Final[dict[str, SetPassword]] = {}
        self.by_id: Final[dict[str, StartLogin]] = {}
        self._by_holder: Final[dict[tuple[int, str], list[StartLogin]]] = {}
        self.last_link = UseLink(0)

    def of(self, account: int, operator_key: str = "") -> list[StartLogin]:
        """Oldest first."""
        return list(self._by_holder.get((account, operator_key), []))

    def password_version(self, account: int) -> int:
        password = self.passwords.get(account)
        return 0 if password is None else password.version

    def apply(self, note: Note) -> None:
        if type(note) is SetPassword:
            self.passwords[note.account] = self.passwords_by_name[note.name] = note
        elif type(note) is StartLogin:
            self.by_id[note.key_id] = note
            self._by_holder.setdefault((note.account, note.operator_key), []).append(note)
        elif type(note) is UseLink:
            self.last_link = note
        elif type(note) is RevokeKey:
            self._end(note.key_id)
            for login in self.of(0, note.key_id) if note.key_id else []:
                self._end(login.key_id)

    def as_notes(self) -> list[Note]:
        notes: list[Note] = [*self.passwords.values(), *self.by_id.values()]
        return [*notes, self.last_link] if self.last_link.made_us else notes

    def _end(self, key_id: str) -> None:
        login = self.by_id.pop(key_id, None)
        if login is not None:
            holder = login.account, login.operator_key
            self._by_holder[holder].remove(login)
            if not self._by_holder[holder]:
                del self._by_holder[holder]
