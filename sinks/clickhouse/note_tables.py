"""The rows that notes add. Amounts are text here, which ClickHouse reads exactly."""

import re
from collections.abc import Iterator

import polars as pl
import polars.selectors as cs
from msgspec import json, to_builtins

from schemas.amounts import format_units
from schemas.codes import Action, OrderType, Phase, Reason, Side, names
from schemas.custody_notes import BlockAddress, ConfigureChain, Payment, Withdrawal
from schemas.desk_notes import ConfigureDesk
from schemas.markets import Catalog, Market
from schemas.notes import Alert, CancelAll, Note, Operation, Refusal
from schemas.perpetual_notes import (
    AdjustMargin,
    BadDebt,
    ConfigurePosition,
    Declined,
    SetMark,
    Transfer,
)
from schemas.specs import PerpetualRules
from sinks.clickhouse.custody_tables import CUSTODY_TABLES, custody_rows
from sinks.clickhouse.desk_tables import DESK_TABLES, desk_rows

NOTE_TABLES = (
    *("market_versions", "operator_actions", "refusals", "alerts"),
    *DESK_TABLES,
    *CUSTODY_TABLES,
)
_PPM_SCALE = 6
_ACTIONS, _REASONS, _SIDES, _TYPES = map(names, (Action, Reason, Side, OrderType))

Row = dict[str, object]


def with_refusals(
    notes: list[tuple[int, Note]], outcomes: list[tuple[int, Note]]
) -> Iterator[tuple[int, Note]]:
    """A batch's notes, with a refusal in place of each that was declined, then its bad debts."""
    reasons = {at: outcome.reason for at, outcome in outcomes if isinstance(outcome, Declined)}
    for sequence, note in notes:
        if sequence in reasons:
            assert isinstance(note, Transfer | AdjustMargin | ConfigurePosition)
            market = 0 if isinstance(note, Transfer) else note.market
            yield sequence, Refusal(reasons[sequence], Action.NOTE, note.account, market)
        else:
            yield sequence, note
    yield from (each for each in outcomes if isinstance(each[1], BadDebt))


def rows_of_note(note: Note, catalog: Catalog) -> Iterator[tuple[str, Row]]:
    """Follow a note in the catalog, and give its rows with their tables."""
    if isinstance(note, SetMark):  # A feed sends one each second, and `marks` has them.
        return
    if changed := catalog.apply(note):
        yield "market_versions", _market(changed)
    yield from desk_rows(note, catalog)
    yield from custody_rows(note, catalog)
    if isinstance(note, Withdrawal | Payment) and not note.operator:
        return
    if isinstance(note, Refusal):
        yield "refusals", _refusal(note, catalog.markets.get(note.market))
    elif isinstance(note, Alert | BadDebt):
        yield (
            "alerts",
            _alert(note if isinstance(note, Alert) else _as_alert(note, catalog), catalog),
        )
    elif isinstance(note, Operation) or (
        isinstance(note, CancelAll) and note.reason == Reason.BY_OPERATOR
    ):
        yield "operator_actions", _operator_action(note, changed)


def as_frame(rows: list[Row]) -> pl.DataFrame:
    return pl.DataFrame(rows).with_columns(cs.ends_with("time").cast(pl.Datetime("us", "UTC")))


def action_name(kind: type[Note]) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", kind.__name__).lower()


