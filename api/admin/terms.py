"""A market as an operator states it, in the configuration file, the admin API or the CLI."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from msgspec.structs import replace
from pydantic import Field, StrictBool, model_validator

from api.admin.fields import MILLIONTHS, Amount, Count, Terms, plain, plain_quantity
from schemas.amounts import parse_units
from schemas.codes import Phase
from schemas.specs import (
    Asset,
    DealerRules,
    Fees,
    MarginTier,
    MarketRules,
    MarketSpec,
    PerpetualRules,
)

DEFAULT_SCALE = 8

PhaseName = Literal["trading", "auction", "cancel-only", "halted"]
PHASES: dict[PhaseName, int] = {
    "trading": Phase.TRADING,
    "auction": Phase.AUCTION,
    "cancel-only": Phase.CANCEL_ONLY,
    "halted": Phase.HALTED,
}


class FeeTier(Terms):
    maker_fee: Amount
    taker_fee: Amount


class MarginTierTerms(Terms):
    max_notional: Amount
    max_leverage: Count
    maintenance: Amount


DEFAULT_TIERS = tuple(
    MarginTierTerms(max_notional=notional, max_leverage=leverage, maintenance=maintenance)
    for notional, leverage, maintenance in [
        ("1000000", 20, "0.025"),
        ("5000000", 10, "0.05"),
        ("20000000", 5, "0.1"),
        ("50000000", 2, "0.25"),
        ("100000000", 1, "0.5"),
    ]
)
# A band that is wider than the lowest maintenance margin lets two accounts drain the insurance
# fund: one bids at its edge for the other's liquidation.
_PERPETUAL_DEFAULTS = {
    "maker_fee": "0.0002",
    "taker_fee": "0.0005",
    "margin_tiers": DEFAULT_TIERS,
    "band": "0.02",
}
# Hyperliquid takes 0.045% and no order under 10, and funds hourly at 4% at most.
_DEALER_DEFAULTS = _PERPETUAL_DEFAULTS | {
    "perpetual": True,
    "maker_fee": "0.0006",
    "taker_fee": "0.0006",
    "margin_tiers": tuple(tier for tier in DEFAULT_TIERS if tier.max_leverage <= 10),
    "funding_interval_s": "3600",
    "interest": "0.000012",
    "max_funding": "0.04",
    "spread": "0.0002",
    "venue_min": "11",
}
# The field of `PerpetualRules` that holds each term, in millionths. The defaults are there too.
_PERPETUAL_FIELDS = {
    "liquidation_fee": "liquidation_fee_ppm",
    "funding_interval_s": "funding_interval_us",
    "interest": "interest_ppm",
    "interest_clamp": "interest_clamp_ppm",
    "max_funding": "max_funding_ppm",
    "max_basis": "max_basis_ppm",
    "basis_window_s": "basis_window_us",
    "index_lasts_s": "index_lasts_us",
}


class RuleTerms(Terms):
    """What can change while a market runs. A limit of 0 is no limit."""

    maker_fee: Amount = Field(
        default="0.001", description="A share of what is received; below 0, a rebate"
    )
    taker_fee: Amount = Field(default="0.001", description="A share of what is received")
    fee_tiers: tuple[FeeTier, ...] = Field(default=(), description="The fees of tier 1 and up")
    min_notional: Amount = Field(default="0", description="The smallest order, in the quote asset")
    max_notional: Amount = Field(default="0", description="The largest order, in the quote asset")
    max_quantity: Amount = Field(default="0", description="The largest order, in the base asset")
    max_open_orders: Count = Field(default=10_000, description="For each account")
    band: Amount = Field(default="0.1", description="How far past the last trade an order may go")
    band_doubles_s: Amount = Field(
        default="10", description="The time with no trade that doubles the band"
    )
    market_protection: Amount = Field(
        default="0.1", description="How far past the best price a market order may go"
    )

    # The rest are for perpetuals alone.
    margin_tiers: tuple[MarginTierTerms, ...] | None = None
    liquidation_fee: Amount | None = Field(default=None, description="A share of the notional")
    funding_interval_s: Amount | None = None
    interest: Amount | None = Field(default=None, description="The rate for each interval")
    interest_clamp: Amount | None = Field(default=None, description="Its pull on the funding rate")
    max_funding: Amount | None = Field(default=None, description="The largest funding rate")
    max_basis: Amount | None = Field(default=None, description="From the index to the mark")
    basis_window_s: Amount | None = Field(default=None, description="Of the basis's average")
    index_lasts_s: Amount | None = Field(default=None, description="An older index is stale")

    # And these for dealer markets.
    spread: Amount | None = Field(default=None, description="A share of the price, on each side")
    venue_min: Amount | None = Field(default=None, description="The least sent to the venue")


class MarketTerms(RuleTerms):
    base: str
    quote: str
    tick: Amount = Field(description="The price step")
    lot: Amount = Field(description="The quantity step")
    perpetual: StrictBool = False
    coin: str | None = Field(default=None, description="A dealer market's name at the venue")
    phase: PhaseName = "trading"

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_its_kind(cls, stated: object) -> object:
        if isinstance(stated, dict) and stated.get("coin") is not None:
            return _DEALER_DEFAULTS | stated
        if isinstance(stated, dict) and stated.get("perpetual") is True:
            return _PERPETUAL_DEFAULTS | stated
        return stated

    def rules(self, market: MarketSpec) -> MarketRules:
        """These rules in the units of that market. Raises `ValueError`."""
        max_quantity_units = _units("max_quantity", self.max_quantity, market.base.scale)
        if max_quantity_units % market.lot_units:
            raise ValueError("max_quantity: it must be a multiple of the lot")
        return MarketRules(
            fees=(_fees(self), *map(_fees, self.fee_tiers)),
            min_notional_units=_units("min_notional", self.min_notional, market.quote.scale),
            max_notional_units=_units("max_notional", self.max_notional, market.quote.scale),
            max_quantity_lots=max_quantity_units // market.lot_units,
            max_open_orders=self.max_open_orders,
            band_ppm=_units("band", self.band),
            band_doubles_us=_units("band_doubles_s", self.band_doubles_s),
            market_protection_ppm=_units("market_protection", self.market_protection),
            perpetual=self._perpetual_rules(market.quote),
            dealer=self._dealer_rules(market.quote),
        )

    def _dealer_rules(self, quote: Asset) -> DealerRules | None:
        if self.coin is None:
            for term in ("spread", "venue_min"):
                if getattr(self, term) is not None:
                    raise ValueError(f"{term}: only a dealer market, which has a coin, has this")
            return None
        venue_min_units = _units("venue_min", self.venue_min or "", quote.scale)
        return DealerRules(self.coin, venue_min_units, _units("spread", self.spread or ""))

    def _perpetual_rules(self, quote: Asset) -> PerpetualRules | None:
        stated = [term for term in _PERPETUAL_FIELDS if getattr(self, term) is not None]
        if not self.perpetual:
            if self.coin is not None:
                raise ValueError("coin: only a perpetual can be a dealer market")
            if stated or self.margin_tiers is not None:
                raise ValueError(f"{(*stated, 'margin_tiers')[0]}: only a perpetual has this")
            return None
        tiers = tuple(
            MarginTier(
                _units("margin_tiers", tier.max_notional, quote.scale),
                tier.max_leverage,
                _units("margin_tiers", tier.maintenance),
            )
            for tier in self.margin_tiers or ()
        )
        return PerpetualRules(
            tiers, **{_PERPETUAL_FIELDS[term]: _units(term, getattr(self, term)) for term in stated}
        )

    def spec(self, scales: Mapping[str, int]) -> MarketSpec:
        """The market as the log records it, given its assets' scales. Raises `ValueError`."""
        base, quote = (Asset(n, scales.get(n, DEFAULT_SCALE)) for n in (self.base, self.quote))
        bare = MarketSpec.from_text(base, quote, tick=self.tick, lot=self.lot, rules=MarketRules())
        if self.perpetual and self.phase == "auction":
            raise ValueError("a perpetual has no auction, as it opens at its mark")
        spec = MarketSpec.from_text(
            base, quote, tick=self.tick, lot=self.lot, rules=self.rules(bare)
        )
        return replace(spec, phase=PHASES[self.phase])

    @classmethod
    def of(cls, spec: MarketSpec, **more: Any) -> Self:
        rules = spec.rules
        first, *higher = (
            FeeTier(maker_fee=plain(tier.maker_ppm), taker_fee=plain(tier.taker_ppm))
            for tier in rules.fees
        )
        return cls(
            base=spec.base.name,
            quote=spec.quote.name,
            tick=plain(spec.tick_units, spec.quote.scale),
            lot=plain(spec.lot_units, spec.base.scale),
            phase=next(name for name, phase in PHASES.items() if phase == spec.phase),
            maker_fee=first.maker_fee,
            taker_fee=first.taker_fee,
            fee_tiers=tuple(higher),
            min_notional=plain(rules.min_notional_units, spec.quote.scale),
            max_notional=plain(rules.max_notional_units, spec.quote.scale),
            max_quantity=plain_quantity(spec, rules.max_quantity_lots),
            max_open_orders=rules.max_open_orders,
            band=plain(rules.band_ppm),
            band_doubles_s=plain(rules.band_doubles_us),
            market_protection=plain(rules.market_protection_ppm),
            **_perpetual_terms(spec),
            **_dealer_terms(spec),
            **more,
        )


