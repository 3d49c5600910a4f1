"""A node of Bitcoin or Litecoin. It must not be pruned: spending a coin needs its old block.

Litecoin Core takes a replacement only with `-mempoolreplacement`, so an earlier attempt may well
be the one that is mined.
"""

from collections.abc import Sequence
from typing import Final

from connectors.chains.chain import Blocks, CannotPay, Network, NodeLimits, Output, Unsigned
from connectors.chains.rpc import Refused
from connectors.chains.utxo.drafter import MAX_OUTPUTS, Drafter
from connectors.chains.utxo.networks import NETWORKS, outpoint_of
from connectors.chains.utxo.rpc import Rpc
from connectors.chains.utxo.scanner import Scanner
from engine.custody.vault import Vault
from schemas.custody_notes import CoinChange, Payment

_ALREADY_MINED: Final = -27
_TURNED_DOWN: Final = (-22, -25, -26)  # Unreadable, without its inputs, or against the rules.
_ANY_FEE_RATE: Final = 0  # We have a ceiling of our own.


class UtxoNode:
    max_outputs = MAX_OUTPUTS

    def __init__(self, url: str, limits: NodeLimits) -> None:
        self._rpc = Rpc(url, limits.timeout_s)
        self._scanner = Scanner(self._rpc)
        self._drafter = Drafter(self._rpc, limits)

    def network(self) -> Network:
        genesis_hash = self._rpc.call(str, "getblockhash", 0)
        known = NETWORKS.get(genesis_hash)
        return Network(genesis_hash, known is None or known.is_public)

    def head_height(self) -> int:
        return self._rpc.call(int, "getblockcount")

    def block_hash(self, height: int) -> str | None:
        return self._rpc.block_hash(height)

    def scan(self, vault: Vault, first_height: int, last_height: int) -> Blocks:
        return self._scanner.scan(vault, first_height, last_height)

    def holdings(self, vault: Vault, addresses: Sequence[str], height: int) -> list[CoinChange]:
        return self._scanner.holdings(vault, addresses, height)

    def draft(self, vault: Vault, sources: Sequence[str], outputs: Sequence[Output]) -> Unsigned:
        return self._drafter.draft(vault, sources, outputs)

    def replace(self, vault: Vault, stuck: Payment) -> Unsigned:
        return self._drafter.replace(vault, stuck)

    def is_mined(self, payment: Payment) -> bool:
        return self._rpc.unspent(*outpoint_of(payment.claims[0]), with_mempool=False) is None

    def broadcast(self, raw: bytes) -> None:
        try:
            self._rpc.call(str, "sendrawtransaction", raw.hex(), _ANY_FEE_RATE)
        except Refused as refusal:
            if refusal.code in _TURNED_DOWN:
                raise CannotPay(f"the node turned it down: {refusal.reason}") from None
            if refusal.code != _ALREADY_MINED:
                raise
