"""An account's deposits and withdrawals, the newest first."""

from collections.abc import Iterator
from hashlib import sha256

from api.binance.params import Params
from api.binance.vocabulary import Json
from api.binance.wallet.networks import named_coin
from api.custody.waiting import utc_text, why_it_waits
from api.service import Service
from engine.custody.booking import spends_ours
from engine.custody.vault import Vault, units_of
from schemas.amounts import format_units
from sinks import custody_history
from sinks.custody_history import DepositRecord, WithdrawalRecord, WithdrawalStatus
from sinks.history import MAX_LIMIT

_PENDING, _CREDITED, _REVERSED = 0, 1, 2  # Binance calls the last "rejected".
_DEPOSIT_STATUSES = {str(status): status for status in (_PENDING, _CREDITED, _REVERSED)}
_WITHDRAWAL_CODES: dict[WithdrawalStatus, int] = {
    "canceled": 1,
    "in_review": 2,
    "rejected": 3,
    "processing": 4,
    "failed": 5,
    "completed": 6,
}
_WITHDRAWAL_STATUSES = {str(code): status for status, code in _WITHDRAWAL_CODES.items()}


async def deposits(service: Service, account: int, params: Params) -> list[Json]:
    coin = named_coin(service, params).name if params.get("coin") else None
    status = params.choice("status", _DEPOSIT_STATUSES) if params.get("status") else None
    start_ms, end_ms = params.time_ms("startTime"), params.time_ms("endTime")
    skip, limit = params.integer("offset") or 0, params.limit(MAX_LIMIT, MAX_LIMIT)
    vaults = service.view.registry.custody.vaults
    pending = [
        record
        for vault in vaults.values()
        for record in _unconfirmed(service, vault, account)
        if coin in (None, record.asset)
        and status in (None, _PENDING)
        and params.get("txId", "") in ("", record.transaction)
        and (start_ms or 0) <= record.time_us // 1000 <= (end_ms or record.time_us)
    ]
    shown = [_deposit(service, record, _PENDING) for record in reversed(pending)]
    if status == _PENDING:
        return shown[skip : skip + limit]
    records = await custody_history.deposits(
        service.history,
        after_batch=service.view.number,
        account=account,
        asset=coin,
        is_reversed=None if status is None else status == _REVERSED,
        transaction=params.get("txId") or None,
        start_ms=start_ms,
        end_ms=end_ms,
        skip=skip,
        limit=limit,
    )
    stored = [_deposit(service, r, _REVERSED if r.is_reversed else _CREDITED) for r in records]
    return _joined([] if skip else shown, stored[::-1])


async def withdrawals(service: Service, account: int, params: Params) -> list[Json]:
    ids = [
        Params(idList=each).integer("idList") or 0 for each in params.get("idList", "").split(",")
    ]
    records = await custody_history.withdrawals(
        service.history,
        after_batch=service.view.number,
        account=account,
        asset=named_coin(service, params).name if params.get("coin") else None,
        status=params.choice("status", _WITHDRAWAL_STATUSES) if params.get("status") else None,
        ids=ids if params.get("idList") else None,
        client_id=params.client_id("withdrawOrderId") or None,
        start_ms=params.time_ms("startTime"),
        end_ms=params.time_ms("endTime"),
        skip=params.integer("offset") or 0,
        limit=params.limit(MAX_LIMIT, MAX_LIMIT),
    )
    return [_withdrawal(service, record) for record in reversed(records)]


def _unconfirmed(service: Service, vault: Vault, account: int) -> Iterator[DepositRecord]:
    address, seen_us = vault.addresses.get(account), vault.pending.time_us
    scanned_height = vault.scans[-1].height if vault.scans else -1
    for transaction in vault.pending.transactions:
        if transaction.height <= scanned_height or spends_ours(transaction):
            continue
        for change in transaction.changes:
            if change.address == address and (token := vault.token(change.asset)):
                asset = service.catalog.assets[change.asset]
                yield DepositRecord(
                    id=0,
                    time_us=seen_us,
                    changed_us=seen_us,
                    chain=vault.chain.name,
                    asset=asset.name,
                    amount_units=units_of(int(change.atoms), token, asset.scale),
                    address=change.address,
                    transaction=transaction.hash,
                    index=change.index,
                    height=transaction.height,
                    is_reversed=False,
                )


def _joined(pending: list[Json], stored: list[Json]) -> list[Json]:
    """One that was reversed and is mined again is pending. One may also have just been credited."""
    credited = {each["id"] for each in stored if each["status"] == _CREDITED}
    waiting = {each["id"]: each for each in pending if each["id"] not in credited}
    return [*waiting.values(), *(each for each in stored if each["id"] not in waiting)]


def _deposit(service: Service, record: DepositRecord, status: int) -> Json:
    vault = service.view.registry.custody.vaults[record.chain]
    needed = vault.chain.confirmations
    seen = max(0, min(needed, vault.pending.head_height - record.height + 1))
    confirmations = {_PENDING: seen, _CREDITED: needed, _REVERSED: 0}[status]
    # From what the chain says, so that it is the same before and after the credit.
    name = f"{record.chain} {record.transaction} {record.index} {record.asset} {record.address}"
    return {
        "id": sha256(name.encode()).hexdigest()[:32],
        "amount": _amount(service, record.asset, record.amount_units),
        "coin": record.asset,
        "network": record.chain,
        "status": status,
        "address": record.address,
        "addressTag": "",
        "txId": record.transaction,
        "insertTime": record.time_us // 1000,
        "transferType": 0,
        "confirmTimes": f"{confirmations}/{needed}",
        "unlockConfirm": needed,
        "walletType": 0,
    } | ({"completeTime": record.changed_us // 1000} if status == _CREDITED else {})


def _withdrawal(service: Service, record: WithdrawalRecord) -> Json:
    waiting = service.view.registry.custody.withdrawals.open.get(record.id)
    cause = record.remark if record.status in ("canceled", "rejected", "failed") else ""
    shown: Json = {
        "id": str(record.id),
        "amount": _amount(service, record.asset, record.amount_units - record.fee_units),
        "transactionFee": _amount(service, record.asset, record.fee_units),
        "coin": record.asset,
        "network": record.chain,
        "status": _WITHDRAWAL_CODES[record.status],
        "address": record.address,
        "applyTime": utc_text(record.requested_us),
        "transferType": 0,
        "walletType": 0,
        "info": why_it_waits(service.view, waiting) if waiting else cause,
    }
    if record.transaction:
        shown["txId"] = record.transaction
    if record.client_id:
        shown["withdrawOrderId"] = record.client_id
    if record.status == "completed":
        shown["completeTime"] = utc_text(record.time_us)
    return shown


def _amount(service: Service, asset: str, units: int) -> str:
    return format_units(units, service.catalog.assets_by_name[asset].scale)
