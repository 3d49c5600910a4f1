"""Asking for a withdrawal, and cancelling one."""

from msgspec.structs import replace

from api.binance.errors import BAD_VALUE, MISSING, NOT_REQUIRED, BinanceError
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.binance.wallet import errors
from api.binance.wallet.networks import Network, named_network
from api.custody.addresses import canonical
from api.service import RefusedError, Service
from api.totp import Totp
from engine.admission.request import operate, withdraw
from schemas.amounts import MAX_UNITS
from schemas.codes import Reason
from schemas.custody_notes import CancelWithdrawal, Withdraw, Withdrawal
from sinks import custody_history


class Withdrawing:
    def __init__(self, totp: Totp, *, sandbox: bool) -> None:
        self._totp = totp
        self._sandbox = sandbox

    async def apply(self, service: Service, account: int, params: Params) -> Json:
        network = named_network(service, params)
        terms = await _terms(network, account, params)
        try:
            return {"id": str(await self._id_of(service, terms, params))}
        except RefusedError as error:
            if error.reason not in errors.OF_WITHDRAWAL:
                raise
            limits = network.limits(service.view.registry.accounts[account].level)
            raise BinanceError(errors.OF_WITHDRAWAL[error.reason].about(*limits)) from None

    async def _id_of(self, service: Service, terms: Withdraw, params: Params) -> int:
        """A repeat moves nothing, so it needs no code: its first one is spent."""
        client_ids = service.view.registry.custody.withdrawals.client_ids
        name = terms.account, terms.client_id
        if name not in client_ids:
            checked = replace(terms, totp_step=self._totp_step(terms.account, params))
            try:
                reserved = (await service.execute(withdraw(checked))).note
                assert isinstance(reserved, Withdrawal)
                return reserved.id
            except RefusedError:
                if name not in client_ids:  # Or else its twin came first.
                    raise
        if not await _has_terms(service, client_ids[name], terms):
            raise RefusedError(Reason.DUPLICATE_CLIENT_ID)
        return client_ids[name]

    def _totp_step(self, account: int, params: Params) -> int:
        if self._totp.is_enrolled(account):
            return self._totp.check(account, params.required("totp"))
        if not self._sandbox:
            raise BinanceError(errors.NOT_ENROLLED)
        return 0


async def cancel(service: Service, account: int, params: Params) -> Json:
    withdrawal = params.integer("id")
    if withdrawal is None:
        raise BinanceError(MISSING.about("id"))
    await service.execute(operate(CancelWithdrawal(account, withdrawal)))
    return {"id": str(withdrawal)}


async def _terms(network: Network, account: int, params: Params) -> Withdraw:
    params.refuse(NOT_REQUIRED, "addressTag")  # To drop a memo could lose the money.
    params.choice("walletType", {"0": "spot"}, "0")
    chain, asset = network.vault.chain, network.asset
    try:
        address = await canonical(chain, params.required("address"))
    except ValueError as error:
        raise BinanceError(errors.BAD_ADDRESS.about(chain.name, error)) from None
    units, client_id = params.units("amount", asset.scale), params.client_id("withdrawOrderId")
    if units >= MAX_UNITS:  # It could not be sent to the sequencer.
        raise BinanceError(BAD_VALUE.about("amount"))
    return Withdraw(account, chain.name, asset.id, units, address, client_id)


async def _has_terms(service: Service, withdrawal_id: int, terms: Withdraw) -> bool:
    if first := service.view.registry.custody.withdrawals.open.get(withdrawal_id):
        return replace(first.terms, totp_step=0) == terms
    records = await custody_history.withdrawals(
        service.history, after_batch=service.view.number, account=terms.account, ids=[withdrawal_id]
    )
    asked = terms.chain, service.catalog.assets[terms.asset].name, terms.amount_units, terms.address
    return [(r.chain, r.asset, r.amount_units, r.address) for r in records] == [asked]
