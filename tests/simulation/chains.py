"""Two small chains, one of accounts and one of unspent outputs, that keep their own coins.

Whatever was once broadcast can be mined for as long as it is valid, replaced or not.
"""

from collections import namedtuple
from hashlib import sha256
from itertools import count

from msgspec import Struct, json
from msgspec.structs import replace

from connectors.chains.chain import CannotPay, NeedsGas, Output
from schemas.custody_notes import ChainTransaction, CoinChange

REFUSER = "refuser"  # A contract that may revert what it is sent.
Block = namedtuple("Block", "hash mined coins used")  # The last two are the state after it.


class Tx(Struct, frozen=True):
    """Each claim can be used once. One with no sources comes from outside."""

    claims: tuple[str, ...]
    sources: tuple[CoinChange, ...]
    outputs: tuple[Output, ...]
    fee_atoms: int

    @staticmethod
    def read(raw):
        return json.decode(raw, type=Tx)

    @property
    def raw(self):
        return json.encode(self)

    @property
    def hash(self):
        return sha256(self.raw).hexdigest()[:16]


class Chain:
    def __init__(self, random, counts, coin, usual_fee_atoms):
        self.random, self.counts, self.coin = random, counts, coin
        self.fee_atoms = self.usual_fee_atoms = usual_fee_atoms
        self.blocks, self.pool = [Block("genesis", (), {}, frozenset())], {}
        self._numbers = count()

    def receive(self, *outputs):
        tx = Tx((f"outside:{next(self._numbers)}",), (), outputs, 0)
        self.pool[tx.hash] = tx

    def mine(self):
        last, mined, height = self.blocks[-1], [], len(self.blocks)
        coins, used = dict(last.coins), set(last.used)
        for name, tx in self.random.sample(list(self.pool.items()), len(self.pool)):
            is_outbid = tx.sources and tx.fee_atoms < self.fee_atoms and self.random.random() < 0.9
            if is_outbid or not used.isdisjoint(tx.claims):
                continue
            if outcome := self.execute(tx, coins, used):
                changes, succeeded = outcome
                for change in changes:
                    _add(coins, change)
                used.update(tx.claims)
                terms = tx.claims if tx.sources else (), str(tx.fee_atoms), succeeded
                mined.append((tx, ChainTransaction(name, height, tuple(changes), *terms)))
                del self.pool[name]
        self.blocks.append(Block(f"block{next(self._numbers)}", mined, coins, frozenset(used)))

    def reorganise(self, depth):
        """Most of what was mined is pending again. The rest is gone, unless it is sent again."""
        for _ in range(depth):
            for tx, _ in self.blocks.pop().mined:
                if self.random.random() < 0.7:
                    self.pool[tx.hash] = tx
        for _ in range(depth + 1):
            self.mine()

    def displace(self, tx):
        """Someone else who has our keys uses its claims, and pays an address of their own."""
        outputs = tuple(Output("thief", each.asset, each.atoms) for each in tx.outputs[:1])
        theft = replace(tx, outputs=outputs + tx.outputs[1:])
        self.pool[theft.hash] = theft

    def history(self):
        return [each for block in self.blocks for each in block.mined]


