"""A node of an EVM chain."""

from collections.abc import Sequence
from typing import Final

from eth_utils.crypto import keccak

from connectors.chains.chain import Blocks, CannotPay, Network, NodeLimits, Output, Unsigned
from connectors.chains.evm import DEVELOPMENT_CHAINS
from connectors.chains.evm.drafter import Drafter
from connectors.chains.evm.rpc import Header, Rpc, Transaction
from connectors.chains.evm.scanner import Scanner
from connectors.chains.evm.transfer import change_of
from connectors.chains.rpc import Refused
from engine.custody.vault import Vault
from schemas.custody_notes import CoinChange, Payment, Token

_BALANCE_OF: Final = "0x70a08231" + "00" * 12


class EvmNode:
    max_outputs = 1

    def __init__(self, url: str, limits: NodeLimits) -> None:
        self._rpc = Rpc(url, limits.timeout_s)
        self._scanner = Scanner(self._rpc, limits.use_traces)
        self._drafter = Drafter(self._rpc, limits)

    def network(self) -> Network:
        chain_id = self._rpc.number("eth_chainId")
        return Network(str(chain_id), chain_id not in DEVELOPMENT_CHAINS)

    def head_height(self) -> int:
        return self._rpc.number("eth_blockNumber")

    def block_hash(self, height: int) -> str | None:
        header = self._rpc.find(Header, "eth_getBlockByNumber", hex(height), False)
        return None if header is None else header.hash

    def scan(self, vault: Vault, first_height: int, last_height: int) -> Blocks:
        return self._scanner.scan(vault, first_height, last_height)

    def holdings(self, vault: Vault, addresses: Sequence[str], height: int) -> list[CoinChange]:
        return [
            change_of(address, token.asset, atoms)
            for address in addresses
            for token in vault.chain.tokens
            if (atoms := self._balance(address, token, height))
        ]

    def draft(self, vault: Vault, sources: Sequence[str], outputs: Sequence[Output]) -> Unsigned:
        (output,) = outputs
        return self._drafter.draft(vault, sources[0], output)

    def replace(self, vault: Vault, stuck: Payment) -> Unsigned:
        return self._drafter.replace(vault, stuck)

    def is_mined(self, payment: Payment) -> bool:
        sender, _, nonce = payment.claims[0].partition(":")
        return self._rpc.number("eth_getTransactionCount", sender, "latest") > int(nonce)

    def broadcast(self, raw: bytes) -> None:
        try:
            self._rpc.call(str, "eth_sendRawTransaction", "0x" + raw.hex())
        except Refused as refusal:
            # Each client words "already known" its own way, so it is asked instead.
            if not self._rpc.find(
                Transaction, "eth_getTransactionByHash", "0x" + keccak(raw).hex()
            ):
                raise CannotPay(f"the node turned it down: {refusal.reason}") from None

    def _balance(self, address: str, token: Token, height: int) -> int:
        if not token.contract:
            return self._rpc.number("eth_getBalance", address, hex(height))
        call = {"to": token.contract, "data": _BALANCE_OF + address[2:].lower()}
        return self._rpc.number("eth_call", call, hex(height))
