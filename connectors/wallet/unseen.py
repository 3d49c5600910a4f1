"""What no transaction in a block shows. Each is booked with a scan, and so only once."""

import logging
from collections import Counter, deque

from msgspec.structs import replace

from connectors.chains.chain import Blocks, Node, NodeUnavailable
from connectors.wallet.books import Books
from engine.custody.vault import Vault
from schemas.custody_notes import ChainTransaction

ADDRESSES_A_SCAN = 10
LOST_BLOCKS = 100  # For which a payment's coin must be gone before the payment is given up.
_TRIES = 5  # In a row, before an alert.

logger = logging.getLogger(__name__)


class Unseen:
    def __init__(self, books: Books, node: Node) -> None:
        self._books = books
        self._vault = books.vault
        self._node = node
        self._waiting: deque[str] = deque()  # The deposit addresses that have yet to have a turn.
        self._failure_count = 0
        self._gone_since: dict[str, int] = {}  # A height, by coin.

    def at(self, height: int, blocks: Blocks) -> list[ChainTransaction]:
        """`blocks` run from the vault's last scan to that height."""
        is_evm = self._vault.chain.kind == "evm"
        return self._surplus(height, blocks) if is_evm else self._lost(height, blocks)

    def _surplus(self, height: int, blocks: Blocks) -> list[ChainTransaction]:
        """Left by a contract that was not traced, a validator's reward, or a token listed later."""
        vault, chain = self._vault, self._vault.chain
        addresses = [chain.hot, chain.warm, chain.cold, *self._next_addresses(height)]
        try:
            held = self._node.holdings(vault, addresses, height)
        except NodeUnavailable as fault:
            self._failure_count += 1
            if self._failure_count >= _TRIES:
                self._books.alert("balances", f"coins that no block shows go unfound: {fault}")
            return []
        self._failure_count = 0
        booked = Counter({c.coin: int(b.atoms) for c in held if (b := vault.coins.get(c.coin))})
        for transaction in blocks.transactions:
            for change in transaction.changes:
                booked[change.coin] += int(change.atoms)
        gains = tuple(
            replace(coin, atoms=str(atoms))
            for coin in held
            if (atoms := int(coin.atoms) - booked[coin.coin]) > 0
        )
        for gain in gains:
            logger.info(
                "%s: %s has %s atoms that no block shows", chain.name, gain.coin, gain.atoms
            )
        return [ChainTransaction(f"balance:{blocks.last_hash}", height, gains)] if gains else []

    def _next_addresses(self, height: int) -> list[str]:
        waiting = self._waiting
        if not waiting:
            waiting.extend(self._vault.accounts)
            waiting.rotate(-height * ADDRESSES_A_SCAN)  # Or restarts would favour the first.
        return [waiting.popleft() for _ in range(min(ADDRESSES_A_SCAN, len(waiting)))]

    def _lost(self, height: int, blocks: Blocks) -> list[ChainTransaction]:
        """Claims the outputs that a reorganisation took, which displaces the payments from them.

        A withdrawal's payment stays while its coin could return, or it could be paid twice.
        """
        vault = self._vault
        touched = {change.coin for each in blocks.transactions for change in each.changes}
        self._gone_since = {
            coin: self._gone_since.get(coin, height)
            for payment in vault.payments.values()
            for coin in payment.claims
            if coin not in vault.coins and coin not in touched
            if coin.partition(":")[0] not in vault.payments  # That would make it again.
        }
        gone = {coin for coin, at in self._gone_since.items() if height - at >= LOST_BLOCKS}
        if not gone:
            return []
        unminable = _unminable(vault)
        for payment in list(vault.payments.values()):
            for coin in payment.claims if payment.withdrawals else ():
                if coin in gone and coin.partition(":")[0] not in unminable:
                    gone.remove(coin)
                    problem = f"a reorganisation took {coin}, so {payment.hash} waits for it"
                    self._books.alert(f"gone:{coin}", problem)
        if not (lost := tuple(sorted(gone))):
            return []
        name = f"lost:{blocks.last_hash}"
        problem = f"a reorganisation took {lost[0]}, so {name} ends the payments from it"
        self._books.alert(f"lost:{lost[0]}", problem)
        return [ChainTransaction(name, height, (), lost)]


def _unminable(vault: Vault) -> set[str]:
    """Our payments that a confirmed rival rules out. Only that ever ends a withdrawal's."""
    return {
        payment.hash
        for booking in vault.bookings
        for payment in booking.payments
        if payment.hash != booking.transaction.hash
        if booking.transaction.changes or payment.withdrawals
    }
