"""The log of operators' actions, in the terms that they used."""

from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query
from msgspec import json
from pydantic import BaseModel

from api.admin.accounts import MAX_PAGE
from api.admin.desk_settings import shown_changes
from api.admin.fields import plain
from api.admin.guard import CUSTOMERS_NAMES, AnyOperator
from api.admin.terms import MarketTerms
from schemas.codes import Stage, names
from schemas.markets import Catalog
from schemas.specs import MarketSpec
from sinks.history_sql import Page

_OF_MARKETS = "('list_market', 'configure_market', 'configure_desk')"
_COLUMNS = "sequence, toUnixTimestamp64Milli(time) AS time_ms, operator, action, target, details"
_WITH_MARKETS = """SELECT page.*, definition, previous FROM ({page}) AS page LEFT JOIN (
    SELECT sequence, definition,
        lagInFrame(definition) OVER (PARTITION BY symbol ORDER BY sequence) AS previous
    FROM market_versions
) AS versions USING sequence ORDER BY sequence DESC"""
_LISTING_TERMS = {"tick", "lot", "maker_fee", "taker_fee", "phase", "coin"}

Text = Annotated[str | None, Query(max_length=200)]

router = APIRouter()


class ShownAction(BaseModel):
    sequence: int
    time_ms: int
    operator: str
    action: str
    target: str
    details: dict[str, Any]  # Of a market, the terms that changed.


class _Row(NamedTuple):
    sequence: int
    time_ms: int
    operator: str
    action: str
    target: str
    details: str
    market: str  # Its definition after this action and before it, or empty.
    old_market: str


@router.get("/actions")
async def show_actions(
    caller: AnyOperator,
    operator: Text = None,
    target: Text = None,
    before: Annotated[int | None, Query(ge=0)] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> list[ShownAction]:
    """The newest first, below the sequence `before`. The `markets` role sees its own subjects."""
    page = Page(limit, customers=f"^({CUSTOMERS_NAMES})?$")
    source = "operator_actions WHERE action != 'start_login'"
    source += " AND NOT match(operator, {customers:String})"
    if not caller.has_role("viewer", "auditor", "accounts"):
        source += f" AND action IN {_OF_MARKETS}"
    page.where("operator = {of_operator:String}", of_operator=operator)
    page.where("target = {of_target:String}", of_target=target)
    page.where("sequence < {before:Int64}", before=before)
    select = _WITH_MARKETS.format(page=page.select(_COLUMNS, source, "sequence"))
    view, history = caller.view, caller.admin.service.history
    return [
        ShownAction.model_validate(
            row._asdict() | {"details": _details(row, view.registry.catalog)}
        )
        for row in await history.rows(_Row, select, page.parameters, view.number)
    ]


def _details(row: _Row, catalog: Catalog) -> dict[str, Any]:
    if row.market:
        terms = _terms(row.market)
        if not row.old_market:
            return {name: value for name, value in terms.items() if name in _LISTING_TERMS}
        old = _terms(row.old_market)
        return {name: value for name, value in terms.items() if value != old.get(name)}
    details: dict[str, Any] = json.decode(row.details)
    if row.action == "withdrawal":
        step = {name: details.get(name) for name in ("approvers", "remark")}
        details = {"stage": names(Stage)[details.get("stage", Stage.RESERVED)], **step}
    elif "amount_units" in details:
        asset = catalog.assets[details["asset"]]
        payer = None if row.action == "deposit" else details["account"]
        amount = f"{plain(details['amount_units'], asset.scale)} {asset.name}"
        details = {"from_account": payer, "amount": amount}
    elif row.action == "configure_desk":
        details = shown_changes(details["changes"])
    elif row.action == "cancel_all":
        market = catalog.markets.get(details.get("market", 0))
        details = {"market": market.symbol if market else "all"}
    details.pop("account", None)  # It is the target.
    return {name: value for name, value in details.items() if value not in (None, "", [])}


def _terms(definition: str) -> dict[str, Any]:
    return MarketTerms.of(json.decode(definition, type=MarketSpec)).model_dump(exclude_none=True)