class AccountChain(Chain):
    kind, max_outputs = "evm", 1

    def execute(self, tx, coins, used):
        gains = [self._change(o.address, o.asset, o.atoms, n) for n, o in enumerate(tx.outputs)]
        if not tx.sources:
            return gains, True
        sender, nonce = tx.claims[0].split(":")
        [output] = tx.outputs

        def has(asset):
            return int(coins.get(f"{sender}:{asset}", self._change(sender, asset, 0)).atoms)

        is_next = nonce == "0" or f"{sender}:{int(nonce) - 1}" in used
        needed_atoms = tx.fee_atoms + output.atoms * (output.asset == self.coin)
        if not is_next or has(self.coin) < needed_atoms:
            return None
        fee = self._change(sender, self.coin, -tx.fee_atoms)
        is_refused = output.address == REFUSER and self.random.random() < 0.6
        if is_refused or has(output.asset) < output.atoms:
            return [fee], False
        return [fee, self._change(sender, output.asset, -output.atoms), *gains], True

    def draft(self, vault, sources, outputs):
        sender, [output], fee_atoms = sources[0], outputs, self.fee_atoms
        attempts = {each.claims[0]: each for each in vault.payments.values()}
        spends = [spend for each in attempts.values() for spend in each.spends]

        def free(asset):
            name = f"{sender}:{asset}"
            held = int(vault.coins[name].atoms) if name in vault.coins else 0
            return held - sum(int(each.atoms) for each in spends if each.coin == name)

        # Twice the fee is set aside, so that there is room to raise it.
        gas_atoms = 2 * fee_atoms if output.asset == self.coin else 0
        atoms = free(output.asset) - gas_atoms if output.atoms is None else output.atoms
        if not 0 < atoms <= free(output.asset) - gas_atoms:
            raise CannotPay("the wallet is short")
        if free(self.coin) < 2 * fee_atoms:
            raise NeedsGas(sender, 2 * fee_atoms - free(self.coin))
        taken = self.blocks[min(vault.scans[-1].height, len(self.blocks) - 1)].used | set(attempts)
        claim = next(claim for n in count() if (claim := f"{sender}:{n}") not in taken)
        spent = (
            self._change(sender, self.coin, 2 * fee_atoms),
            self._change(sender, output.asset, atoms),
        )
        return Tx((claim,), spent, (Output(output.address, output.asset, atoms),), fee_atoms)

    def outbid(self, tx):
        if self.fee_atoms > int(tx.sources[0].atoms):
            raise CannotPay("the fee is at its ceiling")
        return replace(tx, fee_atoms=self.fee_atoms)

    def _change(self, address, asset, atoms, index=0):
        return CoinChange(f"{address}:{asset}", address, asset, str(atoms), index)


class OutputChain(Chain):
    kind, max_outputs = "utxo", 3

    def execute(self, tx, coins, used):
        if any(each.coin not in coins for each in tx.sources):
            return None
        losses = [CoinChange(c.coin, c.address, c.asset, f"-{c.atoms}") for c in tx.sources]
        gains = [
            CoinChange(f"{tx.hash}:{n}", each.address, each.asset, str(each.atoms), n)
            for n, each in enumerate(tx.outputs)
        ]
        return losses + gains, True

    def draft(self, vault, sources, outputs):
        claimed = {claim for each in vault.payments.values() for claim in each.claims}
        free = [c for c in vault.coins.values() if c.address in sources and c.coin not in claimed]
        takes_all, inputs = outputs[0].atoms is None, []
        paid_atoms = 0 if takes_all else sum(each.atoms for each in outputs)
        rest_atoms = -paid_atoms - self.fee_atoms
        while free and (takes_all or rest_atoms <= 0):
            inputs.append(free.pop(self.random.randrange(len(free))))
            rest_atoms += int(inputs[-1].atoms)
        if rest_atoms <= 0:
            raise CannotPay("the wallet is short")
        rest = Output(outputs[0].address if takes_all else sources[0], self.coin, rest_atoms)
        outputs = (rest,) if takes_all else (*outputs, rest)
        return Tx(tuple(each.coin for each in inputs), tuple(inputs), outputs, self.fee_atoms)

    def outbid(self, tx):
        *paid, rest = tx.outputs
        rest_atoms = rest.atoms + tx.fee_atoms - self.fee_atoms
        if rest_atoms <= 0:
            raise CannotPay("the fee is at its ceiling")
        outputs = *paid, Output(rest.address, rest.asset, rest_atoms)
        return replace(tx, outputs=outputs, fee_atoms=self.fee_atoms)


def _add(coins, change):
    held = coins.pop(change.coin, None)
    atoms = int(change.atoms) + (int(held.atoms) if held else 0)
    assert atoms >= 0
    if atoms:
        coins[change.coin] = CoinChange(change.coin, change.address, change.asset, str(atoms))
