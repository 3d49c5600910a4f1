"""Reads blocks for what touches a vault. The node is never told our addresses.

The chain's own coin leaves no log, so what a contract sends is seen only in traces. Without them
it is found later, when `holdings` shows more at its address than the vault has.
"""

import logging
import re
from collections.abc import Iterator
from typing import Final

from eth_utils.address import to_checksum_address
from eth_utils.crypto import keccak
from msgspec import Struct

from connectors.chains.chain import Blocks, NodeUnavailable
from connectors.chains.evm.rpc import Block, Call, Log, Receipt, Rpc, Trace, Transaction
from connectors.chains.evm.transfer import TRANSFER_SELECTOR, change_of, claim_of
from connectors.chains.rpc import Refused, Reorganised
from engine.custody.vault import Vault
from schemas.custody_notes import ChainTransaction, CoinChange

_TRANSFER_TOPIC: Final = "0x" + keccak(b"Transfer(address,address,uint256)").hex()
_WORD: Final = re.compile(r"0x[0-9a-f]{64}")
_ADDRESS_WORD: Final = re.compile(r"0x0{24}[0-9a-f]{40}")
_PAYING_CALLS: Final = ("CALL", "CREATE", "CREATE2", "SELFDESTRUCT")
_NO_SUCH_METHOD: Final = -32601
_TRACE_TRIES: Final = 3
_UNTRACED_BLOCKS: Final = 100  # Before a node that gave no traces is asked again.
_log = logging.getLogger(__name__)


class _Move(Struct, frozen=True):
    sender: str
    recipient: str
    asset: int
    atoms: int
    index: int


class Scanner:
    def __init__(self, rpc: Rpc, use_traces: bool) -> None:
        self._rpc = rpc
        self._use_traces = use_traces
        self._failure_count = self._failed_height = self._traced_from_height = 0

    def scan(self, vault: Vault, first_height: int, last_height: int) -> Blocks:
        """All else is asked for by a block's hash, so linked blocks are one branch throughout."""
        hashes: list[str] = []
        found: list[ChainTransaction] = []
        for height in range(first_height, last_height + 1):
            block = self._rpc.find(Block, "eth_getBlockByNumber", hex(height), True)
            if block is None or (hashes and block.parent_hash != hashes[-1]):
                raise Reorganised
            hashes = hashes or [block.parent_hash]
            hashes.append(block.hash)
            if block.transactions:
                found += self._read(vault, block, height)
        return Blocks(hashes[0], hashes[-1], tuple(found))

    def _read(self, vault: Vault, block: Block, height: int) -> Iterator[ChainTransaction]:
        native = vault.chain.tokens[0].asset
        token_moves, traces = self._token_moves(vault, block), self._traces(block, height)
        for transaction, trace in zip(block.transactions, traces, strict=True):
            sender = to_checksum_address(transaction.sender)
            moves = [*_native_moves(transaction, trace, native)]
            moves += token_moves.get(transaction.hash, ())
            changes = [change for move in moves for change in _changes(vault, move)]
            if not changes and not vault.wallet_of(sender):
                continue
            receipt = self._rpc.find(Receipt, "eth_getTransactionReceipt", transaction.hash)
            if receipt is None or receipt.block_hash != block.hash:
                raise Reorganised
            if not vault.wallet_of(sender):
                if receipt.status:
                    yield ChainTransaction(transaction.hash, height, tuple(changes))
                continue
            fee_atoms = receipt.fee_atoms
            yield ChainTransaction(
                transaction.hash,
                height,
                (*(changes if receipt.status else ()), change_of(sender, native, -fee_atoms)),
                (claim_of(sender, transaction.nonce or 0),),
                str(fee_atoms),
                bool(receipt.status) and not _is_hollow(transaction, moves, native),
            )

    def _token_moves(self, vault: Vault, block: Block) -> dict[str, list[_Move]]:
        """By transaction."""
        assets = {token.contract.lower(): token.asset for token in vault.chain.tokens[1:]}
        moves: dict[str, list[_Move]] = {}
        if not assets:  # An empty list would ask for every contract's.
            return moves
        wanted = {"blockHash": block.hash, "address": list(assets), "topics": [_TRANSFER_TOPIC]}
        for log in self._rpc.call(list[Log], "eth_getLogs", wanted):
            asset = assets.get(log.address.lower())
            if asset is not None and _is_transfer(log):
                sender, recipient = (
                    to_checksum_address("0x" + topic[-40:]) for topic in log.topics[1:]
                )
                move = _Move(sender, recipient, asset, int(log.data, 16), int(log.log_index))
                moves.setdefault(log.transaction_hash, []).append(move)
        return moves

    def _traces(self, block: Block, height: int) -> list[Call | None]:
        """One for each transaction. Anyone can make a block too costly to trace, so none waits."""
        if self._use_traces and height >= self._traced_from_height:
            try:
                tracer = {"tracer": "callTracer"}
                traces = self._rpc.call(list[Trace], "debug_traceBlockByHash", block.hash, tracer)
                if len(traces) != len(block.transactions):
                    raise NodeUnavailable("the node traced only part of a block")
                if height >= self._failed_height:
                    self._failure_count = 0
                return [trace.result for trace in traces]
            except NodeUnavailable as fault:
                self._failure_count, self._failed_height = self._failure_count + 1, height
                is_lacking = isinstance(fault, Refused) and fault.code == _NO_SUCH_METHOD
                if not is_lacking and self._failure_count < _TRACE_TRIES:
                    raise
                _log.warning("no traces, so coins that contracts send are found late: %s", fault)
                self._use_traces = not is_lacking
                self._traced_from_height = height + _UNTRACED_BLOCKS
        return [None] * len(block.transactions)


def _is_transfer(log: Log) -> bool:
    return (
        len(log.topics) == 3
        and log.topics[0] == _TRANSFER_TOPIC
        and all(_ADDRESS_WORD.fullmatch(topic) for topic in log.topics[1:])
        and _WORD.fullmatch(log.data) is not None
    )


def _native_moves(transaction: Transaction, trace: Call | None, asset: int) -> Iterator[_Move]:
    """A call that failed is undone, with all the calls that it made."""
    calls = [trace or Call("CALL", transaction.sender, transaction.to, transaction.value)]
    index = 0
    while calls:
        call = calls.pop()
        if call.error:
            continue
        if call.value and call.type in _PAYING_CALLS:
            recipient = to_checksum_address(call.to) if call.to else ""
            yield _Move(to_checksum_address(call.sender), recipient, asset, int(call.value), index)
            index += 1
        calls += reversed(call.calls or [])


def _changes(vault: Vault, move: _Move) -> Iterator[CoinChange]:
    for address, atoms in (move.sender, -move.atoms), (move.recipient, move.atoms):
        if atoms and vault.wallet_of(address):
            yield change_of(address, move.asset, atoms, move.index)


def _is_hollow(transaction: Transaction, moves: list[_Move], native: int) -> bool:
    """A token's transfer that moved nothing, whatever it returned."""
    sender = to_checksum_address(transaction.sender)
    has_moved = any(m.sender == sender and m.asset != native and m.atoms for m in moves)
    return transaction.input.startswith("0x" + TRANSFER_SELECTOR.hex()) and not has_moved
