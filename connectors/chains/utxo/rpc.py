"""Calls to Bitcoin Core, and the parts of its answers that we read. Amounts are never floats."""

from decimal import Decimal
from typing import Any, Final, TypeVar

import msgspec
import requests
from msgspec import Raw, Struct, field

from connectors.chains.rpc import Endpoint, Fault, Refused, answering

T = TypeVar("T")
_OUT_OF_RANGE: Final = -8
_ANSWERED: Final = (200, 400, 404, 500)  # JSON-RPC 1.0 gives its errors these statuses.


class ScriptText(Struct):
    hex: str


class Input(Struct):
    sequence: int = 0
    txid: str = ""  # A coinbase has none.
    vout: int = 0
    coinbase: str = ""
    script: ScriptText | None = field(name="scriptSig", default=None)


class Paid(Struct):
    value: Decimal = Decimal(0)  # Litecoin's MWEB outputs have neither an amount nor a script.
    script: ScriptText = field(name="scriptPubKey", default_factory=lambda: ScriptText(""))


class Transaction(Struct):
    txid: str
    version: int
    locktime: int
    vin: list[Input]
    vout: list[Paid]


class Block(Struct):
    hash: str
    tx: list[Transaction]
    previousblockhash: str = "0" * 64


class Outline(Struct):
    tx: list[str]


class Header(Struct):
    height: int


class Unspent(Struct):
    bestblock: str
    confirmations: int


class Found(Struct):
    txid: str
    vout: int
    script: str = field(name="scriptPubKey")
    amount: Decimal
    height: int


class Search(Struct):
    success: bool
    height: int
    bestblock: str
    unspents: list[Found]


class _Answer(Struct):
    result: Raw = Raw(b"null")
    error: Fault | None = None


class Rpc:
    def __init__(self, url: str, timeout_s: float) -> None:
        self._endpoint = Endpoint(url)
        self._url = url
        self._timeout_s = timeout_s

    def call(self, shape: type[T], method: str, *params: object, timeout_s: float = 0) -> T:
        with answering(method):
            response = requests.post(
                self._url,
                json={"jsonrpc": "1.0", "id": 0, "method": method, "params": params},
                timeout=timeout_s or self._timeout_s,
                allow_redirects=False,
            )
            if response.status_code not in _ANSWERED:
                raise requests.HTTPError(response=response)
            answer = msgspec.json.decode(response.content, type=_Answer)
            if answer.error is not None:
                raise self._endpoint.refusal(method, answer.error)
            return msgspec.json.decode(answer.result, type=shape)

    def block_hash(self, height: int) -> str | None:
        try:
            return self.call(str, "getblockhash", height)
        except Refused as refusal:
            if refusal.code != _OUT_OF_RANGE:
                raise
            return None

    def unspent(self, txid: str, index: int, *, with_mempool: bool) -> Unspent | None:
        optional: Any = Unspent | None
        found: Unspent | None = self.call(optional, "gettxout", txid, index, with_mempool)
        return found

    def transaction(self, txid: str, block_hash: str) -> Transaction:
        """Naming its block is what spares the node an index."""
        return self.call(Transaction, "getrawtransaction", txid, True, block_hash)


def atoms_of(coins: Decimal) -> int:
    return int(coins.scaleb(8))
