"""The addresses that may sign for each account, and the nonces that they have used."""

from bisect import bisect_left, insort
from typing import Final, final

from msgspec.structs import replace

from schemas.codes import Reason
from schemas.notes import AddSigner, Note, RevokeSigner, UseNonce
from schemas.specs import DAY_US

KEPT_NONCES: Final = 100
MAX_AGENTS: Final = 20  # For each account, not counting those that have expired.


@final
class Signers:
    def __init__(self) -> None:
        self.by_address: Final[dict[str, AddSigner]] = {}  # Some agents have expired.
        self.wallets: Final[dict[int, AddSigner]] = {}  # By account.
        self._agents: Final[dict[int, dict[str, AddSigner]]] = {}  # By account, then by name.
        self._nonces_ms: Final[dict[str, list[int]]] = {}  # By address, lowest first.
        # Their nonces are forgotten, so they can never come back.
        self._retired: Final[dict[str, RevokeSigner]] = {}

    def find(self, address: str, now_us: int) -> AddSigner | None:
        signer = self.by_address.get(address)
        return None if signer is None or 0 < signer.expires_us <= now_us else signer

    def agents(self, account: int, now_us: int) -> list[AddSigner]:
        named = self._agents.get(account, {})
        return [agent for agent in named.values() if self.find(agent.address, now_us)]

    def objection(self, note: AddSigner | RevokeSigner | UseNonce, now_us: int) -> int:
        if isinstance(note, UseNonce):
            return self._objection_to_nonce(note, now_us)
        if isinstance(note, AddSigner):
            return self._objection_to_signer(note, now_us)
        return Reason.NONE if note.address in self.by_address else Reason.UNKNOWN_KEY

    def apply(self, note: Note) -> None:
        if type(note) is UseNonce:
            nonces_ms = self._nonces_ms[note.address]
            insort(nonces_ms, note.nonce_ms)
            if len(nonces_ms) > KEPT_NONCES:
                del nonces_ms[0]
        elif type(note) is AddSigner:
            self._add(note)
        elif type(note) is RevokeSigner:
            self._retire(note.address)

    def as_notes(self) -> list[Note]:
        notes: list[Note] = list(self._retired.values())
        for address, signer in self.by_address.items():
            notes.append(replace(signer, nonces_ms=tuple(self._nonces_ms[address])))
        return notes

    def _objection_to_nonce(self, note: UseNonce, now_us: int) -> int:
        if self.find(note.address, now_us) is None:
            return Reason.UNKNOWN_KEY
        if not now_us - 2 * DAY_US < note.nonce_ms * 1000 < now_us + DAY_US:
            return Reason.NONCE_OUT_OF_RANGE
        nonces_ms = self._nonces_ms[note.address]
        at = bisect_left(nonces_ms, note.nonce_ms)
        if at < len(nonces_ms) and nonces_ms[at] == note.nonce_ms:
            return Reason.NONCE_USED
        is_too_low = at == 0 and len(nonces_ms) == KEPT_NONCES
        return Reason.NONCE_OUT_OF_RANGE if is_too_low else Reason.NONE

    def _objection_to_signer(self, note: AddSigner, now_us: int) -> int:
        if note.nonces_ms or (note.expires_us and not note.is_agent):
            return Reason.BAD_TERMS
        if note.expires_us and note.expires_us <= now_us:
            return Reason.BAD_EXPIRY
        known = self.by_address.get(note.address)
        is_taken = known is not None and known is not self._replaced_by(note)
        if is_taken or note.address in self._retired:
            return Reason.ALREADY_EXISTS
        if not note.is_agent:
            return Reason.ALREADY_EXISTS if note.account in self.wallets else Reason.NONE
        others = [agent for agent in self.agents(note.account, now_us) if agent.name != note.name]
        return Reason.TOO_MANY_AGENTS if len(others) >= MAX_AGENTS else Reason.NONE

    def _replaced_by(self, note: AddSigner) -> AddSigner | None:
        return self._agents.get(note.account, {}).get(note.name) if note.is_agent else None

    def _add(self, note: AddSigner) -> None:
        replaced = self._replaced_by(note)
        if replaced is not None and replaced.address != note.address:
            self._retire(replaced.address)
        self._nonces_ms.setdefault(note.address, list(note.nonces_ms))
        signer = self.by_address[note.address] = replace(note, nonces_ms=())
        if note.is_agent:
            self._agents.setdefault(note.account, {})[note.name] = signer
        else:
            self.wallets[note.account] = signer

    def _retire(self, address: str) -> None:
        self._retired[address] = RevokeSigner(address)
        signer = self.by_address.pop(address, None)
        if signer is None:
            return
        del self._nonces_ms[address]
        if signer.is_agent:
            del self._agents[signer.account][signer.name]
        else:
            del self.wallets[signer.account]
