"""Whether a note may enter the log, and what admission fills in."""

from typing import Final

from msgspec.structs import replace

from engine.admission.registry import Registry
from schemas.amounts import MAX_UNITS
from schemas.codes import Phase, Reason
from schemas.desk_notes import FundReserve
from schemas.markets import Catalog
from schemas.notes import (
    MAX_ALERT_LENGTH,
    AddSigner,
    Alert,
    CancelAll,
    ConfigureAccount,
    ConfigureMarket,
    Deposit,
    IssueKey,
    IssueOperatorKey,
    ListMarket,
    MoveFunds,
    Note,
    OpenAccount,
    PublishLiabilities,
    RevokeKey,
    RevokeSigner,
    SetCancelTimer,
    SetListenKey,
    SwitchWithdrawals,
    UseNonce,
)
from schemas.perpetual_notes import (
    AdjustMargin,
    ConfigurePosition,
    FundInsurance,
    MarginCall,
    SetMark,
    Transfer,
)
from schemas.specs import MAX_FEE_TIERS, MAX_ID, MAX_LEVERAGE, Asset, MarketRules, MarketSpec

MAX_COUNTDOWN_US: Final = 24 * 3600 * 1_000_000


def objection_to_note(note: Note, registry: Registry) -> int:
    catalog = registry.catalog
    if isinstance(note, MoveFunds) and note.idempotency_key in registry.moves:
        return Reason.ALREADY_EXISTS
    if type(note) is ListMarket:
        return _objection_to_market(note.market, catalog) or _objection_to_dealer(
            note.market, catalog
        )
    if type(note) is ConfigureMarket:
        if note.market not in catalog.markets:
            return Reason.UNKNOWN_MARKET
        market = catalog.markets[note.market]
        if note.rules is not None and _kind(note.rules) != _kind(market.spec.rules):
            return Reason.BAD_TERMS
        return _objection_to_phase(note.phase or 0, market.is_perpetual)
    if type(note) is SetMark:
        if not _is_perpetual(note.market, catalog):
            return Reason.UNKNOWN_MARKET
        is_in_range = 0 < note.index_ticks <= int(catalog.markets[note.market].max_price_ticks) // 2
        return Reason.NONE if is_in_range else Reason.BAD_PRICE
    if isinstance(note, (Transfer, FundInsurance, AdjustMargin, ConfigurePosition, MarginCall)):
        if note.account not in registry.accounts:
            return Reason.UNKNOWN_ACCOUNT
        if type(note) is FundReserve and catalog.assets.get(note.asset, 0) != registry.desk.asset:
            return Reason.UNKNOWN_ASSET
        return _objection_to_collateral(note, catalog)
    if type(note) is Alert:
        return _objection_to_alert(note, registry)
    if isinstance(note, (OpenAccount, SwitchWithdrawals, RevokeSigner, UseNonce)):
        return Reason.NONE
    if type(note) is AddSigner:
        return Reason.NONE if note.account in registry.accounts else Reason.UNKNOWN_ACCOUNT
    if type(note) is PublishLiabilities:
        is_newest = not registry.liabilities or registry.liabilities[-1].sequence < note.sequence
        return Reason.NONE if is_newest else Reason.ALREADY_EXISTS
    if type(note) is IssueOperatorKey:
        return Reason.ALREADY_EXISTS if registry.has_key(note.key_id) else Reason.NONE
    if type(note) is RevokeKey:
        return Reason.NONE if registry.has_key(note.key_id) else Reason.UNKNOWN_KEY
    if type(note) is SetListenKey:
        if not 0 <= note.lasts_us <= MAX_COUNTDOWN_US:
            return Reason.BAD_EXPIRY
        return Reason.NONE if note.key_id in registry.keys else Reason.UNKNOWN_KEY
    if not isinstance(note, (IssueKey, Deposit, ConfigureAccount, CancelAll, SetCancelTimer)):
        return Reason.NOT_ALLOWED
    if note.account not in registry.accounts:
        return Reason.UNKNOWN_ACCOUNT
    if isinstance(note, IssueKey):
        return Reason.ALREADY_EXISTS if registry.has_key(note.key_id) else Reason.NONE
    if isinstance(note, Deposit):
        if note.asset not in catalog.assets:
            return Reason.UNKNOWN_ASSET
        if any(vault.chain.is_public for vault in registry.custody.vaults.values()):
            return Reason.MADE_UP_MONEY
        return Reason.NONE if note.amount_units > 0 else Reason.BAD_QUANTITY
    if isinstance(note, ConfigureAccount):
        if note.trade_group is not None and note.trade_group not in registry.accounts:
            return Reason.UNKNOWN_ACCOUNT
        is_in_range = all(0 <= (n or 0) < MAX_FEE_TIERS for n in [note.fee_tier, note.level])
        return Reason.NONE if is_in_range else Reason.BAD_TERMS
    if note.market and note.market not in catalog.markets:
        return Reason.UNKNOWN_MARKET
    if type(note) is SetCancelTimer and not 0 <= note.countdown_us <= MAX_COUNTDOWN_US:
        return Reason.BAD_EXPIRY
    return Reason.NONE


