"""Addresses and signatures of an EVM chain. An address is spelt as in EIP-55."""

import re
from collections.abc import Callable, Sequence

from coincurve import PublicKey
from eth_account import Account
from eth_utils.address import to_checksum_address
from eth_utils.crypto import keccak
from rlp import RLPException

from connectors.chains.chain import Effect, Signed, Unsigned
from connectors.chains.evm.transfer import Transfer, claim_of
from schemas.custody_notes import Token


class EvmScheme:
    def __init__(self, network: str, tokens: Sequence[Token]) -> None:
        if not re.fullmatch(r"[1-9][0-9]{0,18}", network):
            raise ValueError(f"an EVM network is named by its chain id, not {network!r}")
        self._chain_id = int(network)
        self._tokens = tokens

    def address_of(self, public_key: bytes) -> str:
        point = PublicKey(public_key).format(compressed=False)[1:]
        return to_checksum_address(keccak(point)[-20:])

    def canonical(self, address: str) -> str:
        if not re.fullmatch(r"0x[0-9a-fA-F]{40}", address):
            raise ValueError("an address on this chain is 0x and 40 hexadecimal digits")
        digits, spelt = address[2:], to_checksum_address(address)
        if address != spelt and digits not in (digits.lower(), digits.upper()):
            raise ValueError("the address fails its EIP-55 checksum")
        if int(digits, 16) == 0:
            raise ValueError("what is sent to the zero address is lost")
        return spelt

    def effect(self, unsigned: Unsigned) -> Effect:
        transfer = Transfer.from_body(unsigned.body)
        if transfer.chain_id != self._chain_id:
            raise ValueError(f"it is for another chain than {self._chain_id}")
        senders = {source.address for source in unsigned.sources}
        if len(senders) != 1 or unsigned.claims != (claim_of(min(senders), transfer.nonce),):
            raise ValueError("it must have one sender, and claim that sender's nonce")
        output = transfer.output(self._tokens)
        self.canonical(output.address)
        return Effect((output,), transfer.max_fee_atoms)

    def sign(self, unsigned: Unsigned, private_key_of: Callable[[str], bytes]) -> Signed:
        self.effect(unsigned)
        transfer, sender = Transfer.from_body(unsigned.body), unsigned.sources[0].address
        account = Account.from_key(private_key_of(sender))
        if account.address != sender:
            raise ValueError(f"the key is not that of {sender}")
        signed = account.sign_transaction(
            {
                "type": 2,
                "chainId": transfer.chain_id,
                "nonce": transfer.nonce,
                "maxPriorityFeePerGas": transfer.tip_rate,
                "maxFeePerGas": transfer.max_rate,
                "gas": transfer.gas,
                "to": transfer.to,
                "value": transfer.value,
                "data": transfer.data,
            }
        )
        return Signed(signed.hash.to_0x_hex(), bytes(signed.raw_transaction))

    def is_signed_form(self, unsigned: Unsigned, signed: Signed) -> bool:
        try:
            body = Transfer.from_signed(signed.raw).body()
        except (RLPException, RecursionError, ValueError):
            return False
        return body == unsigned.body and signed.hash == "0x" + keccak(signed.raw).hex()
