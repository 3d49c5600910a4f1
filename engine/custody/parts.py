"""Cutting a scan's transactions into parts that each fit a request, and joining them again."""

from typing import Final

from msgspec.structs import replace

from schemas.custody_notes import ChainTransaction

PART_CHANGES: Final = 400  # Under 200 kB, even if each has a transaction of its own.
MAX_PARTS: Final = 512  # Six times the outputs that fit a Bitcoin block.


def cut(transactions: list[ChainTransaction]) -> list[tuple[ChainTransaction, ...]]:
    """There is always a part, though it may be empty."""
    parts: list[list[ChainTransaction]] = [[]]
    room = PART_CHANGES
    for whole in transactions:
        for at in range(0, _size(whole), PART_CHANGES):
            end = at + PART_CHANGES
            piece = replace(whole, changes=whole.changes[at:end], claims=whole.claims[at:end])
            if _size(piece) > room:
                parts.append([])
                room = PART_CHANGES
            parts[-1].append(piece)
            room -= _size(piece)
    return [tuple(part) for part in parts]


def join(parts: list[tuple[ChainTransaction, ...]]) -> tuple[ChainTransaction, ...]:
    joined: list[ChainTransaction] = []
    for part in parts:
        rest = list(part)
        if joined and rest and joined[-1].hash == rest[0].hash:
            start, end = joined[-1], rest.pop(0)
            changes, claims = start.changes + end.changes, start.claims + end.claims
            joined[-1] = replace(start, changes=changes, claims=claims)
        joined += rest
    return tuple(joined)


def _size(transaction: ChainTransaction) -> int:
    return max(1, len(transaction.changes), len(transaction.claims))
