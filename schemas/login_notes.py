"""Notes about signing in to the console. `RevokeKey` ends a login."""

from typing import Final

from schemas.notes import Note, Operation, Permission

MAX_LOGINS: Final = 20  # For each account or operator key. One more ends the oldest.
MAX_LOGIN_US: Final = 30 * 24 * 3600 * 1_000_000


class SetPassword(Operation, frozen=True):
    """Ends the account's logins. For account 0, admission opens an account first."""

    account: int
    name: str
    sealed_hash: str  # Encrypted under the master key, so the log alone cannot test a guess.
    version: int = 1  # One more than that of the password which it replaces.


class StartLogin(Operation, frozen=True):
    """A browser's sign-in. For a customer, admission first issues an API key of the same id."""

    key_id: str
    lasts_us: int
    account: int = 0  # 0 for an operator.
    password_version: int = 0  # Of the one that was checked. A sandbox's guest has none.
    permissions: tuple[Permission, ...] = ()
    operator_key: str = ""  # Empty for a customer, and for the data folder's own token.
    address: str = ""
    browser: str = ""
    expires_us: int = 0  # Given at admission, which also revokes the login then.


class UseTotp(Note, frozen=True):
    """Spends the account's codes up to this period, as a withdrawal does."""

    account: int
    step: int


class UseLink(Note, frozen=True):
    """Spends the owner's sign-in links that were made up to this time."""

    made_us: int


LoginNote = SetPassword | StartLogin | UseTotp | UseLink
