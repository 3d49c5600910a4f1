"""Who may call, from where, and how often. It is the same for every dialect and transport."""

import asyncio
import hmac
import time
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Annotated

from msgspec import Meta, Struct

from api.keys import api_key_of, key_id_of, secret_of
from api.rate_limits import (
    GUESS_PERIOD_S,
    ORDER_PERIOD_S,
    WEIGHT_PERIOD_S,
    Limit,
    Meter,
    RateLimitedError,
    TierLimits,
)
from engine.admission.order_state import OrderState
from engine.admission.registry import Account, Registry
from schemas.batches import EventBatch
from schemas.login_notes import MAX_LOGIN_US
from schemas.notes import IssueKey

LoginSeconds = Annotated[int, Meta(gt=0, le=MAX_LOGIN_US // 1_000_000)]


class AccessSettings(Struct, frozen=True, forbid_unknown_fields=True):
    accounts: tuple[int, ...] = ()  # If any are listed, this gateway serves no others.
    trusted_proxies: tuple[str, ...] = ()  # Addresses or networks whose `X-Forwarded-For` is true.
    # Ten times a key's, as the bots of one machine share it for their market data.
    address_weight_per_minute: Limit = 60_000
    standard: TierLimits = TierLimits(6_000, 1_000, 500)
    market_maker: TierLimits = TierLimits(60_000_000, 1_000_000, 1_000_000)
    request_deadline_s: Limit = 10  # For sending one HTTP request, from its first byte to its last.
    host_names: tuple[str, ...] = ()  # By which browsers may reach the console.
    sign_up: bool = False  # A sandbox's is always open.
    sign_ups_per_hour: Limit = 1_000
    address_sign_ups_per_hour: Limit = 10
    login_lasts_s: LoginSeconds = 24 * 3600
    operator_login_lasts_s: LoginSeconds = 8 * 3600

    def __post_init__(self) -> None:
        _networks(self.trusted_proxies)


class Credentials:
    """An API key's grant, and the means to check what it signed."""

    def __init__(self, key: IssueKey, account: Account, secret: str) -> None:
        self.key = key
        self.account = account
        self._keyed = hmac.new(secret.encode(), digestmod="sha256")

    def has_signed(self, payload: bytes, hex_signature: bytes) -> bool:
        mac = self._keyed.copy()
        mac.update(payload)
        return hmac.compare_digest(mac.hexdigest().encode(), hex_signature.lower())

    def allows(self, permission: str, address: str) -> bool:
        networks = self.key.allowed_networks
        return permission in self.key.permissions and (not networks or _is_in(address, networks))


class Caller:
    """Where calls come from, and how the latest one left its limits, for the answer to tell."""

    __slots__ = ("address", "order_count", "order_limit", "used_weight", "weight_limit")

    def __init__(self, address: str) -> None:
        self.address = address
        self.used_weight = self.weight_limit = 0
        self.order_count = self.order_limit = 0  # Both 0 unless the call placed orders.


class Access:
    def __init__(self, registry: Registry, master_key: bytes, settings: AccessSettings) -> None:
        self.settings = settings
        self._registry = registry
        self._master_key = master_key
        self._credentials: dict[str, Credentials] = {}
        self._address_weights = Meter(WEIGHT_PERIOD_S)
        self._key_weights = Meter(WEIGHT_PERIOD_S)
        self._account_orders = Meter(ORDER_PERIOD_S)
        self._symbol_orders = Meter(ORDER_PERIOD_S)
        self.wrong_codes = Meter(GUESS_PERIOD_S)
        self.meters = [
            self._address_weights,
            self._key_weights,
            self._account_orders,
            self._symbol_orders,
            self.wrong_codes,
        ]
        self.refund_delay_s = 0.0

    def caller(self, peer: str, forwarded_for: str) -> Caller:
        """Each proxy appends the address that it saw. All before the last stranger is hearsay."""
        hops = forwarded_for.split(",") if forwarded_for else []
        while hops and _is_in(peer, self.settings.trusted_proxies):
            peer = hops.pop().strip()[:64]
        return Caller(peer)

    def serves(self, account: int) -> bool:
        return not self.settings.accounts or account in self.settings.accounts

    def credentials(self, api_key: str) -> Credentials | None:
        """None as soon as the key's revocation has been answered."""
        key = self._registry.keys.get(key_id_of(api_key))
        if key is None:
            return None
        known = self._credentials.get(api_key)
        if known is None or known.key is not key:
            whole = api_key_of(self._master_key, key.key_id)
            if not (
                hmac.compare_digest(api_key.encode(), whole.encode()) and self.serves(key.account)
            ):
                return None
            account = self._registry.accounts[key.account]
            known = Credentials(key, account, secret_of(self._master_key, api_key))
            self._remember(api_key, known)
        return known

    def _remember(self, api_key: str, credentials: Credentials) -> None:
        known, live = self._credentials, self._registry.keys
        if len(known) > 2 * len(live):  # Most are of keys that have been revoked.
            self._credentials = {name: c for name, c in known.items() if c.key.key_id in live}
        self._credentials[api_key] = credentials

    def limits(self, account: Account) -> TierLimits:
        return self.settings.market_maker if account.market_maker else self.settings.standard

    def charge_weight(self, caller: Caller, signer: Credentials | None, weight: int) -> None:
        """A call that a key has signed is charged to the key, and any other to its address."""
        if signer is None:
            limit = self.settings.address_weight_per_minute
            self._charge(caller, self._address_weights, subscriber(caller.address), weight, limit)
        else:
            self.charge_signer(caller, signer.key.key_id, signer.account, weight)

    def charge_signer(self, caller: Caller, signer: str, account: Account, weight: int) -> None:
        limit = self.limits(account).key_weight_per_minute
        self._charge(caller, self._key_weights, signer, weight, limit)

    def signer_weight(self, signer: str) -> int:
        """What it has been charged in this minute."""
        return self._key_weights.add(signer, 0, int(time.time()))

    def _charge(self, caller: Caller, meter: Meter, payer: str, weight: int, limit: int) -> None:
        caller.used_weight = meter.charge(payer, weight, int(time.time()))
        caller.weight_limit = limit
        caller.order_count = caller.order_limit = 0
        if caller.used_weight > limit:
            raise RateLimitedError(limit, WEIGHT_PERIOD_S)

    def charge_orders(self, caller: Caller, account: Account, market: int, count: int) -> None:
        limits, now_s = self.limits(account), int(time.time())
        in_all, in_market = self._count_orders(account.id, market, count, now_s)
        caller.order_count, caller.order_limit = in_all, limits.account_orders_per_10s
        if in_all > limits.account_orders_per_10s:
            passed = limits.account_orders_per_10s
        elif in_market > limits.symbol_orders_per_10s:
            passed = limits.symbol_orders_per_10s
        else:
            return
        caller.order_count, _ = self._count_orders(account.id, market, -count, now_s)
        raise RateLimitedError(passed, ORDER_PERIOD_S)

    def order_count(self, account: int) -> int:
        return self._account_orders.add(account, 0, int(time.time()))

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        """The limits are on orders that do not trade, so an order's first fill gives one back."""
        if events.trades:
            filled = [o for o in changes if o.fill and o.fill.quantity_lots == o.filled_lots]
            if self.refund_delay_s:
                asyncio.get_running_loop().call_later(self.refund_delay_s, self._refund, filled)
            else:
                self._refund(filled)

    def _refund(self, orders: list[OrderState]) -> None:
        """Every gateway sees the fills, so this is not shared."""
        now_s = int(time.time())
        for order in orders:
            self._account_orders.add(order.account, -1, now_s)
            self._symbol_orders.add((order.account, order.market), -1, now_s)

    def _count_orders(self, account: int, market: int, count: int, now_s: int) -> tuple[int, int]:
        in_all = self._account_orders.charge(account, count, now_s)
        return in_all, self._symbol_orders.charge((account, market), count, now_s)


@lru_cache(4096)
def _networks(texts: tuple[str, ...]) -> list[IPv4Network | IPv6Network]:
    return [ip_network(text, strict=False) for text in texts]


@lru_cache(4096)
def _is_in(address: str, networks: tuple[str, ...]) -> bool:
    try:
        parsed = ip_address(address.removeprefix("::ffff:"))
    except ValueError:
        return False
    return any(parsed in network for network in _networks(networks))


@lru_cache(4096)
def subscriber(address: str) -> str:
    """One customer of an IPv6 provider has a whole /64 to call from."""
    try:
        return str(IPv6Network((address.removeprefix("::ffff:"), 64), strict=False))
    except ValueError:
        return address
