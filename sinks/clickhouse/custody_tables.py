"""The rows that custody's notes add. Each stands alone, and views join them."""

from collections.abc import Iterator

from schemas.amounts import format_units
from schemas.codes import Stage, names
from schemas.custody_notes import (
    AssignAddress,
    Booking,
    Chain,
    ConfigureChain,
    Credit,
    Payment,
    ReportBroadcast,
    Token,
    Withdrawal,
)
from schemas.markets import Catalog
from schemas.notes import Note

CUSTODY_TABLES = (
    *("chain_versions", "deposit_addresses", "deposit_events", "withdrawal_steps"),
    *("payment_events", "chain_transactions", "coin_changes"),
)
_STAGES = names(Stage)

Row = dict[str, object]


def custody_rows(note: Note, catalog: Catalog) -> Iterator[tuple[str, Row]]:
    match note:
        case ConfigureChain():
            for token in note.chain.tokens:
                yield "chain_versions", _listing(note.chain, token, catalog)
        case AssignAddress():
            row: Row = {"account": note.account, "chain": note.chain, "address": note.address}
            yield "deposit_addresses", row
        case Withdrawal():
            yield "withdrawal_steps", _step(note, catalog)
        case Payment():
            terms = note.purpose, len(note.withdrawals), note.operator
            yield "payment_events", _payment(note.chain, note.hash, "signed", *terms)
        case ReportBroadcast():
            status = "broadcast" if note.is_known else "unknown"
            yield "payment_events", _payment(note.chain, note.hash, status)
        case Booking():
            yield from _booked(note, catalog)


def _booked(booking: Booking, catalog: Catalog) -> Iterator[tuple[str, Row]]:
    transaction, sign = booking.transaction, -1 if booking.is_reversal else 1
    where: Row = {"chain": booking.chain, "hash": transaction.hash}
    when = where | {"height": transaction.height, "is_reversal": booking.is_reversal}
    coin = catalog.assets[booking.fee_asset]
    outcome: Row = {
        "purpose": _purpose(booking),
        "succeeded": transaction.succeeded,
        "fee_asset": coin.name,
        "fee": format_units(sign * booking.fee_units, coin.scale),
        "fee_atoms": str(sign * int(transaction.fee_atoms)),
    }
    yield "chain_transactions", when | outcome
    for change in transaction.changes:
        asset, atoms = catalog.assets[change.asset].name, str(sign * int(change.atoms))
        row: Row = {"coin": change.coin, "address": change.address, "asset": asset, "atoms": atoms}
        yield "coin_changes", where | row
    for position, credit in enumerate(booking.credits):
        yield "deposit_events", _deposit(credit, catalog) | when | {"position": position}
    for payment in booking.payments:
        yield "payment_events", _payment(booking.chain, payment.hash, _fate(payment, booking))


def _purpose(booking: Booking) -> str:
    transaction = booking.transaction
    for payment in booking.payments:
        if payment.hash == transaction.hash:
            return payment.purpose
    if transaction.claims or any(int(change.atoms) < 0 for change in transaction.changes):
        return "stranger"
    return "deposit" if booking.credits else "funding"


def _fate(payment: Payment, booking: Booking) -> str:
    if booking.is_reversal:
        return "reorganised"
    if payment.hash != booking.transaction.hash:
        return "displaced"
    return "confirmed" if booking.transaction.succeeded else "failed"


def _payment(
    chain: str, hash_: str, status: str, purpose: str = "", withdrawals: int = 0, operator: str = ""
) -> Row:
    terms: Row = {"purpose": purpose, "withdrawals": withdrawals, "operator": operator}
    return {"chain": chain, "hash": hash_, "status": status, **terms}


def _listing(chain: Chain, token: Token, catalog: Catalog) -> Row:
    asset = catalog.assets[token.asset]
    return {
        "chain": chain.name,
        "asset": asset.name,
        "network": chain.network,
        "contract": token.contract,
        "decimals": token.decimals,
        "confirmations": chain.confirmations,
        "withdrawal_fee": format_units(token.fee_units, asset.scale),
        "min_withdrawal": format_units(token.min_units, asset.scale),
        "hot": chain.hot,
        "warm": chain.warm,
        "cold": chain.cold,
    }


def _deposit(credit: Credit, catalog: Catalog) -> Row:
    asset = catalog.assets[credit.change.asset]
    return {
        "account": credit.account,
        "asset": asset.name,
        "amount": format_units(credit.amount_units, asset.scale),
        "repaid": format_units(credit.repaid_units, asset.scale),
        "atoms": str(int(credit.change.atoms)),
        "address": credit.change.address,
        "output": credit.change.index,
    }


def _step(step: Withdrawal, catalog: Catalog) -> Row:
    terms, asset = step.terms, catalog.assets[step.terms.asset]
    return {
        "withdrawal_id": step.id,
        "account": terms.account,
        "chain": terms.chain,
        "asset": asset.name,
        "amount": format_units(terms.amount_units, asset.scale),
        "fee": format_units(step.fee_units, asset.scale),
        "address": terms.address,
        "client_id": terms.client_id,
        "requested_time": step.requested_us,
        "due_time": step.not_before_us,
        "stage": _STAGES[step.stage],
        "approvals_needed": step.approvals_needed,
        "approvers": ",".join(step.approvers),
        "hash": step.transaction,
        "remark": step.remark,
        "operator": step.operator,
    }
