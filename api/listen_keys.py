"""Listen keys: tokens that let a socket follow an account for as long as they are renewed."""

import asyncio
import time
from collections.abc import Callable

from api.keys import api_key_of, listen_key_of
from engine.admission.order_state import OrderState
from engine.admission.registry import Registry
from schemas.batches import EventBatch
from schemas.note_codec import read_notes
from schemas.notes import RevokeKey, SetListenKey

LASTS_S = 3600


class Lease:
    def __init__(self, api_key: str, listen_key: str) -> None:
        self.api_key = api_key
        self.listen_key = listen_key
        self.on_end: set[Callable[[str], None]] = set()  # Each is given the listen key.
        self.timer: asyncio.TimerHandle | None = None


class ListenKeys:
    """An API key has at most one. They are in the log, so every gateway knows them all.

    The log holds a nonce, which gives the listen key only with the master key.
    """

    def __init__(self, master_key: bytes, registry: Registry) -> None:
        self._master_key = master_key
        self._by_api_key: dict[str, Lease] = {}
        self._by_listen_key: dict[str, Lease] = {}
        for note in registry.listen_keys.values():
            self._apply(note)

    def find(self, listen_key: str) -> Lease | None:
        return self._by_listen_key.get(listen_key)

    def of(self, api_key: str) -> Lease | None:
        return self._by_api_key.get(api_key)

    def listen_key(self, note: SetListenKey) -> str:
        api_key = api_key_of(self._master_key, note.key_id)
        return listen_key_of(self._master_key, api_key, note.nonce)

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        for _, note in read_notes(events.notes):
            if isinstance(note, SetListenKey):
                self._apply(note)
            elif isinstance(note, RevokeKey):
                self._end(api_key_of(self._master_key, note.key_id))

    def _apply(self, note: SetListenKey) -> None:
        api_key, listen_key = api_key_of(self._master_key, note.key_id), self.listen_key(note)
        left_s = note.expires_us / 1e6 - time.time() if note.lasts_us else 0
        if left_s <= 0 or self.find(listen_key) is None:
            self._end(api_key)
        if left_s > 0:
            lease = self.of(api_key) or Lease(api_key, listen_key)
            self._by_api_key[api_key] = self._by_listen_key[listen_key] = lease
            if lease.timer:
                lease.timer.cancel()
            lease.timer = asyncio.get_running_loop().call_later(left_s, self._end, api_key)

    def _end(self, api_key: str) -> None:
        lease = self._by_api_key.pop(api_key, None)
        if lease is None:
            return
        del self._by_listen_key[lease.listen_key]
        if lease.timer:
            lease.timer.cancel()
        for tell in list(lease.on_end):
            tell(lease.listen_key)
