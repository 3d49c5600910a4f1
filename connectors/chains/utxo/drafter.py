"""Chooses coins, change and a fee. Only confirmed coins are spent, so no payment needs another."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Final

from embit.psbt import PSBT
from embit.script import Script
from embit.transaction import Transaction, TransactionInput, TransactionOutput
from msgspec import Struct

from connectors.chains.chain import CannotPay, NodeLimits, Output, Unsigned
from connectors.chains.rpc import Reorganised
from connectors.chains.utxo.networks import network_of, outpoint_of
from connectors.chains.utxo.rpc import Header, Rpc, atoms_of
from engine.custody.vault import Vault
from schemas.custody_notes import CoinChange, Payment

MAX_OUTPUTS: Final = 100
MAX_INPUTS: Final = 200  # With the outputs, under a fifth of the 100,000 bytes that nodes relay.
_MAX_PARENTS_BYTES: Final = 2_000_000
_DEFAULT_MAX_RATE: Final = 500
_TARGET_BLOCKS: Final = 3
_REPLACEABLE: Final = 0xFFFFFFFD  # BIP 125.
# Virtual bytes, rounded up.
_FRAME_SIZE: Final = 11
_INPUT_SIZE: Final = 68
_OUTPUT_FRAME_SIZE: Final = 9
_CHANGE_SIZE: Final = 31


class _Estimate(Struct):
    feerate: Decimal = Decimal(0)  # A node that has seen too few blocks gives none.


class _Mempool(Struct):
    mempoolminfee: Decimal


class _Policy(Struct):
    incrementalfee: Decimal


class _Price(Struct, frozen=True):
    rate: int
    # A replacement also pays the fee of what it replaces, and for its own relay.
    replaced_atoms: int = 0
    relay_rate: int = 0

    def fee_atoms(self, size: int) -> int:
        return max(self.rate * size, self.replaced_atoms + self.relay_rate * size)


class _Input(Struct, frozen=True):
    coin: CoinChange
    parent: Transaction


class Drafter:
    def __init__(self, rpc: Rpc, limits: NodeLimits) -> None:
        self._rpc = rpc
        self._floor = limits.min_fee_rate
        self._ceiling = limits.max_fee_rate or _DEFAULT_MAX_RATE

    def draft(self, vault: Vault, sources: Sequence[str], outputs: Sequence[Output]) -> Unsigned:
        if not 0 < len(outputs) <= MAX_OUTPUTS or sum(o.atoms is None for o in outputs) > 1:
            raise ValueError(f"a payment has 1 to {MAX_OUTPUTS} outputs, and one at most takes all")
        price = _Price(self._rate())
        coins = _free_coins(vault, sources, price)
        if all(output.atoms is not None for output in outputs):
            # The smallest coin that is enough alone, or else the largest first.
            needed_atoms = _paid_atoms(outputs) + price.fee_atoms(_size(vault, 1, outputs))
            enough = [coin for coin in coins if int(coin.atoms) >= needed_atoms]
            coins = [*reversed(enough), *coins[len(enough) :]]
        return self._build(vault, [], self._inputs(coins, with_mempool=True), outputs, price)

    def replace(self, vault: Vault, stuck: Payment) -> Unsigned:
        network, asset = network_of(vault.chain.network), vault.chain.tokens[0].asset
        outputs = [
            Output(network.address_of(each.script_pubkey.data), asset, each.value)
            for each in Transaction.parse(stuck.raw).vout
        ]
        old_atoms = sum(int(each.atoms) for each in stuck.spends) - _paid_atoms(outputs)
        old_rate = old_atoms // _size(vault, len(stuck.spends), outputs)
        relay_rate = _rate_of(self._rpc.call(_Policy, "getnetworkinfo").incrementalfee)
        if old_rate + relay_rate > self._ceiling:
            raise CannotPay("its fee is at the ceiling")
        rate = min(max(self._rate(), old_rate + max(relay_rate, old_rate // 4)), self._ceiling)
        price = _Price(rate, old_atoms, relay_rate)
        kept = list(self._inputs(stuck.spends, with_mempool=False))
        if len(kept) < len(stuck.spends):
            raise CannotPay("its coins are already spent")
        spare = _free_coins(vault, [each.address for each in stuck.spends], price)
        if len(outputs) > 1 and outputs[-1].address == stuck.spends[0].address:
            outputs.pop()  # Its change.
        elif stuck.purpose != "withdrawal":
            outputs[-1], spare = Output(outputs[-1].address, asset, None), []
        return self._build(vault, kept, self._inputs(spare, with_mempool=True), outputs, price)

    def _build(
        self,
        vault: Vault,
        inputs: list[_Input],
        spare: Iterator[_Input],
        outputs: Sequence[Output],
        price: _Price,
    ) -> Unsigned:
        dust_atoms = network_of(vault.chain.network).dust_atoms
        if any(each.atoms is not None and each.atoms < dust_atoms for each in outputs):
            raise CannotPay("the amount is too small for the network to relay")
        takes_all = any(output.atoms is None for output in outputs)

        def left_atoms(change_size: int = 0) -> int:
            fee_atoms = price.fee_atoms(_size(vault, len(inputs), outputs) + change_size)
            return sum(int(each.coin.atoms) for each in inputs) - _paid_atoms(outputs) - fee_atoms

        parents_bytes = sum(len(each.parent.serialize()) for each in inputs)
        while (takes_all or left_atoms() < 0) and (added := next(spare, None)):
            parents_bytes += len(added.parent.serialize())
            if len(inputs) == MAX_INPUTS or parents_bytes > _MAX_PARENTS_BYTES:
                if takes_all:
                    break
                raise CannotPay("it needs more coins than fit one transaction")
            inputs.append(added)
        if left_atoms() < (dust_atoms if takes_all else 0):
            raise CannotPay("the wallet is short of funds")
        paid = [(o.address, left_atoms() if o.atoms is None else o.atoms) for o in outputs]
        if not takes_all and left_atoms(_CHANGE_SIZE) >= dust_atoms:
            paid.append((inputs[0].coin.address, left_atoms(_CHANGE_SIZE)))
        return _unsigned(vault, inputs, paid)

    def _rate(self) -> int:
        """An estimate above the ceiling is cut to it: the payment may still be mined, later."""
        least = _rate_of(self._rpc.call(_Mempool, "getmempoolinfo").mempoolminfee)
        if least > self._ceiling:
            raise CannotPay("the network's fees are above the ceiling")
        estimate = _rate_of(self._rpc.call(_Estimate, "estimatesmartfee", _TARGET_BLOCKS).feerate)
        return min(max(estimate, least, self._floor), self._ceiling)

    def _inputs(self, coins: Iterable[CoinChange], *, with_mempool: bool) -> Iterator[_Input]:
        """Those that the node has as confirmed and unspent."""
        parents: dict[str, Transaction] = {}
        for coin in coins:
            txid, index = outpoint_of(coin.coin)
            unspent = self._rpc.unspent(txid, index, with_mempool=with_mempool)
            if unspent is None or not unspent.confirmations:
                continue
            if txid not in parents:
                head = self._rpc.call(Header, "getblockheader", unspent.bestblock)
                parents[txid] = self._parent(txid, head.height - unspent.confirmations + 1)
            yield _Input(coin, parents[txid])

    def _parent(self, txid: str, height: int) -> Transaction:
        """Rebuilt from just what its id covers, without witnesses or Litecoin's extensions."""
        block_hash = self._rpc.block_hash(height)
        if block_hash is None:
            raise Reorganised
        parent = self._rpc.transaction(txid, block_hash)
        inputs = [
            TransactionInput(
                bytes.fromhex(each.txid) or bytes(32),
                each.vout if each.txid else 0xFFFFFFFF,
                Script(bytes.fromhex(each.script.hex if each.script else each.coinbase)),
                each.sequence,
            )
            for each in parent.vin
        ]
        outputs = [
            TransactionOutput(atoms_of(each.value), Script(bytes.fromhex(each.script.hex)))
            for each in parent.vout
        ]
        return Transaction(parent.version % 2**32, inputs, outputs, parent.locktime)


