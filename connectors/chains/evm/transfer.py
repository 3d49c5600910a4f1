"""The one kind of transaction that we sign: a plain transfer, priced as in EIP-1559."""

from collections.abc import Sequence
from typing import Final, Self

import rlp
from eth_utils.address import to_checksum_address
from msgspec import Struct
from msgspec.structs import astuple
from rlp.sedes import Binary, CountableList, List, big_endian_int, binary

from connectors.chains.chain import Output
from schemas.custody_notes import CoinChange, Token

TRANSFER_SELECTOR: Final = bytes.fromhex("a9059cbb")  # transfer(address,uint256)
_CALL_PREFIX: Final = TRANSFER_SELECTOR + bytes(12)
_TYPE: Final = b"\x02"
_NO_ACCESS_LIST: Final = CountableList(binary, max_length=0)
_FIELDS: Final = List(
    [*[big_endian_int] * 5, Binary.fixed_length(20), big_endian_int, binary, _NO_ACCESS_LIST]
)


class Transfer(Struct, frozen=True):
    """In the order of the encoding."""

    chain_id: int
    nonce: int
    tip_rate: int
    max_rate: int
    gas: int
    to: bytes
    value: int
    data: bytes

    @classmethod
    def from_body(cls, body: bytes) -> Self:
        if body[:1] != _TYPE:
            raise ValueError("it is not an EIP-1559 transaction")
        try:
            return cls(*rlp.decode(body[1:], _FIELDS)[:-1])
        except (rlp.RLPException, RecursionError):
            raise ValueError("it is not a plain unsigned transaction") from None

    @classmethod
    def from_signed(cls, raw: bytes) -> Self:
        return cls.from_body(_TYPE + rlp.encode(rlp.decode(raw[1:])[:-3]))

    def body(self) -> bytes:
        return _TYPE + bytes(rlp.encode([*astuple(self), []], _FIELDS))

    @property
    def max_fee_atoms(self) -> int:
        return self.gas * self.max_rate

    def output(self, tokens: Sequence[Token]) -> Output:
        to = to_checksum_address(self.to)
        token = next((each for each in tokens if each.contract == to), None)
        if token is None and not self.data:
            return Output(to, tokens[0].asset, self.value)
        if token is None:
            raise ValueError(f"it calls {to}, which is not a listed token")
        if self.value or len(self.data) != 68 or not self.data.startswith(_CALL_PREFIX):
            raise ValueError("it asks a token for something other than a transfer")
        recipient, amount = self.data[16:36], self.data[36:]
        return Output(to_checksum_address(recipient), token.asset, int.from_bytes(amount))


def call_of(token: Token, recipient: str, atoms: int) -> tuple[bytes, int, bytes]:
    """A transfer's `to`, `value` and `data`."""
    address = bytes.fromhex(recipient[2:])
    if not token.contract:
        return address, atoms, b""
    return bytes.fromhex(token.contract[2:]), 0, _CALL_PREFIX + address + atoms.to_bytes(32)


def claim_of(address: str, nonce: int) -> str:
    return f"{address}:{nonce}"


def coin_of(address: str, asset: int) -> str:
    return f"{address}/{asset}"


def change_of(address: str, asset: int, atoms: int, index: int = 0) -> CoinChange:
    return CoinChange(coin_of(address, asset), address, asset, str(atoms), index)
