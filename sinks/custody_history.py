"""An account's confirmed deposits, and its withdrawals, each as it is now.

Pages, `after_batch` and time bounds are as in `sinks.history`. `skip` passes over rows at the end
that the page would have started from. Unconfirmed deposits are only in `Vault.pending`.
"""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from schemas.codes import Stage
from sinks import history_sql as sql
from sinks.history import History
from sinks.history_sql import Page

WithdrawalStatus = Literal["in_review", "processing", "completed", "rejected", "failed", "canceled"]


class DepositRecord(Struct, frozen=True, array_like=True, gc=False):
    id: int
    time_us: int  # Of its first credit.
    changed_us: int
    chain: str
    asset: str
    amount_units: int
    address: str
    transaction: str
    index: int  # Of the output or the log entry.
    height: int
    is_reversed: bool


class WithdrawalRecord(Struct, frozen=True, array_like=True, gc=False):
    """Its fields are named as in `Withdrawal`."""

    id: int
    requested_us: int
    time_us: int  # Of its last step.
    chain: str
    asset: str
    amount_units: int  # The fee included.
    fee_units: int
    address: str
    client_id: str
    stage: int
    status: WithdrawalStatus
    transaction: str
    remark: str


_UNIT = f"{sql.ASSET_UNITS}[asset]"
_DEPOSIT = f"""deposit_id, toUnixTimestamp64Micro(time), toUnixTimestamp64Micro(changed_time),
    chain, asset, {sql.steps("amount", _UNIT)}, address, hash, output, height,
    toBool(status = 'reversed')"""
_STATUS = """multiIf(stage = 'confirmed', 'completed', was_rejected, 'rejected',
    has_failed, 'failed', stage = 'refunded', 'canceled',
    length(splitByChar(',', approvers)) * notEmpty(approvers) < approvals_needed, 'in_review',
    'processing')"""
_WITHDRAWAL = f"""withdrawal_id, toUnixTimestamp64Micro(requested_time),
    toUnixTimestamp64Micro(time), chain, asset, {sql.steps("amount", _UNIT)},
    {sql.steps("fee", _UNIT)}, address, client_id, {sql.code("stage", Stage)}, {_STATUS},
    hash, remark"""


async def deposits(
    history: History,
    *,
    after_batch: int,
    account: int,
    asset: str | None = None,
    is_reversed: bool | None = None,
    transaction: str | None = None,
    start_ms: int | None = None,
    end_ms: int | None = None,
    skip: int = 0,
    limit: int = sql.MAX_LIMIT,
) -> list[DepositRecord]:
    page = Page(limit, skip, account=account)
    page.where("asset = {of_asset:String}", of_asset=asset)
    page.where("(status = 'reversed') = {is_reversed:UInt8}", is_reversed=is_reversed)
    page.where("hash = {of_hash:String}", of_hash=transaction)
    page.between("deposit_id", None, "time", start_ms, end_ms)
    select = page.select(_DEPOSIT, "deposits WHERE account = {account:Int64}", "deposit_id")
    records = await history.rows(DepositRecord, select, page.parameters, after_batch)
    return sorted(records, key=lambda deposit: deposit.id)


async def withdrawals(
    history: History,
    *,
    after_batch: int,
    account: int,
    asset: str | None = None,
    status: WithdrawalStatus | None = None,
    ids: Collection[int] | None = None,
    client_id: str | None = None,
    start_ms: int | None = None,
    end_ms: int | None = None,
    skip: int = 0,
    limit: int = sql.MAX_LIMIT,
) -> list[WithdrawalRecord]:
    """Times are those of the requests."""
    page = Page(limit, skip, account=account)
    page.where("asset = {of_asset:String}", of_asset=asset)
    page.where(f"{_STATUS} = {{of_status:String}}", of_status=status)
    listed = None if ids is None else ",".join(map(str, ids))
    page.where("toString(withdrawal_id) IN splitByChar(',', {ids:String})", ids=listed)
    page.where("client_id = {name:String} AND {name:String} != ''", name=client_id)
    page.between("withdrawal_id", None, "requested_time", start_ms, end_ms)
    source = "withdrawals WHERE account = {account:Int64}"
    select = page.select(_WITHDRAWAL, source, "withdrawal_id")
    records = await history.rows(WithdrawalRecord, select, page.parameters, after_batch)
    return sorted(records, key=lambda withdrawal: withdrawal.id)
