"""Keeps the log in step with a chain's confirmed blocks, and shows what is not yet confirmed."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache
from hashlib import sha256
from itertools import groupby, islice

from msgspec import msgpack
from msgspec.structs import replace

from connectors.chains.chain import Node, NodeUnavailable
from connectors.wallet.books import Books, Halt
from connectors.wallet.unseen import Unseen
from engine.custody.booking import spends_ours
from engine.custody.parts import PART_CHANGES, cut
from schemas.codes import Reason, names
from schemas.custody_notes import ChainTransaction, RewindChain, ScanChain, ScanPart, SeePending

MAX_BLOCKS = 50  # Of one scan.
DOUBTFUL_POLLS = 5  # For which a node must stay on another branch before it is believed.
_ADDRESSES_A_POLL = 200
# Another worker was first, or a sequencer that restarted has lost the parts.
_OVERTAKEN = Reason.ALREADY_EXISTS, Reason.NOT_ALLOWED


class Scanner:
    def __init__(self, books: Books, node: Node, derive: Callable[[int], str]) -> None:
        """`derive` gives an account's deposit address."""
        self.head_height = 0
        self._books = books
        self._vault = books.vault
        self._node = node
        self._derive = cache(derive)
        self._unseen = Unseen(books, node)
        self._doubts = 0
        self._checked_count = 0
        self._tip = 0, ""  # The last block that was searched for pending deposits.
        self._pending: list[ChainTransaction] = []

    @property
    def lag_blocks(self) -> int:
        """Confirmed, and not yet scanned."""
        scans = self._vault.scans
        return max(0, self._confirmed_height - scans[-1].height) if scans else 0

    @property
    def _confirmed_height(self) -> int:
        return max(0, self.head_height - self._vault.chain.confirmations + 1)

    def poll(self) -> bool:
        """Take one bounded step, and say whether the log has caught up. Raises `Halt`."""
        self.head_height = self._node.head_height()
        self._books.refresh()
        self._check_addresses()
        if not self._vault.scans:
            self._open()
        elif self._has_left(self._vault.scans[-1]):
            self._rewind()
            return False
        self._doubts = 0
        if self.lag_blocks:
            self._advance(self._vault.scans[-1])
        if self.lag_blocks:
            return False
        self._see_pending()
        return True

    def _hash_of(self, height: int) -> str:
        if (block_hash := self._node.block_hash(height)) is None:
            raise Halt(f"the node is behind: it has no block {height}")
        return block_hash

    def _has_left(self, scan: ScanChain) -> bool:
        return self._hash_of(scan.height) != scan.block_hash

    def _pin(self, height: int) -> str:
        """The block's hash. The books then have every address given out before it was mined."""
        block_hash = self._hash_of(height)
        self._books.refresh()
        return block_hash

    def _check_pin(self, height: int, block_hash: str) -> None:
        if self._hash_of(height) != block_hash:
            raise NodeUnavailable("the chain changed while it was being read")

    def _open(self) -> None:
        """Book what the wallets hold. It starts at 0, so that admission takes only one."""
        vault, height = self._vault, self._confirmed_height
        block_hash = self._pin(height)
        addresses = [vault.chain.hot, vault.chain.warm, vault.chain.cold, *vault.accounts]
        changes = tuple(self._node.holdings(vault, addresses, height))
        self._check_pin(height, block_hash)
        opening = ChainTransaction(f"opening:{block_hash}", height, changes)
        self._log(0, height, block_hash, [opening] if changes else [])

    def _advance(self, last: ScanChain) -> None:
        first, end = last.height + 1, min(self._confirmed_height, last.height + MAX_BLOCKS)
        end_hash = self._pin(end)
        if self._vault.scans[-1] != last:  # Another worker was first.
            return
        blocks = self._node.scan(self._vault, first, end)
        if (blocks.parent_hash, blocks.last_hash) != (last.block_hash, end_hash):
            raise NodeUnavailable("the chain changed while it was being read")
        # A scan ends at each block that has something of ours, so that a rewind takes back
        # nothing from below the fork.
        found = {h: list(each) for h, each in groupby(blocks.transactions, lambda t: t.height)}
        if end == self._confirmed_height:  # A node forgets older balances.
            found.setdefault(end, []).extend(self._unseen.at(end, blocks))
        hashes = {height: self._hash_of(height) for height in found if height < end}
        hashes[end] = end_hash
        self._check_pin(end, end_hash)
        for height, block_hash in hashes.items():
            if not self._log(first, height, block_hash, found.get(height, [])):
                return
            first = height + 1

    def _log(self, first: int, height: int, block_hash: str, found: list[ChainTransaction]) -> bool:
        chain, part_names = self._books.name, list[str]()
        *parts, last = cut([self._without_forgeries(each) for each in found])
        for part in parts:
            part_names.append(sha256(msgpack.encode((len(part_names), part))).hexdigest())
            self._books.record(ScanPart(chain, part_names[-1], part))
        scan = ScanChain(chain, first, height, block_hash, last, tuple(part_names))
        if (reason := self._books.record(scan)) and reason not in _OVERTAKEN:
            problem = f"the scan of block {height} was refused: {names(Reason)[reason]}"
            self._books.alert(f"refused:{block_hash}", problem)
            raise Halt(problem)
        return not reason

    def _rewind(self) -> None:
        *earlier, last = self._vault.scans
        # A branch that has yet to confirm that height is shorter than the one that did.
        self._doubts = self._doubts + 1 if self._confirmed_height >= last.height else 0
        if self._doubts < DOUBTFUL_POLLS:
            raise Halt(f"the node is on another branch at block {last.height}")
        if self._node.network().name != self._vault.chain.network:
            raise Halt("the node is now on another network")
        kept_count = bisect_left(earlier, True, key=self._has_left)
        if not kept_count:
            problem = "the chain has left every kept scan, which is too deep to undo"
            self._books.alert(f"deep:{last.block_hash}", problem, pauses_withdrawals=True)
            raise Halt(problem)
        if self._has_left(last):
            height = earlier[kept_count - 1].height
            self._books.record(RewindChain(self._books.name, height, last.block_hash))
        self._doubts = 0

    def _see_pending(self) -> None:
        vault, head = self._vault, self.head_height
        scanned_height, tip = vault.scans[-1].height, (head, self._hash_of(head))
        if tip == self._tip:
            return
        self._books.refresh()
        height, block_hash = self._tip
        is_extended = scanned_height < height < head and self._hash_of(height) == block_hash
        first = 1 + (height if is_extended else scanned_height)
        found = self._node.scan(vault, first, head).transactions if first <= head else ()
        self._check_pin(*tip)
        kept = [each for each in self._pending if is_extended and each.height > scanned_height]
        self._tip, self._pending = tip, [*kept, *self._deposits_among(found)]
        shown = tuple(_within_limit(self._pending))
        is_same = shown == vault.pending.transactions
        if not is_same or (shown and head != vault.pending.head_height):
            self._books.record(SeePending(self._books.name, shown, head))

    def _deposits_among(self, found: Iterable[ChainTransaction]) -> Iterable[ChainTransaction]:
        for transaction in map(self._without_forgeries, found):
            changes = tuple(c for c in transaction.changes if c.address in self._vault.accounts)
            if changes and not spends_ours(transaction):
                yield replace(transaction, changes=changes)

    def _without_forgeries(self, transaction: ChainTransaction) -> ChainTransaction:
        changes = tuple(each for each in transaction.changes if self._is_ours(each.address))
        return replace(transaction, changes=changes)

    def _check_addresses(self) -> None:
        first, accounts = self._checked_count, self._vault.accounts
        if first < len(accounts):
            for address in list(islice(accounts, first, first + _ADDRESSES_A_POLL)):
                self._is_ours(address)
                self._checked_count += 1

    def _is_ours(self, address: str) -> bool:
        """A gateway logs each address, and one that was taken over could log a thief's."""
        account = self._vault.accounts.get(address)
        if account is None or self._derive(account) == address:
            return True
        problem = f"{address}, logged for account {account}, does not derive from the deposit key"
        self._books.alert(f"forged:{address}", problem, pauses_withdrawals=True)
        return False


def _within_limit(transactions: list[ChainTransaction]) -> Iterable[ChainTransaction]:
    room = PART_CHANGES
    for transaction in transactions:
        if len(transaction.changes) <= room:
            room -= len(transaction.changes)
            yield transaction
