"""Whether a chain's settings, a withdrawal or a payment may enter the log."""

from typing import Final

from msgspec.structs import replace

from engine.custody.booking import is_sound
from engine.custody.state import Custody
from engine.custody.vault import Vault, atoms_of, units_of
from engine.custody.withdrawals import is_payable
from schemas.amounts import MAX_UNITS
from schemas.codes import Reason
from schemas.custody_notes import Chain, Payment, Token, Withdraw
from schemas.markets import Catalog

MAX_CHAINS: Final = 8
MAX_OPEN_WITHDRAWALS: Final = 20  # For each account.
MAX_OPEN_PAYMENTS: Final = 4096  # On one chain. Replacements may go beyond it.
MAX_ATTEMPTS: Final = 64  # Of one payment.
MAX_TEXT_LENGTH: Final = 200
_MAX_DECIMALS: Final = 36


def is_text(text: str) -> bool:
    return len(text) <= MAX_TEXT_LENGTH and text.isprintable()


def objection_to_chain(chain: Chain, custody: Custody, catalog: Catalog) -> int:
    """Its network, keys and tokens' identities are for good: coins are booked under them."""
    assets = {token.asset for token in chain.tokens}
    if not assets <= catalog.assets.keys():
        return Reason.UNKNOWN_ASSET
    contracts = {token.contract for token in chain.tokens}
    texts = [chain.name, chain.network, chain.hot, chain.warm, chain.cold]
    is_well_formed = (
        0 < len(chain.tokens) == len(assets) == len(contracts)
        and chain.tokens[0].contract == ""
        and is_text(chain.deposit_key)
        and len({chain.hot, chain.warm, chain.cold}) == 3
        and 0 < chain.confirmations < MAX_UNITS
        and 0 <= chain.new_address_wait_us < MAX_UNITS
        and all(text != "" and is_text(text) for text in texts)
        and all(_is_well_formed(token) for token in chain.tokens)
    )
    if not is_well_formed:
        return Reason.BAD_TERMS
    vault = custody.vaults.get(chain.name)
    if vault is None:
        # A development chain's coins are made up too.
        if any(other.chain.is_public != chain.is_public for other in custody.vaults.values()):
            return Reason.MADE_UP_MONEY
        if any(other.chain.network == chain.network for other in custody.vaults.values()):
            return Reason.ALREADY_EXISTS
        return Reason.NONE if len(custody.vaults) < MAX_CHAINS else Reason.NOT_ALLOWED
    old, count = vault.chain, len(vault.chain.tokens)
    rules = {"confirmations": old.confirmations, "new_address_wait_us": old.new_address_wait_us}
    is_same = replace(chain, tokens=old.tokens, **rules) == old and [
        (t.asset, t.decimals, t.contract) for t in chain.tokens[:count]
    ] == [(t.asset, t.decimals, t.contract) for t in old.tokens]
    return Reason.NONE if is_same else Reason.NOT_ALLOWED


def _is_well_formed(token: Token) -> bool:
    return (
        0 <= token.decimals <= _MAX_DECIMALS
        and 0 <= token.fee_units < token.min_units < MAX_UNITS
        and 0 <= token.review_units <= token.second_review_units < 2 * MAX_UNITS
        and len(token.daily_units) > 0
        and all(0 <= units < 2 * MAX_UNITS for units in token.daily_units)
        and is_text(token.contract)
    )


def objection_to_withdrawal(
    terms: Withdraw, level: int, custody: Custody, catalog: Catalog, now_us: int
) -> int:
    vault, withdrawals = custody.vaults.get(terms.chain), custody.withdrawals
    token = None if vault is None else vault.token(terms.asset)
    if vault is None or token is None:
        return Reason.UNKNOWN_CHAIN
    if not is_text(terms.client_id):
        return Reason.BAD_CLIENT_ID
    if (terms.account, terms.client_id) in withdrawals.client_ids:
        return Reason.DUPLICATE_CLIENT_ID
    last_step = withdrawals.totp_steps.get(terms.account, 0)
    is_spent = terms.account in custody.totps and terms.totp_step <= last_step
    if is_spent or not 0 <= terms.totp_step < MAX_UNITS:
        return Reason.BAD_SECOND_FACTOR
    is_contract = any(each.contract == terms.address for each in vault.chain.tokens)
    if is_contract or not is_text(terms.address) or vault.wallet_of(terms.address):
        return Reason.BAD_ADDRESS
    if terms.address in custody.blocked:
        return Reason.ADDRESS_BLOCKED
    if terms.amount_units < token.min_units:
        return Reason.NOTIONAL_TOO_SMALL
    units, scale = terms.amount_units - token.fee_units, catalog.assets[terms.asset].scale
    if units >= MAX_UNITS or units_of(atoms_of(units, token, scale), token, scale) != units:
        return Reason.BAD_QUANTITY
    if custody.is_in_debt(terms.account):
        return Reason.IN_DEBT
    if withdrawals.open_counts.get(terms.account, 0) >= MAX_OPEN_WITHDRAWALS:
        return Reason.TOO_MANY_ORDERS
    limit_units = token.daily_units[min(level, len(token.daily_units) - 1)]
    used_units = withdrawals.used_units(terms.account, terms.asset, now_us)
    return Reason.DAILY_LIMIT if used_units + terms.amount_units > limit_units else Reason.NONE


def objection_to_payment(payment: Payment, vault: Vault, custody: Custody, now_us: int) -> int:
    """No withdrawal is ever in two payments that could both be mined."""
    ids = payment.withdrawals
    is_well_formed = (
        len(payment.claims) > 0
        and len(set(ids)) == len(ids)
        and (payment.purpose == "withdrawal") == (len(ids) > 0)
        and all(is_sound(spend, vault) for spend in payment.spends)
    )
    if not is_well_formed:
        return Reason.BAD_TERMS
    if payment.hash in vault.payments:
        return Reason.ALREADY_EXISTS
    rivals = vault.rivals(payment.claims)
    if attempts := [each for each in rivals if each.claims[0] == payment.claims[0]]:
        return _objection_to_replacement(payment, attempts, vault)
    if rivals:
        return Reason.NOT_ALLOWED
    if not vault.claimed.isdisjoint(payment.claims):
        return Reason.ALREADY_EXISTS
    if len(vault.payments) >= MAX_OPEN_PAYMENTS:
        return Reason.TOO_MANY_ORDERS
    for each in ids:
        withdrawal = custody.withdrawals.open.get(each)
        if withdrawal is None or withdrawal.terms.chain != payment.chain:
            return Reason.UNKNOWN_WITHDRAWAL
        if not is_payable(withdrawal, now_us):
            return Reason.NOT_ALLOWED
    return Reason.NONE


def _objection_to_replacement(payment: Payment, attempts: list[Payment], vault: Vault) -> int:
    """What it claims beyond the earlier attempts must be nobody else's."""
    claimed = {claim for attempt in attempts for claim in attempt.claims}
    added = tuple(claim for claim in payment.claims if claim not in claimed)
    if vault.rivals(added) or any(each.withdrawals != payment.withdrawals for each in attempts):
        return Reason.NOT_ALLOWED
    return Reason.NONE if len(attempts) < MAX_ATTEMPTS else Reason.TOO_MANY_ORDERS
