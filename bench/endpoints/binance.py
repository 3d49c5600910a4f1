"""Binance's calls: spot, futures and the wallet. Most are content with the usual parameters."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle
from typing import Any

from bench.endpoints.scene import Http, Scene
from tapeline.admin import NewAccount

Terms = dict[str, Any]

ORDER = {"symbol": "BTCUSDT", "side": "BUY", "type": "LIMIT", "timeInForce": "GTC"}
ORDER |= {"price": "58000", "quantity": "0.002"}
WITHDRAWAL = {"coin": "ETH", "amount": "11", "address": "0x" + "12" * 20}  # It needs a review.
_USUAL = {"symbol": "BTCUSDT", "interval": "1m", "pair": "BTCUSDT", "contractType": "PERPETUAL"}
_USUAL |= {"coin": "ETH", "asset": "USDT", "amount": "1", "countdownTime": 0, "leverage": 10}
_STOP = {"side": "BUY", "quantity": "0.002", "algoType": "CONDITIONAL", "type": "STOP_MARKET"}
_STOP |= {"triggerPrice": "65000"}
_OLD_PAIR = {"side": "BUY", "quantity": "0.002", "price": "58000", "stopPrice": "65000"}
_PAIR = {"side": "BUY", "quantity": "0.002", "aboveType": "STOP_LOSS", "aboveStopPrice": "65000"}
_PAIR |= {"belowType": "LIMIT_MAKER", "belowPrice": "58000"}
_ALWAYS_REFUSED = {"POST /fapi/v1/positionSide/dual", "POST /fapi/v1/multiAssetsMargin"}
_WITHDRAW = "POST /sapi/v1/capital/withdraw"


def calls(scene: Scene, routes: Iterable[tuple[str, str]]) -> dict[str, Callable[[], Http]]:
    """Reads come first, so that they find the state that is described."""
    table = _Table(scene)
    names = [" ".join(route) for route in sorted(routes, key=lambda route: route[0] != "GET")]
    table.special |= table.spot() | table.futures() | table.wallet()
    deepest = {"GET /api/v3/depth?limit=5000": 5000, "GET /fapi/v1/depth?limit=1000": 1000}
    table.special |= {name: {"limit": limit} for name, limit in deepest.items()}
    return {name: partial(table.prepare, name) for name in [*deepest, *names]}


class _Table:
    """A call's own terms, or what makes them anew. `account` is among them if not the trader."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.special: dict[str, Terms | Callable[[], Terms]] = {}

    def prepare(self, route: str, **more: Any) -> Http:
        own = self.special.get(route, {})
        terms = _USUAL | (more or (own() if callable(own) else own))
        account = terms.pop("account", self._scene.trader)
        call = self._scene.signed(route.partition("?")[0], account, terms)
        return call._replace(is_always_refused=route in _ALWAYS_REFUSED)

    def send(self, route: str, **terms: Any) -> Any:
        return self._scene.send(self.prepare(route, **terms))

    def made(self, route: str, name: str) -> Terms:
        return {name: self.send(route)[name]}

    def with_ten(self, route: str, terms: Terms) -> Terms:
        account = self._scene.newcomer()
        for _ in range(10):
            self.send(route, account=account, **terms)
        return {"account": account}

    def spot(self) -> dict[str, Any]:
        place, place_pair = "POST /api/v3/order", "POST /api/v3/orderList/oco"
        order = partial(self.made, place, "orderId")
        replacing = ORDER | {"cancelReplaceMode": "STOP_ON_FAILURE"}
        return {
            "GET /api/v3/order": {"orderId": self._an_old_order("/api/v3/myTrades")},
            "GET /api/v3/orderList": partial(self.made, place_pair, "orderListId"),
            place: ORDER,
            f"{place}/test": ORDER,
            f"{place}/oco": _OLD_PAIR,
            place_pair: _PAIR,
            f"{place}/cancelReplace": lambda: replacing | {"cancelOrderId": order()["orderId"]},
            "PUT /api/v3/order/amend/keepPriority": lambda: order() | {"newQty": "0.001"},
            "DELETE /api/v3/order": order,
            "DELETE /api/v3/orderList": partial(self.made, place_pair, "orderListId"),
            "DELETE /api/v3/openOrders": partial(self.with_ten, place, ORDER),
        }

    def futures(self) -> dict[str, Any]:
        place, place_stop = "POST /fapi/v1/order", "POST /fapi/v1/algoOrder"
        order, stop = partial(self.made, place, "orderId"), partial(self.made, place_stop, "algoId")
        kinds, other = cycle(["ISOLATED", "CROSSED"]), self._scene.newcomer(tier="market-maker")

        def moved() -> Terms:
            return ORDER | order() | {"price": "57999"}

        def five(make: Callable[[], object]) -> str:
            return json.dumps([make() for _ in range(5)])

        return {
            "GET /fapi/v1/order": {"orderId": self._an_old_order("/fapi/v1/userTrades")},
            "GET /fapi/v1/openOrder": order,
            "GET /fapi/v1/algoOrder": stop,
            place: ORDER,
            f"{place}/test": ORDER,
            place_stop: _STOP,
            "PUT /fapi/v1/order": moved,
            "DELETE /fapi/v1/order": order,
            "DELETE /fapi/v1/algoOrder": stop,
            "POST /fapi/v1/batchOrders": {"batchOrders": five(lambda: ORDER)},
            "PUT /fapi/v1/batchOrders": lambda: {"batchOrders": five(moved)},
            "DELETE /fapi/v1/batchOrders": lambda: {
                "orderIdList": five(lambda: order()["orderId"])
            },
            "DELETE /fapi/v1/allOpenOrders": partial(self.with_ten, place, ORDER),
            "DELETE /fapi/v1/algoOpenOrders": partial(self.with_ten, place_stop, _STOP),
            "PUT /fapi/v1/listenKey": partial(self.made, "POST /fapi/v1/listenKey", "listenKey"),
            "DELETE /fapi/v1/listenKey": partial(self.made, "POST /fapi/v1/listenKey", "listenKey"),
            "POST /fapi/v1/marginType": lambda: {"account": other, "marginType": next(kinds)},
            "POST /fapi/v1/positionMargin": {"account": isolated_long(self._scene), "type": 1},
            "POST /fapi/v1/positionSide/dual": {"dualSidePosition": "false"},
            "POST /fapi/v1/multiAssetsMargin": {"multiAssetsMargin": "false"},
            "GET /sapi/v1/asset/transfer": {"type": "MAIN_UMFUTURE"},
            "POST /sapi/v1/asset/transfer": {"type": "MAIN_UMFUTURE"},
            "POST /sapi/v1/futures/transfer": {"type": 1},
        }

    def wallet(self) -> dict[str, Any]:
        def withdrawn() -> Terms:
            own = {"account": self._scene.newcomer()}
            return own | self.send(f"{_WITHDRAW}/apply", **own, **WITHDRAWAL)

        return {
            f"{_WITHDRAW}/apply": lambda: WITHDRAWAL | {"account": self._scene.newcomer()},
            f"{_WITHDRAW}/cancel": withdrawn,
        }

    def _an_old_order(self, trades_path: str) -> int:
        return self.send(f"GET {trades_path}", fromId=1, limit=1)[0]["orderId"]


def isolated_long(scene: Scene, **terms: object) -> NewAccount:
    account = scene.newcomer(tier="market-maker", **terms)
    isolating = {"symbol": "BTCUSDT", "marginType": "ISOLATED"}
    scene.send(scene.signed("POST /fapi/v1/marginType", account, isolating))
    scene.send(scene.signed("POST /fapi/v1/order", account, ORDER | {"price": "62000"}))
    return account
