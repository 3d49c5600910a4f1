"""The columns that an order's flags become."""

from schemas.codes import Flag

ORDER_FLAGS = {
    "awaits_trigger": Flag.UNTRIGGERED,
    "awaits_margin": Flag.PARKED,
    "reduce_only": Flag.REDUCE_ONLY,
    "close_position": Flag.CLOSE_POSITION,
    "is_liquidation": Flag.LIQUIDATION,
    "is_deleverage": Flag.DELEVERAGE,
    "is_dealer": Flag.DEALER,
}