def completed(note: Note, registry: Registry, now_us: int) -> Note:
    """The note with its time or deadline, or with ids for whatever it creates."""
    if type(note) is OpenAccount:
        return replace(note, account=len(registry.accounts) + 1)
    if type(note) is SetCancelTimer:
        return replace(note, deadline_us=now_us + note.countdown_us if note.countdown_us else 0)
    if type(note) is SetListenKey:
        last = registry.listen_keys.get(note.key_id, note)
        nonce = last.nonce if last.expires_us > now_us else note.nonce
        return replace(note, nonce=nonce, expires_us=now_us + note.lasts_us)
    if type(note) is Alert:
        return replace(note, time_us=now_us)
    if type(note) is ListMarket:
        catalog = registry.catalog
        base = _listed_or_new(note.market.base, catalog, len(catalog.assets) + 1)
        quote = _listed_or_new(note.market.quote, catalog, max(len(catalog.assets), base.id) + 1)
        market = replace(note.market, id=len(catalog.markets) + 1, base=base, quote=quote)
        return replace(note, market=market)
    return note


def _listed_or_new(asset: Asset, catalog: Catalog, new_id: int) -> Asset:
    return catalog.assets_by_name.get(asset.name, replace(asset, id=new_id))


def _objection_to_market(spec: MarketSpec, catalog: Catalog) -> int:
    if spec.symbol in catalog.markets_by_symbol:
        return Reason.ALREADY_EXISTS
    if max(len(catalog.markets) + 1, len(catalog.assets) + 2) > MAX_ID:
        return Reason.TOO_MANY_MARKETS
    for asset in [spec.base, spec.quote]:
        if catalog.assets_by_name.get(asset.name, asset).scale != asset.scale:
            return Reason.ASSET_SCALE_DIFFERS
    return _objection_to_phase(spec.phase, spec.rules.perpetual is not None)


def _objection_to_dealer(spec: MarketSpec, catalog: Catalog) -> int:
    """The desk has one settlement asset, and one market for each of the venue's coins."""
    for other in catalog.specs():
        if spec.rules.dealer is not None and other.rules.dealer is not None:
            is_same_coin = spec.rules.dealer.coin == other.rules.dealer.coin
            if is_same_coin or spec.quote.name != other.quote.name:
                return Reason.BAD_TERMS
    return Reason.NONE


def _kind(rules: MarketRules) -> tuple[bool, str]:
    return rules.perpetual is not None, "" if rules.dealer is None else rules.dealer.coin


def _objection_to_alert(alert: Alert, registry: Registry) -> int:
    if alert.account and alert.account not in registry.accounts:
        return Reason.UNKNOWN_ACCOUNT
    if alert.market and alert.market not in registry.catalog.markets:
        return Reason.UNKNOWN_MARKET
    for text in [alert.kind, alert.key, alert.message]:
        if len(text) > MAX_ALERT_LENGTH or not text.isprintable():
            return Reason.BAD_TERMS
    return Reason.ALREADY_EXISTS if registry.has_alert(alert) else Reason.NONE


def _objection_to_collateral(
    note: Transfer | FundInsurance | AdjustMargin | ConfigurePosition | MarginCall, catalog: Catalog
) -> int:
    if isinstance(note, (AdjustMargin, ConfigurePosition)):
        if not _is_perpetual(note.market, catalog):
            return Reason.UNKNOWN_MARKET
    elif not any(
        m.is_perpetual and int(m.quote_id) == note.asset for m in catalog.markets.values()
    ):
        return Reason.UNKNOWN_ASSET
    if isinstance(note, MarginCall):
        return Reason.NONE
    if isinstance(note, ConfigurePosition):
        is_in_range = note.leverage is None or 1 <= note.leverage <= MAX_LEVERAGE
        return Reason.NONE if is_in_range else Reason.BAD_LEVERAGE
    units = note.amount_units if isinstance(note, FundInsurance) else abs(note.amount_units)
    return Reason.NONE if 0 < units < MAX_UNITS else Reason.BAD_QUANTITY


def _is_perpetual(market: int, catalog: Catalog) -> bool:
    return market in catalog.markets and catalog.markets[market].is_perpetual


def _objection_to_phase(phase: int, is_perpetual: bool) -> int:
    if is_perpetual and phase == Phase.AUCTION:
        return Reason.BAD_TERMS  # The mark gives it a price to open at.
    return Reason.NONE if Phase.TRADING <= phase <= Phase.HALTED else Reason.BAD_TERMS