def _perpetual_terms(spec: MarketSpec) -> dict[str, Any]:
    if (rules := spec.rules.perpetual) is None:
        return {}
    tiers = tuple(
        MarginTierTerms(
            max_notional=plain(tier.max_notional_units, spec.quote.scale),
            max_leverage=tier.max_leverage,
            maintenance=plain(tier.maintenance_ppm),
        )
        for tier in rules.tiers
    )
    shares = {term: plain(getattr(rules, field)) for term, field in _PERPETUAL_FIELDS.items()}
    return {"perpetual": True, "margin_tiers": tiers, **shares}


def _dealer_terms(spec: MarketSpec) -> dict[str, Any]:
    if (rules := spec.rules.dealer) is None:
        return {}
    venue_min = plain(rules.venue_min_units, spec.quote.scale)
    return {"coin": rules.coin, "spread": plain(rules.spread_ppm), "venue_min": venue_min}


def _fees(tier: FeeTier | RuleTerms) -> Fees:
    sign = -1 if tier.maker_fee.startswith("-") else 1
    maker_ppm = sign * _units("maker_fee", tier.maker_fee.removeprefix("-"))
    return Fees(maker_ppm, _units("taker_fee", tier.taker_fee))


def _units(name: str, text: str, scale: int = MILLIONTHS) -> int:
    try:
        return parse_units(text, scale)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
