"""Where the venue is, and which accounts the desk has there."""

from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from schemas.codes import House

ACCOUNT_NAMES = {House.ROUTED: "trading", House.HEDGE: "hedge"}
_MAINNET_DOMAIN = ".hyperliquid.xyz"


class VenueAccount(Struct, frozen=True, forbid_unknown_fields=True):
    address: Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{40}\Z")]
    key_file: str  # The private key of that address, or better of one of its agents.


class VenueSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # With no user, password or query, since it is printed.
    url: Annotated[str, Meta(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?\Z")]
    trading: VenueAccount
    hedge: VenueAccount
    real_money: bool = False  # Only with this is anything signed for mainnet, whatever the URL.
    leverage: Annotated[int, Meta(ge=1, le=50)] = 10
    weight_per_minute: Annotated[int, Meta(ge=300, le=1_000_000)] = 1_000
    timeout_ms: Annotated[int, Meta(ge=100, le=30_000)] = 2_000

    def __post_init__(self) -> None:
        if self.trading.address.lower() == self.hedge.address.lower():
            raise ValueError("the trading and hedge accounts must differ")
        url = urlsplit(self.url)
        if f".{url.hostname}".rstrip(".").endswith(_MAINNET_DOMAIN) and not self.real_money:
            raise ValueError(f"{self.url} trades real money, which needs real_money = true")
        if self.real_money and url.scheme != "https":
            raise ValueError("real_money needs an https URL")

    @property
    def accounts(self) -> dict[int, VenueAccount]:
        """By house."""
        return {House.ROUTED: self.trading, House.HEDGE: self.hedge}

    def address(self, house: int) -> str:
        return self.accounts[house].address.lower()
