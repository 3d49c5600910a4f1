"""The demo's markets. Its money is made up, so its gamblers may have 100x, and soon fail."""

from api.admin.terms import DEFAULT_TIERS
from tapeline.listing import usual_markets

RECKLESS_TERMS = {
    "band": "0.1",
    "margin_tiers": [
        {"max_notional": "50000", "max_leverage": 100, "maintenance": "0.005"},
        {"max_notional": "250000", "max_leverage": 50, "maintenance": "0.01"},
        *(tier.model_dump() for tier in DEFAULT_TIERS),
    ],
}
DEMO_MARKETS = usual_markets(**RECKLESS_TERMS)