def _market(market: Market) -> Row:
    spec, rules = market.spec, market.spec.rules
    return {
        "symbol": spec.symbol,
        "market_id": spec.id,
        "base_asset": spec.base.name,
        "quote_asset": spec.quote.name,
        "phase": names(Phase)[spec.phase],
        "tick_size": market.format_price(1),
        "lot_size": market.format_quantity(1),
        "base_unit": market.format_base(1),
        "quote_unit": market.format_quote(1),
        "min_notional": market.format_quote(rules.min_notional_units),
        "max_notional": market.format_quote(rules.max_notional_units),
        "max_quantity": market.format_quantity(rules.max_quantity_lots),
        "max_open_orders": rules.max_open_orders,
        "price_band": format_units(rules.band_ppm, _PPM_SCALE),
        "market_protection": format_units(rules.market_protection_ppm, _PPM_SCALE),
        "maker_fee_rate": format_units(rules.fees[0].maker_ppm, _PPM_SCALE),
        "taker_fee_rate": format_units(rules.fees[0].taker_ppm, _PPM_SCALE),
        **_perpetual_rules(market, rules.perpetual),
        "venue_coin": rules.dealer.coin if rules.dealer else "",
        "spread_rate": format_units(rules.dealer.spread_ppm if rules.dealer else 0, _PPM_SCALE),
        "definition": json.encode(spec).decode(),
    }


def _perpetual_rules(market: Market, rules: PerpetualRules | None) -> Row:
    def rate(ppm: int) -> str:
        return format_units(ppm, _PPM_SCALE)

    return {
        "is_perpetual": rules is not None,
        "max_leverage": rules.tiers[0].max_leverage if rules else 0,
        "max_position": market.format_quote(rules.tiers[-1].max_notional_units if rules else 0),
        "maintenance_rate": rate(rules.tiers[0].maintenance_ppm if rules else 0),
        "liquidation_fee_rate": rate(rules.liquidation_fee_ppm if rules else 0),
        "funding_interval_s": rules.funding_interval_us / 1e6 if rules else 0.0,
        "max_funding_rate": rate(rules.max_funding_ppm if rules else 0),
    }


def _operator_action(note: Operation | CancelAll, changed: Market | None) -> Row:
    details = to_builtins(note)
    del details["type"]
    details.pop("operator", None)
    details.pop("sealed_hash", None)
    if changed:
        target = changed.symbol
    elif isinstance(note, ConfigureDesk):
        target = "desk"
    elif isinstance(note, ConfigureChain):
        target = f"chain {note.chain.name}"
    elif isinstance(note, Withdrawal):
        target = f"withdrawal {note.id}"
    elif isinstance(note, Payment):
        target = f"payment {note.hash}"
    elif isinstance(note, BlockAddress):
        target = f"address {note.address}"
    elif "first_batch" in details:
        target = f"batch {details['first_batch']}"
    elif "paused" in details:
        target = "withdrawals"
    elif "account" in details:
        target = f"account {details['account']}"
    elif "root" in details:
        target = f"root {details['root']}"
    elif "address" in details:
        target = f"signer {details['address']}"
    elif "key_id" in details:
        target = f"key {details['key_id']}"
    else:
        target = ""
    return {
        "operator": note.operator,
        "action": action_name(type(note)),
        "target": target,
        "details": json.encode(details).decode(),
    }


def _alert(note: Alert, catalog: Catalog) -> Row:
    return {
        "kind": note.kind,
        "key": note.key,
        "message": note.message,
        "account": note.account,
        "symbol": catalog.markets[note.market].symbol if note.market else "",
        "pauses_withdrawals": note.pauses_withdrawals,
    }


def _as_alert(debt: BadDebt, catalog: Catalog) -> Alert:
    asset = catalog.assets[debt.asset]
    amount = f"{format_units(debt.amount_units, asset.scale)} {asset.name}"
    return Alert("bad_debt", "", f"the insurance fund could not pay {amount}", debt.account)


def _refusal(note: Refusal, market: Market | None) -> Row:
    """A refused request may name a market, or hold a code, that does not exist."""
    is_order = note.action == Action.PLACE
    return {
        "reason": _REASONS[note.reason],
        "action": _ACTIONS.get(note.action, ""),
        "account": note.account,
        "operator": note.operator,
        "symbol": market.symbol if market else "",
        "order_id": note.order_id,
        "client_order_id": note.client_id,
        "side": _SIDES.get(note.side, "") if is_order else "",
        "type": _TYPES.get(note.order_type, "") if is_order else "",
        "price": market.format_price(note.price_ticks) if market else "0",
        "quantity": market.format_quantity(note.quantity_lots) if market else "0",
    }
