"""The dealer desk's metrics. With no dealer market there are none."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from api.admin.desk_settings import MODES
from api.admin.desk_state import DeskReport
from engine.admission.view import View
from monitoring.families import gauges


def desk_metrics(view: View) -> Iterator[Metric]:
    if not view.registry.desk.markets:
        return
    desk = DeskReport(view).shown()
    for name, text, value in [
        ("held_by_rule", "1 while a rule holds it in HL_MODE", desk.held_by is not None),
        ("breaker_open", "1 after a loss limit", desk.breaker_open_until_ms is not None),
        ("reserve", "The risk reserve", float(desk.reserve)),
        ("min_reserve", "The least that it may be", float(desk.min_reserve)),
        ("venue_orders", "Orders with no final answer", len(desk.venue_orders)),
        (
            "venue_order_age_seconds",
            "Of the oldest of those",
            max((order.age_s for order in desk.venue_orders), default=0),
        ),
    ]:
        yield GaugeMetricFamily(f"tapeline_desk_{name}", text, value)
    yield gauges("desk_mode", "1 for the one in force", "mode", {m: m == desk.mode for m in MODES})
    yield gauges("desk_profit", "The house's, at the marks", "source", desk.profit)
    for name, text in [
        ("exposure", "The value of users' net internal position"),
        ("hedge_held", "In the base asset"),
        ("hedge_wanted", "In the base asset"),
        ("quote_stale", "1 while there is no fresh quote"),
    ]:
        by_symbol = {market.symbol: getattr(market, name) for market in desk.markets}
        yield gauges(f"desk_{name}", text, "symbol", by_symbol)
    for name, field, text in [("limit", "limit", "As set"), ("limit_used", "used", "So far")]:
        by_limit = {limit.name: getattr(limit, field) for limit in desk.limits}
        yield gauges(f"desk_{name}", text, "limit", by_limit)
    is_low = {account.name: not account.takes_new_risk for account in desk.venue_accounts}
    yield gauges("desk_margin_low", "1 while it is low or unknown", "account", is_low)
