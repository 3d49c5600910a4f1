"""The wallet's routes. Binance has none for cancelling or for TOTP, so those are our own."""

import re

from api.binance.calls import Call, read
from api.binance.errors import BAD_VALUE, BinanceError
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.binance.wallet import errors, history, networks
from api.binance.wallet.withdrawing import Withdrawing, cancel
from api.service import Service
from api.totp import Totp

_CAPITAL, _TOTP = "/sapi/v1/capital", "/sapi/v1/account/totp"
_NONCE = re.compile("[0-9a-f]{32}")


def wallet_calls(totp: Totp, *, sandbox: bool) -> list[Call]:
    withdrawing, enrolment = Withdrawing(totp, sandbox=sandbox), _Enrolment(totp)
    return [
        read(f"{_CAPITAL}/config/getall", "", networks.coins, 10),
        read(f"{_CAPITAL}/deposit/address", "", networks.deposit_address, 10),
        read(f"{_CAPITAL}/deposit/hisrec", "", history.deposits, 10),
        read(f"{_CAPITAL}/withdraw/history", "", history.withdrawals, 10),
        Call(f"POST {_CAPITAL}/withdraw/apply", "", withdrawing.apply, 10, "withdraw"),
        Call(f"POST {_CAPITAL}/withdraw/cancel", "", cancel, 10, "withdraw"),
        read(_TOTP, "", enrolment.status, 1),
        Call(f"POST {_TOTP}/offer", "", enrolment.offer, 10, "withdraw"),
        Call(f"POST {_TOTP}", "", enrolment.confirm, 100, "withdraw"),
        Call(f"DELETE {_TOTP}", "", enrolment.remove, 100, "withdraw"),
    ]


class _Enrolment:
    def __init__(self, totp: Totp) -> None:
        self._totp = totp

    async def status(self, service: Service, account: int, params: Params) -> Json:
        return {"enrolled": self._totp.is_enrolled(account)}

    async def offer(self, service: Service, account: int, params: Params) -> Json:
        return dict(zip(("nonce", "secret", "uri"), self._totp.offer(account), strict=True))

    async def confirm(self, service: Service, account: int, params: Params) -> Json:
        if not _NONCE.fullmatch(nonce := params.required("nonce")):
            raise BinanceError(BAD_VALUE.about("nonce"))
        current_code = params.required("totp") if self._totp.is_enrolled(account) else ""
        await self._totp.enrol(account, nonce, params.required("newTotp"), current_code)
        return await self.status(service, account, params)

    async def remove(self, service: Service, account: int, params: Params) -> Json:
        if not self._totp.is_enrolled(account):
            raise BinanceError(errors.NOT_ENROLLED)
        await self._totp.remove(account, params.required("totp"))
        return await self.status(service, account, params)
