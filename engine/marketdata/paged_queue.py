"""A long queue of integers, packed so that a snapshot need not hold it all again."""

from collections import deque
from hashlib import sha256
from typing import Final, final

from mypy_extensions import i64

from schemas.reports import SavedQueue
from schemas.snapshot import SnapshotError

Pages = dict[int, bytes]  # By a hash of their content.

PAGE_BYTES: Final = 16 << 10
_MORE: Final = 0x80  # An integer takes seven bits of each byte. This one says that another follows.


@final
class PagedQueue:
    """Only its two ends change. Between them are full pages, which need saving only once."""

    def __init__(self) -> None:
        self._front = b""
        self._front_at: i64 = 0
        self._pages: Final[deque[tuple[int, bytes]]] = deque()
        self._back = bytearray()

    @property
    def is_empty(self) -> bool:
        return self._front_at == len(self._front) and not self._pages and not self._back

    def push(self, value: int) -> None:
        rest = 2 * value if value >= 0 else -2 * value - 1  # The sign is the lowest bit.
        while rest >= _MORE:
            self._back.append(rest % _MORE + _MORE)
            rest //= _MORE
        self._back.append(rest)
        if len(self._back) >= PAGE_BYTES:
            page = self._take_back()
            self._pages.append((_key_of(page), page))

    def pop(self) -> int:
        if self._front_at == len(self._front):
            self._front = self._pages.popleft()[1] if self._pages else self._take_back()
            self._front_at = 0
        total, weight = 0, 1
        while True:
            byte = self._front[self._front_at]
            self._front_at += 1
            total += byte % _MORE * weight
            if byte < _MORE:
                return -(total + 1) // 2 if total % 2 else total // 2
            weight *= _MORE

    def pages(self) -> Pages:
        return dict(self._pages)

    def save(self) -> SavedQueue:
        keys = [key for key, _ in self._pages]
        return SavedQueue(self._front[self._front_at :], keys, bytes(self._back))

    def load(self, saved: SavedQueue, pages: Pages) -> None:
        self._front, self._back = saved.front, bytearray(saved.back)
        for key in saved.page_keys:
            if key not in pages or _key_of(pages[key]) != key:
                raise SnapshotError("a page of a snapshot is missing or damaged")
            self._pages.append((key, pages[key]))

    def _take_back(self) -> bytes:
        taken, self._back = bytes(self._back), bytearray()
        return taken


def _key_of(page: bytes) -> int:
    return int.from_bytes(sha256(page).digest()[:8], "little", signed=True)
