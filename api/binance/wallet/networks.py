"""The coins, the networks that each is on, and an account's addresses there."""

from typing import NamedTuple

from api.binance.errors import BinanceError
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.binance.wallet import errors
from api.custody.addresses import address_of
from api.service import Service
from engine.custody.vault import Vault
from schemas.amounts import format_units
from schemas.custody_notes import Token
from schemas.specs import Asset


class Network(NamedTuple):
    """One asset on one chain."""

    vault: Vault
    token: Token
    asset: Asset

    def limits(self, level: int) -> tuple[str, str, str]:
        """A withdrawal's minimum, its step, and the most in a day."""
        token, scale = self.token, self.asset.scale
        step_units = 10 ** max(0, scale - token.decimals)
        daily_units = token.daily_units[min(level, len(token.daily_units) - 1)]
        return (
            format_units(token.min_units, scale),
            format_units(step_units, scale),
            format_units(daily_units, scale),
        )


def named_coin(service: Service, params: Params) -> Asset:
    asset = service.catalog.assets_by_name.get(params.required("coin"))
    if asset is None:
        raise BinanceError(errors.UNKNOWN_COIN)
    return asset


def named_network(service: Service, params: Params) -> Network:
    asset = named_coin(service, params)
    networks = _networks_of(service, asset)
    for network in networks:
        if params.get("network", "") in ("", network.vault.chain.name):
            return network
    names = ", ".join(network.vault.chain.name for network in networks)
    raise BinanceError(errors.NO_NETWORK.about(asset.name, names or "none"))


async def coins(service: Service, account: int, params: Params) -> list[Json]:
    found = []
    for asset, available_units, held_units in service.balances(account):
        networks = [
            _shown(service, account, network) | {"isDefault": place == 0}
            for place, network in enumerate(_networks_of(service, asset))
        ]
        found.append(
            {
                "coin": asset.name,
                "name": asset.name,
                "free": format_units(available_units, asset.scale),
                "locked": format_units(held_units, asset.scale),
                "trading": True,
                "isLegalMoney": False,
                "depositAllEnable": bool(networks),
                "withdrawAllEnable": bool(networks) and service.can_withdraw(account),
                "networkList": networks,
            }
        )
    return found


async def deposit_address(service: Service, account: int, params: Params) -> Json:
    network = named_network(service, params)
    address = await address_of(service, network.vault, account)
    return {"address": address, "coin": network.asset.name, "tag": "", "url": ""}


def _networks_of(service: Service, asset: Asset) -> list[Network]:
    """The first is the default."""
    vaults = service.view.registry.custody.vaults.values()
    return [Network(vault, token, asset) for vault in vaults if (token := vault.token(asset.id))]


def _shown(service: Service, account: int, network: Network) -> Json:
    chain, token, asset = network.vault.chain, network.token, network.asset
    minimum, step, daily = network.limits(service.view.registry.accounts[account].level)
    return {
        "network": chain.name,
        "name": chain.name,
        "coin": asset.name,
        "contractAddress": token.contract,
        "depositEnable": True,
        "depositDust": step,
        "minConfirm": chain.confirmations,
        "unLockConfirm": chain.confirmations,
        "withdrawEnable": service.can_withdraw(account),
        "withdrawFee": format_units(token.fee_units, asset.scale),
        "withdrawMin": minimum,
        "withdrawMax": daily,
        "withdrawIntegerMultiple": step,
        "withdrawTag": False,
        "sameAddress": False,
        "busy": False,
    }