def _free_coins(vault: Vault, addresses: Sequence[str], price: _Price) -> list[CoinChange]:
    """Largest first, without those that would cost more to spend than they are worth."""
    claimed = {claim for payment in list(vault.payments.values()) for claim in payment.claims}
    wanted, cost_atoms = set(addresses), price.rate * _INPUT_SIZE
    coins = [
        coin
        for coin in list(vault.coins.values())
        if coin.address in wanted and coin.coin not in claimed and int(coin.atoms) > cost_atoms
    ]
    return sorted(coins, key=lambda coin: -int(coin.atoms))


def _unsigned(vault: Vault, inputs: list[_Input], paid: list[tuple[str, int]]) -> Unsigned:
    network, sources = network_of(vault.chain.network), tuple(each.coin for each in inputs)
    claims = tuple(source.coin for source in sources)
    spending = [
        TransactionInput(bytes.fromhex(txid), index, sequence=_REPLACEABLE)
        for txid, index in map(outpoint_of, claims)
    ]
    paying = [TransactionOutput(atoms, Script(network.script_of(to))) for to, atoms in paid]
    psbt = PSBT(Transaction(2, spending, paying))
    for scope, each in zip(psbt.inputs, inputs, strict=True):
        scope.non_witness_utxo = each.parent
    return Unsigned(vault.chain.name, psbt.serialize(), sources, claims)


def _size(vault: Vault, input_count: int, outputs: Sequence[Output]) -> int:
    network = network_of(vault.chain.network)
    scripts_size = sum(len(network.script_of(output.address)) for output in outputs)
    outputs_size = scripts_size + len(outputs) * _OUTPUT_FRAME_SIZE
    return _FRAME_SIZE + input_count * _INPUT_SIZE + outputs_size


def _paid_atoms(outputs: Sequence[Output]) -> int:
    return sum(output.atoms or 0 for output in outputs)


def _rate_of(coins_per_kilobyte: Decimal) -> int:
    return -(-atoms_of(coins_per_kilobyte) // 1000)
