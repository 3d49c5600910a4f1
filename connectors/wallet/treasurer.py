"""Moves the exchange's own coins: sweeps, gas for them, and the wallets' shares."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal

from connectors.chains.chain import CannotPay, NeedsGas, Node, NodeUnavailable, Output, Scheme
from connectors.text import one_line
from connectors.wallet.books import Books
from connectors.wallet.sender import Outdated, Purpose, Sender
from connectors.wallet.shares import Holdings, Policy, moves, refill_atoms
from engine.custody.vault import Vault
from engine.custody.withdrawals import is_payable, is_signed
from schemas.codes import Wallet
from schemas.custody_notes import Token

_MAX_SWEEPS = 20  # Of one asset in one round.
_MAX_SOURCES = 50  # Of one sweep.
_GAS_MARGIN = 2  # Fees may rise while a top-up is being confirmed.

logger = logging.getLogger(__name__)


def sweepable(vault: Vault, policies: Mapping[int, Policy]) -> dict[int, list[str]]:
    """By asset, the deposit addresses that are worth sweeping, richest first."""
    busy = {spend.address for payment in vault.payments.values() for spend in payment.spends}
    # A sweep that reverted would only burn gas again, so it waits until it is forgotten.
    failed = (each.transaction for each in vault.bookings if not each.transaction.succeeded)
    busy.update(change.address for transaction in failed for change in transaction.changes)
    held: Counter[tuple[int, str]] = Counter()
    for coin in vault.coins.values():
        if coin.address in vault.accounts and coin.address not in busy:
            held[coin.asset, coin.address] += int(coin.atoms)
    found: dict[int, list[str]] = {}
    # An address's own coin goes last, as its tokens need it for gas.
    for token in reversed(vault.chain.tokens):
        policy = policies.get(token.asset)
        found[token.asset] = [
            address
            for (asset, address), atoms in held.most_common()
            if policy and asset == token.asset and atoms >= policy.least_atoms
            if address not in busy
        ]
        busy.update(found[token.asset])
    return found


class Treasurer:
    def __init__(
        self,
        books: Books,
        node: Node,
        scheme: Scheme,
        sender: Sender,
        policies: Mapping[int, Policy],
    ) -> None:
        self._books = books
        self._vault = books.vault
        self._node = node
        self._scheme = scheme
        self._sender = sender
        self._policies = policies
        self._under_way: set[str] = set()
        self._causes: dict[str, str] = {}  # By purpose, the last that was logged.

    def poll(self, now_us: int) -> None:
        """Raises `SignerUnavailable`."""
        if self._books.is_paused:
            return
        # A payment does not say whom it pays, so a round of each kind ends before the next.
        self._under_way = {payment.purpose for payment in self._vault.payments.values()}
        for asset, addresses in sweepable(self._vault, self._policies).items():
            self._sweep(asset, addresses)
        if "rebalance" not in self._under_way:
            for token in self._vault.chain.tokens:
                if policy := self._policies.get(token.asset):
                    self._rebalance(token, policy, now_us)

    def _sweep(self, asset: int, addresses: list[str]) -> None:
        for _ in range(min(_MAX_SWEEPS, len(addresses))):
            if addresses:
                output = Output(self._vault.chain.hot, asset, None)
                swept = self._move("sweep", addresses[:_MAX_SOURCES], output)
                addresses = [each for each in addresses[1:] if each not in swept]

    def _rebalance(self, token: Token, policy: Policy, now_us: int) -> None:
        books, chain, asset = self._books, self._vault.chain, token.asset
        addresses = {Wallet.HOT: chain.hot, Wallet.WARM: chain.warm, Wallet.COLD: chain.cold}
        hot, warm, cold = (self._vault.totals_atoms.get((each, asset), 0) for each in addresses)
        owed = sum(
            books.atoms_due(each)
            for each in books.withdrawals.values()
            if each.terms.asset == asset
            if is_signed(each) or (is_payable(each, now_us) and not books.holds[each.id])
        )
        held = Holdings(hot, warm, cold, owed)
        for source, destination, atoms in moves(held, policy):
            output = Output(addresses[destination], asset, atoms)
            self._move("rebalance", [addresses[source]], output)
        if "refill" not in self._under_way and (atoms := refill_atoms(held, policy)):
            amount = f"{Decimal(atoms).scaleb(-token.decimals).normalize():f}"
            need = f"{amount} {books.assets[asset].name}"
            books.alert(f"refill:{asset}:{cold}", f"refill the hot wallet from cold, with {need}")

    def _move(self, purpose: Purpose, sources: Sequence[str], output: Output) -> set[str]:
        """Gives the addresses that it has spent from."""
        chain = self._vault.chain
        try:
            unsigned = self._node.draft(self._vault, sources, [output])
            if output.asset == chain.tokens[0].asset and purpose != "gas":
                effect = self._scheme.effect(unsigned)
                if effect.max_fee_atoms >= sum(each.atoms or 0 for each in effect.outputs):
                    raise CannotPay("it would cost more than it brings")
            self._sender.pay(unsigned, purpose)
        except NeedsGas as need:
            if self._vault.totals_atoms.get((Wallet.HOT, chain.tokens[0].asset), 0) < need.atoms:
                coin = self._books.assets[chain.tokens[0].asset].name
                self._books.alert("gas", f"tokens wait for gas: send some {coin} to {chain.hot}")
            elif need.address == chain.hot:
                self._note(purpose, "the hot wallet is short of gas")
            elif "gas" not in self._under_way:
                gas = Output(need.address, chain.tokens[0].asset, need.atoms * _GAS_MARGIN)
                self._move("gas", [chain.hot], gas)
        except Outdated:
            pass
        except (CannotPay, NodeUnavailable) as cause:
            if isinstance(cause, NodeUnavailable):
                self._node.head_height()  # Raises too, unless the fault is with this payment.
            self._note(purpose, one_line(str(cause)))
        else:
            self._causes.pop(purpose, None)
            return {each.address for each in unsigned.sources}
        return set()

    def _note(self, purpose: str, cause: str) -> None:
        if self._causes.get(purpose) != cause:
            self._causes[purpose] = cause
            logger.info("%s: a %s payment waits: %s", self._books.name, purpose, cause)
