"""Signed actions, by the official SDK. Its clients block, and call out when made, so are unused."""

from fractions import Fraction
from pathlib import Path
from typing import Any

from eth_account import Account
from hyperliquid.utils.signing import order_wires_to_order_action, sign_l1_action
from msgspec import json

from connectors.hyperliquid.coin import Coin, cloid_of
from schemas.codes import Side
from schemas.desk_notes import VenueOrder
from sinks.decimals import trimmed

_WIRE_DECIMALS = 18


class Signer:
    def __init__(self, key_file: Path, *, real_money: bool) -> None:
        """Raises `ValueError`, which never shows what the file holds."""
        with key_file.open("rb") as file:
            content = file.read(256)
        try:
            self._wallet = Account.from_key(content.decode().strip())
        except ValueError:
            raise ValueError(f"{key_file} must hold a private key: 64 hexadecimal digits") from None
        self.address: str = self._wallet.address
        self._real_money = real_money

    def order(self, order: VenueOrder, coin: Coin, asset: int) -> bytes:
        """The same bytes from any process at any time, so the venue takes them at most once."""
        wire = {  # The order of these is signed too. The SDK's own maker of them takes floats.
            "a": asset,
            "b": order.side == Side.BUY,
            "p": _text(coin.limit_price(order)),
            "s": _text(order.lots * coin.lot),
            "r": False,
            "t": {"limit": {"tif": "Ioc"}},
            "c": cloid_of(order),
        }
        return self._signed(order_wires_to_order_action([wire]), order.nonce_ms, order.expires_ms)

    def leverage(self, asset: int, leverage: int, nonce_ms: int) -> bytes:
        action = {"type": "updateLeverage", "asset": asset, "isCross": True, "leverage": leverage}
        return self._signed(action, nonce_ms, None)

    def _signed(self, action: dict[str, Any], nonce_ms: int, expires_ms: int | None) -> bytes:
        signature = sign_l1_action(
            self._wallet, action, None, nonce_ms, expires_ms, self._real_money
        )
        body = {"action": action, "nonce": nonce_ms, "signature": signature}
        return json.encode(body | {"vaultAddress": None, "expiresAfter": expires_ms})


def _text(number: Fraction) -> str:
    return trimmed(int(number * 10**_WIRE_DECIMALS), _WIRE_DECIMALS)
