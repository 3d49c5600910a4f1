"""A `[chains.NAME]` table. Amounts are decimals of whole coins, since scales are in the log."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from connectors.chains.chain import NodeLimits
from schemas.amounts import MILLION, parse_units

Amount = Annotated[int, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^\d{1,18}(\.\d{1,18})?\Z")]
# With no user, password, path or query, which may hold a secret.
_PLAIN_URL = r"^(https?://[^\s/@?#]+/?)?\Z"
_LIMITS = NodeLimits()
_OWN_DECIMALS = {"evm": 18, "utxo": 8}


class TokenSettings(Struct, frozen=True, forbid_unknown_fields=True):
    fee: Amount
    minimum: Amount
    daily: Annotated[tuple[Amount, ...], Meta(min_length=1, max_length=32)]  # By account level.
    review: Amount = 0
    second_review: Amount | None = None  # As `review`, unless stated.
    contract: str = ""  # Empty for the chain's own coin.
    decimals: Annotated[int, Meta(ge=0, le=36)] | None = None
    min_sweep: Amount | None = None  # As `minimum`, unless stated.
    hot_share: Amount = "0.05"
    warm_share: Amount = "0.15"  # The rest is cold.

    def __post_init__(self) -> None:
        if Decimal(self.fee) >= Decimal(self.minimum):
            raise ValueError("the minimum must be above the fee")
        if self.second_review is not None and Decimal(self.second_review) < Decimal(self.review):
            raise ValueError("second_review must not be below review")
        if not 0 < self.hot_ppm <= MILLION - self.warm_ppm:
            raise ValueError("hot_share must be above 0, and with warm_share at most 1")
        if self.contract and self.decimals is None:
            raise ValueError("a token with a contract needs its decimals")

    @property
    def hot_ppm(self) -> int:
        return parse_units(str(self.hot_share), 6)

    @property
    def warm_ppm(self) -> int:
        return parse_units(str(self.warm_share), 6)


class ChainSettings(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["evm", "utxo"]
    tokens: dict[str, TokenSettings]  # By asset.
    url: Annotated[str, Meta(pattern=_PLAIN_URL)] = ""
    url_file: str = ""  # Holds the URL, if that has a password or an API key in it.
    cold: str = ""  # Only a sandbox may leave it out.
    confirmations: Annotated[int, Meta(ge=1, le=500)] = 12
    new_address_wait_s: Annotated[int, Meta(ge=0, le=365 * 86_400)] = 86_400
    min_fee_rate: Annotated[int, Meta(ge=1)] = _LIMITS.min_fee_rate
    max_fee_rate: Annotated[int, Meta(ge=1)] | None = None
    max_gas: Annotated[int, Meta(ge=21_000)] = _LIMITS.max_gas
    data_fee_atoms: Annotated[int, Meta(ge=0)] = _LIMITS.data_fee_atoms
    use_traces: bool = _LIMITS.use_traces
    stuck_blocks: Annotated[int, Meta(ge=1, le=1000)] = 6
    poll_ms: Annotated[int, Meta(ge=10, le=60_000)] = 2_000
    timeout_ms: Annotated[int, Meta(ge=100, le=120_000)] = 10_000

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.url_file):
            raise ValueError("give either url or url_file")
        if sum(not token.contract for token in self.tokens.values()) != 1:
            raise ValueError("exactly one of its tokens, the chain's own coin, has no contract")
        if self.kind == "utxo" and len(self.tokens) > 1:
            raise ValueError("a utxo chain has only its own coin")

    @property
    def node_limits(self) -> NodeLimits:
        return NodeLimits(
            timeout_s=self.timeout_ms / 1000,
            min_fee_rate=self.min_fee_rate,
            max_fee_rate=self.max_fee_rate,
            max_gas=self.max_gas,
            data_fee_atoms=self.data_fee_atoms,
            use_traces=self.use_traces,
        )

    def decimals_of(self, asset: str) -> int:
        decimals = self.tokens[asset].decimals
        return _OWN_DECIMALS[self.kind] if decimals is None else decimals

    def read_url(self) -> str:
        """It may hold a secret, so it is never printed."""
        return self.url or Path(self.url_file).read_text().strip()


def sandbox_evm(url: str) -> ChainSettings:
    """What `--evm` stands for: nothing waits for a person, and every coin stays at hand."""
    plenty = 1_000_000_000
    ether = TokenSettings("0.0005", "0.001", (plenty,), plenty, hot_share=1, warm_share=0)
    return ChainSettings("evm", {"ETH": ether}, url, new_address_wait_s=0, poll_ms=250)
