"""Prices a transfer and picks its nonce."""

import re
from typing import Final

from eth_utils.address import to_checksum_address
from msgspec.structs import replace

from connectors.chains.chain import CannotPay, NeedsGas, NodeLimits, Output, Unsigned
from connectors.chains.evm.rpc import Header, Rpc
from connectors.chains.evm.transfer import Transfer, call_of, change_of, claim_of, coin_of
from connectors.chains.rpc import Refused
from engine.custody.vault import Vault
from schemas.custody_notes import Payment

_DEFAULT_MAX_RATE: Final = 500 * 10**9
_PLAIN_GAS: Final = 21_000
_FAILED_EXECUTION: Final = re.compile(r"revert|invalid opcode|invalid jump|evm error", re.I)


class Drafter:
    def __init__(self, rpc: Rpc, limits: NodeLimits) -> None:
        self._rpc = rpc
        self._limits = limits
        self._ceiling = limits.max_fee_rate or _DEFAULT_MAX_RATE

    def draft(self, vault: Vault, sender: str, output: Output) -> Unsigned:
        token = vault.token(output.asset)
        if token is None:
            raise CannotPay("this chain does not carry the asset")
        free_atoms = _free_atoms(vault, sender, token.asset)
        atoms = free_atoms if output.atoms is None else output.atoms
        if not 0 < atoms <= free_atoms:
            raise CannotPay("the wallet is short of funds")
        to, value, data = call_of(token, output.address, atoms)
        tip_rate, max_rate = self._rates()
        gas, nonce = self._gas(sender, to, value, data), self._nonce(vault, sender)
        transfer = Transfer(
            int(vault.chain.network), nonce, tip_rate, max_rate, gas, to, value, data
        )
        return self._fund(vault, sender, transfer, may_shrink=output.atoms is None)

    def replace(self, vault: Vault, stuck: Payment) -> Unsigned:
        old, sender = Transfer.from_signed(stuck.raw), stuck.spends[0].address
        tip_rate, max_rate = self._rates()
        tip_rate = max(tip_rate, _raised(old.tip_rate))
        max_rate = max(max_rate, _raised(old.max_rate))
        if max_rate > self._ceiling:
            raise CannotPay("its fee is at the ceiling")
        transfer = replace(old, tip_rate=tip_rate, max_rate=max_rate)
        return self._fund(vault, sender, transfer, stuck.purpose not in ("withdrawal", "gas"))

    def _fund(self, vault: Vault, sender: str, transfer: Transfer, may_shrink: bool) -> Unsigned:
        """With `may_shrink`, what the sender lacks for the fee comes out of the value."""
        native, claim = vault.chain.tokens[0].asset, claim_of(sender, transfer.nonce)
        fee_atoms = transfer.max_fee_atoms + self._limits.data_fee_atoms
        lacking_atoms = transfer.value + fee_atoms - _free_atoms(vault, sender, native, claim)
        if lacking_atoms > 0:
            if transfer.data:
                raise NeedsGas(sender, lacking_atoms)
            if not may_shrink or lacking_atoms >= transfer.value:
                raise CannotPay("the wallet is short of funds for the network's fee")
            transfer = replace(transfer, value=transfer.value - lacking_atoms)
        sources = [change_of(sender, native, transfer.value + fee_atoms)]
        if transfer.data:
            output = transfer.output(vault.chain.tokens)
            sources.append(change_of(sender, output.asset, output.atoms or 0))
        return Unsigned(vault.chain.name, transfer.body(), tuple(sources), (claim,))

    def _rates(self) -> tuple[int, int]:
        """The tip, and a most that outlasts five full blocks."""
        base_rate = self._rpc.call(Header, "eth_getBlockByNumber", "latest", False).base_fee_per_gas
        if base_rate is None:
            raise CannotPay("the network has no EIP-1559 fees")
        if base_rate + self._limits.min_fee_rate > self._ceiling:
            raise CannotPay("the network's fees are above the ceiling")
        tip_rate = max(self._rpc.number("eth_maxPriorityFeePerGas"), self._limits.min_fee_rate)
        max_rate = min(2 * base_rate + tip_rate, self._ceiling)
        return min(tip_rate, max_rate), max_rate

    def _gas(self, sender: str, to: bytes, value: int, data: bytes) -> int:
        call = {"to": to_checksum_address(to), "value": hex(value), "data": "0x" + data.hex()}
        try:
            gas = self._rpc.number("eth_estimateGas", {"from": sender, **call}, "latest")
        except Refused as refusal:
            if not _FAILED_EXECUTION.search(refusal.reason):
                raise
            raise CannotPay("its transaction would revert") from None
        if gas > self._limits.max_gas:
            raise CannotPay("it needs more gas than the limit")
        # A token costs 17,100 more if its recipient's balance has gone to zero meanwhile.
        return gas if gas == _PLAIN_GAS else min(gas + gas // 2, self._limits.max_gas)

    def _nonce(self, vault: Vault, sender: str) -> int:
        """The first that is neither mined nor promised. A mempool forgets, so it is not asked."""
        claimed = {payment.claims[0] for payment in list(vault.payments.values())}
        nonce = self._rpc.number("eth_getTransactionCount", sender, "latest")
        while claim_of(sender, nonce) in claimed:
            nonce += 1
        return nonce


def _raised(rate: int) -> int:
    """Nodes take a replacement only if both of its rates are a tenth higher."""
    return rate + rate // 8 + 1


def _free_atoms(vault: Vault, address: str, asset: int, replaced_claim: str = "") -> int:
    """Of payments with one nonce only one can be mined, so only the dearest counts."""
    coin = coin_of(address, asset)
    promised: dict[str, int] = {}
    for payment in list(vault.payments.values()):
        claim = payment.claims[0]
        for spend in payment.spends:
            if spend.coin == coin and claim != replaced_claim:
                promised[claim] = max(promised.get(claim, 0), int(spend.atoms))
    held = vault.coins.get(coin)
    return (0 if held is None else int(held.atoms)) - sum(promised.values())
