"""One-cancels-the-other pairs, which are the only order lists here."""

from functools import partial
from hashlib import sha256

from msgspec.structs import replace

from api.binance import errors, reports
from api.binance.errors import BinanceError
from api.binance.order_terms import chosen_name, read_order
from api.binance.params import Params
from api.binance.trading import Ticket, canceled_pair, legs_of, named_order
from api.binance.vocabulary import SIDES, Json
from api.service import Order, Pair, RefusedError, Service
from engine.admission.request import Request, cancel, pair
from schemas.codes import Reason, Side
from schemas.markets import Market
from schemas.notes import Conditions

# For each leg: what a lone order calls a term, and the parameter that holds it.
_Names = dict[str, str]

_SHARED = {name: name for name in ("side", "quantity", "selfTradePreventionMode")}
_OWN = (
    *("type", "price", "stopPrice", "trailingDelta", "timeInForce", "goodTillDate", "icebergQty"),
    *("strategyId", "strategyType", "pegPriceType", "pegOffsetType", "pegOffsetValue"),
)


def _prefixed(prefix: str) -> _Names:
    own = {name: prefix + name[0].upper() + name[1:] for name in _OWN}
    return own | _SHARED | {"newClientOrderId": f"{prefix}ClientOrderId"}


_ABOVE, _BELOW = _prefixed("above"), _prefixed("below")
_OLD_LIMIT = _prefixed("limit") | {"price": "price"}
_OLD_STOP = _prefixed("stop") | {
    "price": "stopLimitPrice",
    "timeInForce": "stopLimitTimeInForce",
    "stopPrice": "stopPrice",
    "trailingDelta": "trailingDelta",
}
_REPORTS = {"ACK": reports.acknowledged, "RESULT": reports.changed, "FULL": reports.changed}


def new_pair(service: Service, account: int, params: Params) -> Ticket:
    is_buy = params.choice("side", SIDES, failure=errors.BAD_SIDE) == Side.BUY
    loss, profit = (_ABOVE, _BELOW) if is_buy else (_BELOW, _ABOVE)
    loss_type, profit_type = params.required(loss["type"]), params.required(profit["type"])
    if loss_type == profit_type == "LIMIT_MAKER":
        raise BinanceError(errors.BOTH_LEGS_LIMIT)
    if loss_type == "LIMIT_MAKER":
        raise BinanceError(errors.BUY_LIMIT_ABOVE if is_buy else errors.SELL_LIMIT_BELOW)
    return _placing(service, account, params, loss, profit)


def new_pair_by_old_names(service: Service, account: int, params: Params) -> Ticket:
    params["stopType"] = "STOP_LOSS_LIMIT" if params.get("stopLimitPrice") else "STOP_LOSS"
    params["limitType"] = "LIMIT_MAKER"
    return _placing(service, account, params, _OLD_STOP, _OLD_LIMIT)


def cancel_pair(service: Service, account: int, params: Params) -> Ticket:
    market = params.market(service.listing)
    pair_id, name = named_order(params, "orderListId", "listClientOrderId")
    leg = service.open_leg(account, pair_id, name)
    if leg is None or leg.market != market.id:
        raise BinanceError(errors.CANCEL_UNKNOWN_LIST)
    _check_name(leg, name)
    report = partial(canceled_pair, params.client_id("newClientOrderId"))
    return Ticket(cancel(account, market.id, leg.order_id), market, report)


async def one_pair(service: Service, account: int, params: Params) -> Json:
    pair_id, name = named_order(params, "orderListId")
    legs = await service.find_pair(account, pair_id, name)
    if legs is None:
        raise BinanceError(errors.NO_SUCH_LIST)
    _check_name(legs[0], name)
    return _status(service, legs)


async def open_pairs(service: Service, account: int, params: Params) -> list[Json]:
    return [_status(service, legs) for legs in await service.open_pairs(account)]


async def all_pairs(service: Service, account: int, params: Params) -> list[Json]:
    if params.get("fromId"):
        params.refuse(errors.BAD_COMBINATION, "startTime", "endTime")
    pairs = await service.history.pairs(
        after_batch=service.view.number,
        account=account,
        from_id=params.integer("fromId"),
        **params.page(500),
    )
    return [_status(service, legs) for legs in pairs]


def _placing(
    service: Service, account: int, params: Params, loss: _Names, profit: _Names
) -> Ticket:
    market, name = params.market(service.listing), chosen_name(params, "listClientOrderId")
    first, second = (_read_leg(market, account, params, names) for names in (loss, profit))
    if name:
        _name_leg(first, name, "loss")
        _name_leg(second, name, "profit")
        namesake = service.open_leg(account, 0, name)
        if namesake is not None and namesake.client_id not in (first.client_id, second.client_id):
            raise RefusedError(Reason.DUPLICATE_CLIENT_ID)
    report_leg = params.choice("newOrderRespType", _REPORTS, "RESULT")

    def report(market: Market, request: Request) -> Json:
        legs = legs_of(request)
        leg_reports = [report_leg(market, leg) for leg in legs]
        return reports.pair_status(market, legs) | {"orderReports": leg_reports}

    return Ticket(pair(first, second), market, report)


def _read_leg(market: Market, account: int, params: Params, names: _Names) -> Request:
    terms = Params({term: params[name] for term, name in names.items() if name in params})
    try:
        return read_order(market, account, terms)
    except BinanceError as error:
        message = error.failure.message
        for term, name in names.items():
            message = message.replace(f"'{term}'", f"'{name}'")
        raise BinanceError(error.failure._replace(message=message)) from None


def _name_leg(leg: Request, pair_name: str, role: str) -> None:
    """Repeats are known by their legs' client ids, so a missing one is made from the pair's."""
    leg.conditions = replace(leg.conditions or Conditions(), pair_client_id=pair_name)
    leg.client_id = leg.client_id or f"{role}-{sha256(pair_name.encode()).hexdigest()[:28]}"


def _check_name(leg: Order, name: str) -> None:
    if name and name != reports.list_name(leg):
        raise BinanceError(errors.WRONG_CLIENT_ID)


def _status(service: Service, legs: Pair) -> Json:
    return reports.pair_status(service.catalog.markets[legs[0].market], legs)
