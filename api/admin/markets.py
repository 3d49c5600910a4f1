"""Listing markets, and changing their phase, fees and limits."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter
from starlette.exceptions import HTTPException

from api.admin.fields import Scale, Terms
from api.admin.guard import AnyOperator, MarketsOperator, Operator
from api.admin.terms import PHASES, MarketTerms, PhaseName, RuleTerms
from schemas.notes import ConfigureMarket, ListMarket
from schemas.specs import MarketSpec

router = APIRouter(prefix="/markets")


class NewMarket(MarketTerms):
    """An asset keeps the scale that it was first listed with."""

    base_scale: Scale | None = None
    quote_scale: Scale | None = None


class MarketChange(RuleTerms):
    """What is left out stays as it is."""

    phase: PhaseName | None = None


class _Heading(Terms):
    symbol: str


class ShownMarket(NewMarket, _Heading):
    """A market's symbol, then its terms."""


@router.get("", response_model_exclude_none=True)
async def show_markets(operator: AnyOperator) -> list[ShownMarket]:
    return [_shown(spec) for spec in operator.view.registry.catalog.specs()]


@router.get("/{symbol}", response_model_exclude_none=True)
async def show_market(operator: AnyOperator, symbol: str) -> ShownMarket:
    return _shown(find_market(operator, symbol))


@router.post("", response_model_exclude_none=True)
async def list_market(operator: MarketsOperator, new: NewMarket) -> ShownMarket:
    catalog = operator.view.registry.catalog
    scales = {asset.name: asset.scale for asset in catalog.assets.values()}
    for name, scale in [(new.base, new.base_scale), (new.quote, new.quote_scale)]:
        if scale is not None and scales.setdefault(name, scale) != scale:
            raise HTTPException(400, f"{name!r} already has a scale of {scales[name]}")
    with _judging_terms():
        spec = new.spec(scales)
    if spec.symbol in catalog.markets_by_symbol:
        raise HTTPException(409, f"{spec.symbol} is already listed")
    if spec.rules.dealer is not None:
        _check_fits_desk(new, [*map(MarketTerms.of, catalog.specs())])
    await operator.carry_out(ListMarket(spec))
    return _shown(find_market(operator, spec.symbol))


@router.patch("/{symbol}", response_model_exclude_none=True)
async def change_market(
    operator: MarketsOperator, symbol: str, change: MarketChange
) -> ShownMarket:
    market = find_market(operator, symbol).id
    phase = None if change.phase is None else PHASES[change.phase]
    stated = {name: getattr(change, name) for name in change.model_fields_set - {"phase"}}
    if changed := {name: value for name, value in stated.items() if value is not None}:
        # The log takes whole rules, so each change must build on the one before it.
        async with operator.admin.rules_lock:
            operator.admin.service.check_ready()
            spec = find_market(operator, symbol)
            with _judging_terms():
                rules = MarketTerms.of(spec).model_copy(update=changed).rules(spec)
            await operator.carry_out(ConfigureMarket(market, rules, phase))
    elif phase is not None:
        await operator.carry_out(ConfigureMarket(market, phase=phase))
    else:
        raise HTTPException(400, "name something to change")
    return _shown(find_market(operator, symbol))


def find_market(operator: Operator, symbol: str) -> MarketSpec:
    market = operator.view.registry.catalog.markets_by_symbol.get(symbol)
    if market is None:
        raise HTTPException(404, f"there is no market {symbol!r}")
    return market.spec


def _check_fits_desk(new: MarketTerms, listed: list[MarketTerms]) -> None:
    for other in listed:
        if other.coin == new.coin:
            raise HTTPException(409, f"coin: {new.coin} has a dealer market already")
        if other.coin is not None and other.quote != new.quote:
            raise HTTPException(400, f"quote: every dealer market settles in {other.quote}")


def _shown(spec: MarketSpec) -> ShownMarket:
    return ShownMarket.of(
        spec, symbol=spec.symbol, base_scale=spec.base.scale, quote_scale=spec.quote.scale
    )


@contextmanager
def _judging_terms() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
