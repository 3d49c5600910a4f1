"""Brings the log's markets up to the configured ones."""

import logging

from api.admin.terms import MarketTerms, RuleTerms
from schemas.markets import Catalog
from schemas.specs import MarketSpec
from tapeline.errors import UserError
from tapeline.plan import Plan

CONFIG_OPERATOR = "config"

logger = logging.getLogger(__name__)


def usual_markets(**perpetual_terms: object) -> list[MarketSpec]:
    common = {"quote": "USDT", "tick": "0.01", "min_notional": "5"}
    return [
        MarketTerms.model_validate({"base": base, "lot": lot, **common, **of_kind}).spec({})
        for of_kind in ({}, {"perpetual": True, **perpetual_terms})
        for base, lot in [("BTC", "0.00001"), ("ETH", "0.0001")]
    ]


DEFAULT_MARKETS = usual_markets()


def markets_to_list(catalog: Catalog, configured: list[MarketSpec] | None) -> list[MarketSpec]:
    """A listing is for good, so a forgotten `--config` adds no defaults to a log with markets."""
    if configured is None:
        return [] if catalog.markets else DEFAULT_MARKETS
    for spec in configured:
        for asset in (spec.base, spec.quote):
            logged_asset = catalog.assets_by_name.get(asset.name, asset)
            _check_same(asset.name, "scale", asset.scale, logged_asset.scale)
        if logged := catalog.markets_by_symbol.get(spec.symbol):
            _compare(spec.symbol, dict(MarketTerms.of(spec)), dict(MarketTerms.of(logged.spec)))
    return [spec for spec in configured if spec.symbol not in catalog.markets_by_symbol]


def warn_of_missing_indexes(catalog: Catalog, plan: Plan) -> None:
    fed = plan.config.fed_symbols
    perpetuals = {market.symbol for market in catalog.markets.values() if market.is_perpetual}
    dealt = {market.symbol for market in catalog.markets.values() if market.is_dealer}
    if unfed := [] if plan.sandbox else sorted(perpetuals - dealt - fed):
        logger.warning(
            f"{', '.join(unfed)} cannot trade with no index price: "
            "name sources under [indexes] in the configuration file"
        )
    if unlisted := sorted(fed - perpetuals):
        logger.warning(f"[indexes] names {', '.join(unlisted)}, which is not listed")


def _compare(symbol: str, configured: dict[str, object], logged: dict[str, object]) -> None:
    for term in ("base", "tick", "lot", "coin"):
        _check_same(symbol, term, configured[term], logged[term])
    if differing := [rule for rule in RuleTerms.model_fields if configured[rule] != logged[rule]]:
        logger.warning(
            f"{symbol} keeps the log's {', '.join(differing)}, not the configured: "
            "`tapeline market set` changes a listed market"
        )


def _check_same(name: str, term: str, configured: object, logged: object) -> None:
    if configured != logged:
        raise UserError(
            f"the configured {name} differs from the one in the log: "
            f"its {term} is {configured}, but it was listed with {logged}"
        )
