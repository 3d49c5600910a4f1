"""The calls that move collateral, or change how far it goes."""

from typing import NoReturn

import msgspec

from api.binance import errors
from api.binance.errors import BinanceError, Failure
from api.binance.futures import errors as futures_errors
from api.binance.futures.order_terms import check_one_way
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.listing import symbol_of
from api.service import RefusedError, Service
from engine.admission.request import Request, change_collateral
from schemas.amounts import MAX_UNITS
from schemas.codes import Reason
from schemas.perpetual_notes import AdjustMargin, ConfigurePosition, Transfer
from schemas.specs import MAX_LEVERAGE, Asset

TO_FUTURES = {"MAIN_UMFUTURE": True, "UMFUTURE_MAIN": False}
_IS_FIRST_TYPE = {"1": True, "2": False}


async def transfer(service: Service, account: int, params: Params) -> Json:
    return await _transfer(service, account, params, params.choice("type", TO_FUTURES))


async def transfer_by_old_names(service: Service, account: int, params: Params) -> Json:
    return await _transfer(service, account, params, params.choice("type", _IS_FIRST_TYPE))


async def set_leverage(service: Service, account: int, params: Params) -> Json:
    market = params.market(service.listing)
    params.required("leverage")
    leverage = params.integer("leverage") or 0
    if not 1 <= leverage <= MAX_LEVERAGE:
        raise RefusedError(Reason.BAD_LEVERAGE)
    await service.execute(change_collateral(ConfigurePosition(account, market.id, leverage)))
    largest_units = service.view.futures.contracts[market.id].max_notional_units(leverage)
    return {
        "symbol": symbol_of(market),
        "leverage": leverage,
        "maxNotionalValue": market.format_quote(largest_units),
    }


async def set_margin_type(service: Service, account: int, params: Params) -> Json:
    market = params.market(service.listing)
    is_isolated = params.choice("marginType", {"ISOLATED": True, "CROSSED": False})
    if is_isolated == service.position(account, market).is_isolated:
        raise BinanceError(futures_errors.SAME_MARGIN_TYPE)
    note = ConfigurePosition(account, market.id, is_isolated=is_isolated)
    await service.execute(change_collateral(note))
    return {"code": 200, "msg": "success"}


async def adjust_margin(service: Service, account: int, params: Params) -> Json:
    market, adds = params.market(service.listing), params.choice("type", _IS_FIRST_TYPE)
    check_one_way(params)
    units = _amount_units(params, market.spec.quote)
    await _pay(
        service,
        AdjustMargin(account, market.id, units if adds else -units),
        futures_errors.CROSS_BALANCE if adds else futures_errors.ISOLATED_BALANCE,
    )
    return {
        "amount": msgspec.Raw(market.format_quote(units)),
        "type": 1 if adds else 2,
        "code": 200,
        "msg": "Successfully modify position margin.",
    }


async def set_position_mode(service: Service, account: int, params: Params) -> NoReturn:
    params.required("dualSidePosition")
    if params.flag("dualSidePosition"):
        raise BinanceError(futures_errors.NO_HEDGE_MODE)
    raise BinanceError(futures_errors.SAME_POSITION_MODE)


async def set_asset_mode(service: Service, account: int, params: Params) -> NoReturn:
    params.required("multiAssetsMargin")
    if params.flag("multiAssetsMargin"):
        raise BinanceError(futures_errors.NO_MULTI_ASSETS)
    raise BinanceError(futures_errors.SAME_ASSET_MODE)


async def _transfer(service: Service, account: int, params: Params, to_futures: bool) -> Json:
    asset = service.catalog.assets_by_name.get(params.required("asset"))
    if asset is None:
        raise RefusedError(Reason.UNKNOWN_ASSET)
    units = _amount_units(params, asset)
    note = Transfer(account, asset.id, units if to_futures else -units)
    return {"tranId": (await _pay(service, note, futures_errors.TRANSFER_BALANCE)).note_sequence}


def _amount_units(params: Params, asset: Asset) -> int:
    units = params.units("amount", asset.scale)
    if not 0 < units < MAX_UNITS:
        raise BinanceError(errors.BAD_VALUE.about("amount"))
    return units


async def _pay(service: Service, note: Transfer | AdjustMargin, if_short: Failure) -> Request:
    try:
        return await service.execute(change_collateral(note))
    except RefusedError as error:
        if error.reason in (Reason.INSUFFICIENT_FUNDS, Reason.INSUFFICIENT_MARGIN):
            raise BinanceError(if_short) from None
        raise
