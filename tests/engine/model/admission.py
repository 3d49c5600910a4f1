"""What admission must say about a request when nothing is in flight."""

from msgspec.structs import replace

from schemas import notes
from schemas.codes import Action, House, Phase, Reason, Side
from tests.engine.model.funding import to_funding
from tests.engine.model.terms import LIMIT, conditions_of, legs_of, to_terms
from tests.engine.model.things import DAY_US
from tests.engine.rows import names

SPOT_NOTES = (
    notes.ListMarket
    | notes.ConfigureMarket
    | notes.OpenAccount
    | notes.ConfigureAccount
    | notes.Deposit
    | notes.IssueKey
    | notes.IssueOperatorKey
    | notes.RevokeKey
    | notes.CancelAll
    | notes.SetCancelTimer
    | notes.FundAsNeeded
)


def objections(model, request):
    """Every reason to refuse the request. The first is the one that it is given."""
    if request.note is not None:
        yield from _to_note(model, request.note)
    elif request.account not in model.accounts:
        yield Reason.UNKNOWN_ACCOUNT
    elif request.market not in model.markets:
        yield Reason.UNKNOWN_MARKET
    elif request.action == Action.PLACE:
        yield from _to_client_ids(model, request)
        yield from to_standing(model, request, len(legs_of(request)), _to_terms(model, request))
        if all(leg.side in names(Side) for leg in legs_of(request)):
            yield from to_funding(model, model.markets[request.market], request)
    else:
        yield from _to_change(model, request)


def to_standing(model, order, leg_count, to_its_terms=()):
    """Whether the account may add orders to this market."""
    account, market = model.accounts[order.account], model.markets[order.market]
    if account.frozen:
        yield Reason.ACCOUNT_FROZEN
    if market.spec.phase in (Phase.CANCEL_ONLY, Phase.HALTED):
        yield Reason.MARKET_CLOSED
    yield from to_its_terms
    open_count = sum(each.market is market for each in account.orders.values())
    if 0 < market.spec.rules.max_open_orders < open_count + leg_count:
        yield Reason.TOO_MANY_ORDERS


def _to_terms(model, request):
    return to_terms(model.markets[request.market], request, model.now_us)


def _to_client_ids(model, request):
    legs, account = legs_of(request), model.accounts[request.account]
    firsts = [account.order_named(leg.client_id, model.now_us) for leg in legs]
    if all(firsts):
        partners = [first.id for first in reversed(firsts)] if len(legs) == 2 else [0]
        is_whole = [first.conditions.other_leg_id for first in firsts] == partners
        is_same = [_terms(first.command) for first in firsts] == [_terms(leg) for leg in legs]
        is_same &= not any(conditions_of(leg).other_leg_id for leg in legs)
        yield Reason.REPEAT if is_whole and is_same else Reason.DUPLICATE_CLIENT_ID
    elif any(firsts):
        yield Reason.DUPLICATE_CLIENT_ID


def _terms(order):
    fields = ("market", "side", "order_type", "price_ticks", "quantity_lots", "self_trade")
    return [getattr(order, name) for name in fields], replace(conditions_of(order), other_leg_id=0)


def _to_change(model, request):
    if request.action != Action.CANCEL and request.quantity_lots <= 0:
        yield Reason.BAD_QUANTITY
    if model.markets[request.market].spec.phase == Phase.HALTED:
        yield Reason.MARKET_CLOSED
    open_names = {order.client_id for order in model.accounts[request.account].orders.values()}
    if not request.order_id and request.client_id not in open_names - {""}:
        yield Reason.UNKNOWN_ORDER


def _to_note(model, note):
    match note:
        case notes.ListMarket(spec):
            if any(market.spec.symbol == spec.symbol for market in model.markets.values()):
                yield Reason.ALREADY_EXISTS
            scales = {asset.name: asset.scale for asset in model.assets.values()}
            if any(scales.get(new.name, new.scale) != new.scale for new in (spec.base, spec.quote)):
                yield Reason.ASSET_SCALE_DIFFERS
        case notes.ConfigureMarket(market, _, phase):
            if market not in model.markets:
                yield Reason.UNKNOWN_MARKET
            if phase not in (None, *names(Phase)):
                yield Reason.BAD_TERMS
        case notes.IssueOperatorKey(key) if key in model.keys:
            yield Reason.ALREADY_EXISTS
        case notes.RevokeKey(key) if key not in model.keys:
            yield Reason.UNKNOWN_KEY
        case notes.FundAsNeeded() | notes.Refusal() | notes.Conditions():
            yield Reason.NOT_ALLOWED
        case notes.OpenAccount() | notes.IssueOperatorKey() | notes.RevokeKey():
            pass
        case _ if note.account not in model.accounts:
            yield Reason.UNKNOWN_ACCOUNT
        case _:
            yield from _to_account_note(model, note)


def _to_account_note(model, note):
    match note:
        case notes.IssueKey(key) if key in model.keys:
            yield Reason.ALREADY_EXISTS
        case notes.Deposit(_, asset, units):
            if asset not in model.assets:
                yield Reason.UNKNOWN_ASSET
            if units <= 0:
                yield Reason.BAD_QUANTITY
            if units - model.owned[House.CUSTODY, asset] >= LIMIT:
                yield Reason.SUPPLY_TOO_LARGE
        case notes.ConfigureAccount():
            if note.trade_group not in (None, *model.accounts):
                yield Reason.UNKNOWN_ACCOUNT
            if note.fee_tier not in (None, *range(32)):
                yield Reason.BAD_TERMS
        case notes.CancelAll(_, market) | notes.SetCancelTimer(_, market) if market not in (
            0,
            *model.markets,
        ):
            yield Reason.UNKNOWN_MARKET
        case notes.CancelAll(_, market, Reason.NONE) if market:
            if model.markets[market].spec.phase == Phase.HALTED:
                yield Reason.MARKET_CLOSED
        case notes.SetCancelTimer() if not 0 <= note.countdown_us <= DAY_US:
            yield Reason.BAD_EXPIRY
