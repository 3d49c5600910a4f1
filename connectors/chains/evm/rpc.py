"""Calls to an EVM node, and the parts of its answers that we read.

They go straight to web3's provider. Its middleware, which resolves ENS names and follows URLs
that contracts give (CCIP), is never in the way, and nothing is retried.
"""

import sys
from typing import Any, Final, TypeVar

import msgspec
from msgspec import Struct, field
from web3 import HTTPProvider
from web3.types import RPCEndpoint

from connectors.chains.rpc import Endpoint, Fault, answering

T = TypeVar("T")
_MAX_NESTING: Final = 5000  # Anyone can make calls nest 1,024 deep, at two levels of a trace each.


class Quantity(int):
    """Hexadecimal on the wire."""


class Header(Struct, rename="camel"):
    hash: str
    parent_hash: str
    base_fee_per_gas: Quantity | None = None


class Transaction(Struct):
    hash: str
    sender: str = field(name="from")
    value: Quantity
    input: str
    nonce: Quantity | None = None  # A rollup's own transactions may have none.
    to: str | None = None


class Block(Struct, rename="camel"):
    hash: str
    parent_hash: str
    transactions: list[Transaction]


class Receipt(Struct, rename="camel"):
    block_hash: str
    status: Quantity
    gas_used: Quantity
    effective_gas_price: Quantity
    l1_fee: Quantity | None = None  # The OP Stack's and Scroll's. Arbitrum's is in `gas_used`.
    operator_fee_scalar: Quantity | None = None
    operator_fee_constant: Quantity | None = None
    da_footprint_gas_scalar: Quantity | None = None  # Since Jovian, which rescaled the above.

    @property
    def fee_atoms(self) -> int:
        scaled = self.gas_used * (self.operator_fee_scalar or 0)
        operator_atoms = scaled // 10**6 if self.da_footprint_gas_scalar is None else scaled * 100
        rollup_atoms = (self.l1_fee or 0) + operator_atoms + (self.operator_fee_constant or 0)
        return self.gas_used * self.effective_gas_price + rollup_atoms


class Log(Struct, rename="camel"):
    address: str
    topics: list[str]
    data: str
    transaction_hash: str
    log_index: Quantity


class Call(Struct):
    type: str
    sender: str = field(name="from")
    to: str | None = None
    value: Quantity | None = None
    error: str | None = None
    calls: list["Call"] | None = None


class Trace(Struct):
    result: Call


class Rpc:
    def __init__(self, url: str, timeout_s: float) -> None:
        self._endpoint = Endpoint(url)
        options = {"timeout": timeout_s, "allow_redirects": False}
        self._provider = HTTPProvider(url, options, exception_retry_configuration=None)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _MAX_NESTING))

    def call(self, shape: type[T], method: str, *params: object) -> T:
        result = self._result(method, params)
        with answering(method):
            return msgspec.convert(result, shape, dec_hook=_quantity)

    def find(self, shape: type[T], method: str, *params: object) -> T | None:
        """For a method that answers null when there is no such thing."""
        optional: Any = shape | None
        found: T | None = self.call(optional, method, *params)
        return found

    def number(self, method: str, *params: object) -> int:
        return int(self.call(Quantity, method, *params))

    def _result(self, method: str, params: tuple[object, ...]) -> object:
        with answering(method):
            response = self._provider.make_request(RPCEndpoint(method), params)
            answer = msgspec.convert(response, _Answer)
        if answer.error is not None:
            raise self._endpoint.refusal(method, answer.error)
        return answer.result


class _Answer(Struct):
    result: Any = None
    error: Fault | None = None


def _quantity(_: type, text: str) -> Quantity:
    return Quantity("0" if text == "0x" else text, 16)  # A call where there is no contract yet.
