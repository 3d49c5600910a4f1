"""Valid parameters, for the fuzzer to spoil. A call ignores those that are not its own."""

import json

_LIMIT = {"symbol": "BTCUSDT", "side": "BUY", "type": "LIMIT", "timeInForce": "GTC"}
_LIMIT |= {"price": "100", "quantity": "1"}
_MARKET = {"type": "MARKET", "timeInForce": "", "price": ""}
_STOP = _MARKET | {"algoType": "CONDITIONAL"}

USUAL = _LIMIT | {"interval": "1m", "pair": "BTCUSDT", "contractType": "PERPETUAL", "orderId": "1"}
USUAL |= {"coin": "ETH", "asset": "USDT", "amount": "1", "address": "0x" + "12" * 20, "id": "1"}
USUAL |= {"leverage": "5", "marginType": "ISOLATED", "countdownTime": "0", "newQty": "0.5"}
USUAL |= {"cancelReplaceMode": "ALLOW_FAILURE", "cancelOrderId": "1", "algoId": "1"}
USUAL |= {"batchOrders": json.dumps([_LIMIT]), "orderIdList": "[1]", "orderListId": "1"}
SHAPES = {
    "limit": {},
    "sell": {"side": "SELL"},
    "market": _MARKET,
    "by-amount": _MARKET | {"quantity": "", "quoteOrderQty": "100"},
    "iceberg": {"icebergQty": "0.5"},
    "dated": {"timeInForce": "GTD", "goodTillDate": "4000000000000"},
    "stop": {"type": "STOP_LOSS_LIMIT", "stopPrice": "101"},
    "trailing": _MARKET | {"type": "STOP_LOSS", "trailingDelta": "100"},
    "pair": {"aboveType": "STOP_LOSS", "aboveStopPrice": "101", "stopPrice": "101"}
    | {"belowType": "LIMIT_MAKER", "belowPrice": "99"},
    "futures-stop": _STOP | {"type": "STOP_MARKET", "triggerPrice": "101"},
    "futures-trailing": _STOP | {"type": "TRAILING_STOP_MARKET", "callbackRate": "1"},
    "transfer": {"type": "MAIN_UMFUTURE"},
    "numbered": {"type": "1"},
}
