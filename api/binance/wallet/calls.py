"""The wallet's routes. Binance has none for cancelling or for TOTP, so those are our own."""

from api.binance.calls import Call, read
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.binance.wallet import history, networks
from api.binance.wallet.withdrawing import Withdrawing, cancel
from api.service import Service
from api.totp import Totp

_CAPITAL = "/sapi/v1/capital"


def wallet_calls(totp: Totp, *, sandbox: bool) -> list[Call]:
    async def enrolment(service: Service, account: int, params: Params) -> Json:
        return {"enrolled": totp.is_enrolled(account)}

    withdrawing = Withdrawing(totp, sandbox=sandbox)
    return [
        read(f"{_CAPITAL}/config/getall", "", networks.coins, 10),
        read(f"{_CAPITAL}/deposit/address", "", networks.deposit_address, 10),
        read(f"{_CAPITAL}/deposit/hisrec", "", history.deposits, 10),
        read(f"{_CAPITAL}/withdraw/history", "", history.withdrawals, 10),
        Call(f"POST {_CAPITAL}/withdraw/apply", "", withdrawing.apply, 10, "withdraw"),
        Call(f"POST {_CAPITAL}/withdraw/cancel", "", cancel, 10, "withdraw"),
        read("/sapi/v1/account/totp", "", enrolment, 1),
    ]
