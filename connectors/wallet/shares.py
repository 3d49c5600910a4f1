"""What to move between the hot, warm and cold wallets of one asset. All amounts are atoms."""

from typing import NamedTuple

from schemas.amounts import MILLION
from schemas.codes import Wallet

_BAND = 2  # A wallet is left alone from half of its target to twice it, since each move has a fee.


class Policy(NamedTuple):
    hot_ppm: int
    warm_ppm: int
    least_atoms: int  # That are worth a transaction.


class Holdings(NamedTuple):
    hot: int
    warm: int
    cold: int
    owed: int  # To withdrawals that are due or on their way.

    def target(self, share_ppm: int) -> int:
        return max(0, self.hot + self.warm + self.cold - self.owed) * share_ppm // MILLION


class Move(NamedTuple):
    source: int
    destination: int
    atoms: int | None  # None is all.


def moves(held: Holdings, policy: Policy) -> list[Move]:
    hot_target, warm_target = held.target(policy.hot_ppm), held.target(policy.warm_ppm)
    spare, least = held.hot - held.owed, policy.least_atoms

    def from_warm(destination: int, atoms: int) -> list[Move]:
        rest = held.warm - atoms
        move = Move(Wallet.WARM, destination, atoms if rest >= least else None)
        return [move] if min(atoms, held.warm) >= least else []

    if spare * _BAND < hot_target:
        return from_warm(Wallet.HOT, max(hot_target - spare, least if spare < 0 else 0))
    if spare > hot_target * _BAND:
        excess = spare - max(hot_target, least)  # What stays pays the fees.
        to_warm = min(excess, max(0, warm_target - held.warm))
        parts = (Wallet.COLD, excess - to_warm), (Wallet.WARM, to_warm)
        return [Move(Wallet.HOT, wallet, atoms) for wallet, atoms in parts if atoms >= least]
    if held.warm > warm_target * _BAND:
        return from_warm(Wallet.COLD, held.warm - warm_target)
    return []


def refill_atoms(held: Holdings, policy: Policy) -> int:
    """What should come from the cold wallet, or 0."""
    target, spare = held.target(policy.hot_ppm + policy.warm_ppm), held.hot + held.warm - held.owed
    atoms = min(held.cold, target - spare) if spare * _BAND < target else 0
    return atoms if spare < 0 or atoms >= policy.least_atoms else 0
