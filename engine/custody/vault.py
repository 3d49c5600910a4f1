"""One chain as of its last scan: our addresses, our coins, and the payments not yet mined."""

from typing import Final, final

from msgspec.structs import replace

from schemas.codes import Wallet
from schemas.custody_notes import (
    Booking,
    Chain,
    CoinChange,
    Payment,
    ScanChain,
    SeePending,
    Token,
)

KEPT_BLOCKS: Final = 1000  # The deepest reorganisation that can be undone.


@final
class Vault:
    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.addresses: Final[dict[int, str]] = {}  # By account.
        self.accounts: Final[dict[str, int]] = {}  # By address.
        self.coins: Final[dict[str, CoinChange]] = {}  # All that each holds, by its name.
        self.totals_atoms: Final[dict[tuple[int, int], int]] = {}  # By wallet and asset.
        self.payments: Final[dict[str, Payment]] = {}  # By hash, oldest first.
        self.scans: Final[list[ScanChain]] = []  # Those that it can be wound back to.
        self.bookings: Final[list[Booking]] = []  # Since the first of those.
        self.booked: Final[set[str]] = set()  # Their hashes.
        self.claimed: Final[set[str]] = set()  # Their claims.
        self.pending = SeePending(chain.name, (), 0)

    def token(self, asset: int) -> Token | None:
        return next((token for token in self.chain.tokens if token.asset == asset), None)

    def wallet_of(self, address: str) -> int:
        """0 for an address that is not ours."""
        if address in self.accounts:
            return Wallet.DEPOSITS
        chain = self.chain
        wallets = {chain.hot: Wallet.HOT, chain.warm: Wallet.WARM, chain.cold: Wallet.COLD}
        return wallets.get(address, 0)

    def rivals(self, claims: tuple[str, ...]) -> list[Payment]:
        """The payments that cannot be mined beside something with these claims."""
        if not claims:
            return []
        wanted = set(claims)
        return [each for each in self.payments.values() if not wanted.isdisjoint(each.claims)]

    def add(self, change: CoinChange, sign: int) -> None:
        atoms, key = sign * int(change.atoms), (self.wallet_of(change.address), change.asset)
        self.totals_atoms[key] = self.totals_atoms.get(key, 0) + atoms
        held = self.coins.pop(change.coin, None)
        atoms += 0 if held is None else int(held.atoms)
        if atoms:
            self.coins[change.coin] = replace(change, atoms=str(atoms), index=0)

    def book(self, booking: Booking) -> None:
        for change in booking.transaction.changes:
            self.add(change, -1 if booking.is_reversal else 1)
        for payment in booking.payments:
            if booking.is_reversal:
                self.payments[payment.hash] = payment
            else:
                del self.payments[payment.hash]
        if booking.is_reversal:
            self._forget(self.bookings.pop())
        else:
            self.keep(booking)

    def keep(self, booking: Booking) -> None:
        self.bookings.append(booking)
        self.booked.add(booking.transaction.hash)
        self.claimed.update(booking.transaction.claims)

    def _forget(self, booking: Booking) -> None:
        self.booked.discard(booking.transaction.hash)
        self.claimed.difference_update(booking.transaction.claims)

    def advance(self, scan: ScanChain) -> None:
        self.scans.append(scan)
        while len(self.scans) > 1 and self.scans[1].height <= scan.height - KEPT_BLOCKS:
            del self.scans[0]
        count = 0
        for booking in self.bookings:
            if booking.transaction.height > self.scans[0].height:
                break
            self._forget(booking)
            count += 1
        del self.bookings[:count]

    def rewind(self, height: int) -> None:
        while self.scans[-1].height > height:
            self.scans.pop()


def units_of(atoms: int, token: Token, scale: int) -> int:
    """Rounded down."""
    return atoms * int(10**scale) // int(10**token.decimals)


def atoms_of(units: int, token: Token, scale: int) -> int:
    """Rounded down."""
    return units * int(10**token.decimals) // int(10**scale)
