"""What a sandbox's visitor starts with."""

from collections.abc import Sequence

from api.service import Service
from engine.admission.request import change_collateral, operate
from schemas.amounts import MAX_UNITS
from schemas.notes import Deposit
from schemas.perpetual_notes import Transfer
from schemas.specs import Asset

FUTURES_FUNDS = 100_000
_QUOTE_FUNDS = 1_000_000
_BASE_FUNDS = {"BTC": 10, "ETH": 100}
_OTHER_BASE_FUNDS = 1000


def spot_funds_units(pairs: Sequence[tuple[Asset, Asset]]) -> dict[Asset, int]:
    """For the first few bases and quotes, as a played file may have thousands."""
    funds: dict[Asset, int] = {}
    for base, quote in pairs[:10]:
        funds.setdefault(quote, _units(quote, _QUOTE_FUNDS))
        funds.setdefault(base, _units(base, _BASE_FUNDS.get(base.name, _OTHER_BASE_FUNDS)))
    return funds


async def fund_guest(service: Service, account: int, operator: str) -> None:
    specs = service.catalog.specs()
    spot = spot_funds_units([(s.base, s.quote) for s in specs if s.rules.perpetual is None])
    futures = {s.quote: _units(s.quote, FUTURES_FUNDS) for s in specs if s.rules.perpetual}
    for asset, units in [*spot.items(), *futures.items()]:
        await service.execute(operate(Deposit(account, asset.id, units, operator=operator)))
    for asset, units in futures.items():
        await service.execute(change_collateral(Transfer(account, asset.id, units)))


def _units(asset: Asset, amount: int) -> int:
    return min(amount * int(10**asset.scale), MAX_UNITS // 1000)
