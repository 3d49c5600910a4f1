"""The rows that the desk's notes add. Each stands alone, and views join them."""

from collections.abc import Iterator

from schemas.codes import House, Reason, Side, names
from schemas.desk_notes import (
    ConfigureDesk,
    Deal,
    ReviewDesk,
    VenueBalance,
    VenueDone,
    VenueFill,
    VenueFunding,
    VenueOrder,
)
from schemas.markets import Catalog, Market
from schemas.notes import Note

DESK_TABLES = (
    *("desk_settings", "desk_reviews", "venue_balances", "venue_funding"),
    *("venue_requests", "venue_fills", "venue_answers", "deal_terms"),
)
_VENUE_ACCOUNTS = {House.ROUTED: "trading", House.HEDGE: "hedge"}
_REASONS, _SIDES = names(Reason), names(Side)

Row = dict[str, object]


def desk_rows(note: Note, catalog: Catalog) -> Iterator[tuple[str, Row]]:
    match note:
        case Deal():
            yield "deal_terms", _deal(note, catalog.markets[note.market])
        case VenueOrder():
            yield "venue_requests", _request(note, catalog.markets[note.market])
        case VenueFill():
            yield "venue_fills", _fill(note, catalog.markets[note.market])
        case VenueDone():
            yield "venue_answers", {"venue_order_id": note.venue_order, "error": note.error}
        case VenueFunding():
            yield "venue_funding", _funding(note, catalog.markets[note.market])
        case VenueBalance():
            yield "venue_balances", _balance(note, _any_dealer_market(catalog))
        case ReviewDesk():
            yield "desk_reviews", _review(note, _any_dealer_market(catalog))
        case ConfigureDesk():
            for setting, value in note.changes.items():
                row: Row = {"operator": note.operator, "setting": setting, "value": str(value)}
                yield "desk_settings", row


def _any_dealer_market(catalog: Catalog) -> Market:
    """They all settle in one asset."""
    return next(market for market in catalog.markets.values() if market.is_dealer)


def _deal(deal: Deal, market: Market) -> Row:
    return {
        "spread_price": market.format_price(deal.spread_ticks),
        "new_risk": market.format_quote(deal.opened_units),
        "venue_order_id": deal.venue_order,
    }


def _terms(note: VenueOrder | VenueFill, market: Market) -> Row:
    return {
        "venue_account": _VENUE_ACCOUNTS[note.house],
        "symbol": market.symbol,
        "side": _SIDES[note.side],
        "price": market.format_price(note.price_ticks),
        "quantity": market.format_quantity(note.lots),
    }


def _request(order: VenueOrder, market: Market) -> Row:
    return _terms(order, market) | {
        "venue_order_id": order.id,
        "account": order.account,
        "order_id": order.order_id,
        "reason": _REASONS[order.reason],
        "nonce": order.nonce_ms,
    }


def _fill(fill: VenueFill, market: Market) -> Row:
    return _terms(fill, market) | {
        "venue_order_id": fill.venue_order,
        "fill_id": fill.fill_id,
        "fee": market.format_quote(fill.fee_units),
        "venue_time_ms": fill.time_ms,
    }


def _funding(funding: VenueFunding, market: Market) -> Row:
    return {
        "venue_account": _VENUE_ACCOUNTS[funding.house],
        "symbol": market.symbol,
        "amount": market.format_quote(funding.amount_units),
        "venue_time_ms": funding.time_ms,
    }


def _balance(balance: VenueBalance, market: Market) -> Row:
    return {
        "venue_account": _VENUE_ACCOUNTS[balance.house],
        "equity": market.format_quote(balance.equity_units),
        "margin": market.format_quote(balance.margin_units),
    }


def _review(review: ReviewDesk, market: Market) -> Row:
    return {
        "profit": market.format_quote(review.profit_units),
        "exposure": market.format_quote(review.exposure_units),
        "hour_profit": market.format_quote(review.profit_units - review.hour_start_units),
        "day_profit": market.format_quote(review.profit_units - review.day_start_units),
        "to_reserve": market.format_quote(review.fed_units),
        "reason": _REASONS[review.reason],
    }
