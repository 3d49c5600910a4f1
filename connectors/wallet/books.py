"""The exchange as the worker of one chain reads it and writes to it."""

import logging
from collections.abc import Callable
from hashlib import sha256
from itertools import islice
from typing import Protocol, TypeVar

from connectors.text import one_line
from engine.admission.registry import Registry
from engine.admission.withdrawing import hold_on
from engine.custody.vault import Vault, atoms_of
from schemas.custody_notes import Chain, Withdrawal
from schemas.notes import Alert, Note
from schemas.specs import Asset

Found = TypeVar("Found")

logger = logging.getLogger(__name__)


class Halt(Exception):  # noqa: N818
    """The chain's work cannot go on for now, for the reason given."""


class Link(Protocol):
    def read(self, look: Callable[[Registry], Found]) -> Found:
        """Look at a registry that has all that was logged before this call."""

    def send(self, note: Note) -> int:
        """Wait until it is logged, or give the reason for its refusal."""


class Books:
    """A copy of one chain's state, which holds still from one `refresh` to the next."""

    def __init__(self, link: Link, chain: Chain) -> None:
        self._link = link
        self.name = chain.name
        self.vault = Vault(chain)
        self.assets: dict[int, Asset] = {}
        self.withdrawals: dict[int, Withdrawal] = {}  # The open ones, by id.
        self.holds: dict[int, int] = {}  # For each of those, why it may not be signed, or 0.
        self.is_paused = False
        self._alerts: set[str] = set()

    def refresh(self) -> None:
        self._link.read(self._copy)

    def record(self, note: Note) -> int:
        """Log it, or give the reason for its refusal. Either way, refresh."""
        reason = self._link.send(note)
        self.refresh()
        return reason

    def _copy(self, registry: Registry) -> None:
        live, vault = registry.custody.vaults[self.name], self.vault
        # Addresses are only ever added, so this costs nothing for those already here.
        added = islice(reversed(live.addresses.items()), len(live.addresses) - len(vault.addresses))
        for account, address in reversed(list(added)):
            vault.addresses[account], vault.accounts[address] = address, account
        vault.chain, vault.pending = live.chain, live.pending
        if vault.scans[-1:] != live.scans[-1:]:
            vault.scans[:], vault.bookings[:] = live.scans, live.bookings
            vault.coins.clear()
            vault.coins.update(live.coins)
            vault.totals_atoms.update(live.totals_atoms)
        vault.payments.clear()
        vault.payments.update(live.payments)
        self.assets = dict(registry.catalog.assets)
        withdrawals = registry.custody.withdrawals.open.values()
        self.withdrawals = {w.id: w for w in withdrawals if w.terms.chain == self.name}
        self.holds = {w.id: hold_on(registry, w) for w in self.withdrawals.values()}
        self.is_paused = registry.withdrawals.paused

    def atoms_due(self, withdrawal: Withdrawal) -> int:
        terms = withdrawal.terms
        token = self.vault.token(terms.asset)
        assert token is not None
        units = terms.amount_units - withdrawal.fee_units
        return atoms_of(units, token, self.assets[terms.asset].scale)

    def alert(self, finding: str, message: str, *, pauses_withdrawals: bool = False) -> None:
        """Once for each `finding`."""
        key = sha256(f"{self.name}:{finding}".encode()).hexdigest()[:32]
        if key not in self._alerts:
            text = one_line(f"{self.name}: {message}")
            logger.warning("%s", text)
            self.record(Alert("custody", key, text, pauses_withdrawals=pauses_withdrawals))
            self._alerts.add(key)
