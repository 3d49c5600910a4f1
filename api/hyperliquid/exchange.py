"""`POST /exchange`: who signed an action, whether they may take it, and its answer."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import json

from api.access import Caller
from api.http import UNREADABLE
from api.hyperliquid import actions, errors, settings, trading
from api.hyperliquid.actions import Envelope, WalletAction
from api.hyperliquid.errors import ActionError, words_for
from api.hyperliquid.http import HttpError, unreadable
from api.hyperliquid.signed import Context, Signed
from api.hyperliquid.vocabulary import Json
from api.service import RefusedError
from monitoring.clock import now_us
from schemas.codes import Reason, names
from schemas.notes import AddSigner, UseNonce

_HANDLERS: dict[type, Callable[[Signed, Any], Awaitable[Json | None]]] = {
    actions.Order: trading.order,
    actions.Cancel: trading.cancel_orders,
    actions.CancelByCloid: trading.cancel_orders,
    actions.Modify: trading.modify,
    actions.BatchModify: trading.batch_modify,
    actions.ScheduleCancel: settings.schedule_cancel,
    actions.UpdateLeverage: settings.update_leverage,
    actions.UpdateIsolatedMargin: settings.update_isolated_margin,
    actions.Noop: settings.noop,
    actions.SetReferrer: settings.set_referrer,
    actions.AgentSetAbstraction: settings.set_abstraction,
    actions.UsdClassTransfer: settings.transfer,
    actions.ApproveAgent: settings.approve_agent,
    actions.ApproveBuilderFee: settings.approve_builder_fee,
    actions.UserSetAbstraction: settings.set_abstraction,
}
_DECODER = json.Decoder(Envelope)
_REASONS = names(Reason)
_PARTS_A_WEIGHT = 40


async def act(context: Context, caller: Caller, body: bytes) -> Json:
    """Raises one of `api.hyperliquid.http.CALL_ERRORS` for what is not answered with a 200."""
    service, address = context.service, ""
    if not await service.catch_up():
        raise RefusedError(Reason.NOT_READY)
    service.check_ready()
    try:
        try:
            envelope = read_envelope(body)
            address = _recover(envelope)
            signed = _authorize(context, caller, envelope, address)
        except (HttpError, ActionError, RefusedError):
            # Not to the signer, or anyone who had seen an action could use its allowance up.
            service.access.charge_weight(caller, None, 1)
            raise
        account = service.view.registry.accounts[signed.account]
        service.access.charge_signer(caller, address, account, _weight(envelope.action))
        response = await _carry_out(signed, envelope.action)
    except ActionError as error:
        service.traffic.refusals["bad_call"] += 1
        return {"status": "err", "response": str(error)}
    except RefusedError as error:
        if error.reason >= Reason.NOT_READY:
            raise
        service.traffic.refusals[_REASONS[error.reason]] += 1
        return {"status": "err", "response": words_for(error.reason, address=address)}
    return {"status": "ok", "response": response or {"type": "default"}}


def read_envelope(body: bytes) -> Envelope:
    try:
        return _DECODER.decode(body)
    except UNREADABLE as error:
        raise unreadable(error) from None


def _recover(envelope: Envelope, *, as_mainnet: bool = False) -> str:
    from api.hyperliquid.signing import signer_of

    address = signer_of(envelope, as_mainnet=as_mainnet)
    if address is None:
        raise ActionError("Unable to recover signer.")
    return address


def _authorize(context: Context, caller: Caller, envelope: Envelope, address: str) -> Signed:
    """Admission has the last word on a nonce. Judging it here too keeps replays out of the log."""
    signers, time_us = context.service.view.registry.signers, now_us()
    signer, nonce = signers.find(address, time_us), UseNonce(address, envelope.nonce)
    if isinstance(envelope.action, WalletAction):
        _check_wallet_action(envelope, envelope.action, signer)
    elif signer is None and signers.find(_recover(envelope, as_mainnet=True), time_us):
        raise ActionError(errors.MAINNET)
    if signer is None or not (signer.key_id or context.sandbox):
        raise RefusedError(Reason.UNKNOWN_KEY)
    if not context.service.access.serves(signer.account):
        raise RefusedError(Reason.UNKNOWN_KEY)
    if envelope.vault_address is not None:
        raise ActionError(f"Vault not registered: {envelope.vault_address}")
    if objection := signers.objection(nonce, time_us):
        raise RefusedError(objection)
    if envelope.expires_after is None:
        return Signed(context, caller, signer, nonce, 0)
    if envelope.expires_after * 1000 < time_us:
        raise RefusedError(Reason.TOO_LATE)
    return Signed(context, caller, signer, nonce, envelope.expires_after * 1000)


def _check_wallet_action(
    envelope: Envelope, action: WalletAction, signer: AddSigner | None
) -> None:
    """Its signature covers the action alone, so nothing else in the envelope can be trusted."""
    if action.hyperliquid_chain == "Mainnet":
        raise ActionError(errors.MAINNET)
    if action.nonce != envelope.nonce:
        raise ActionError("Invalid nonce: the action has another than the request")
    if envelope.expires_after is not None:
        raise ActionError("This action does not support expiresAfter.")
    if signer is not None and signer.is_agent:
        raise ActionError("An API wallet cannot sign this action.")


async def _carry_out(signed: Signed, action: actions.Action) -> Json | None:
    try:
        return await _HANDLERS[type(action)](signed, action)
    except (ActionError, RefusedError):
        await signed.use_nonce()  # Or the action could be replayed once it would succeed.
        raise


def _weight(action: actions.Action) -> int:
    parts = sum(len(getattr(action, name, ())) for name in ("orders", "cancels", "modifies"))
    return 1 + parts // _PARTS_A_WEIGHT
