"""The exchange's wallets on each chain, for operators and for metrics."""

from collections import Counter
from collections.abc import Mapping

from pydantic import BaseModel

from api.admin.fields import plain
from connectors.chains.settings import ChainSettings
from engine.admission.view import View
from engine.admission.withdrawing import hold_on
from engine.custody.vault import Vault, units_of
from engine.custody.withdrawals import is_payable
from schemas.amounts import MILLION
from schemas.codes import Wallet
from schemas.custody_notes import Token

WALLETS = {"deposits": Wallet.DEPOSITS, "hot": Wallet.HOT, "warm": Wallet.WARM, "cold": Wallet.COLD}


class ShownHolding(BaseModel):
    asset: str
    balances: dict[str, str]  # By wallet.
    targets: dict[str, str] | None  # Null unless this gateway's configuration has the shares.
    hot_shortfall: str  # What the withdrawals that are due need, beyond what the hot wallet has.


class ShownPayment(BaseModel):
    hash: str
    purpose: str
    withdrawals: tuple[int, ...]
    signed_ms: int


class ShownChain(BaseModel):
    chain: str
    is_public: bool
    hot: str
    warm: str
    cold: str
    deposit_addresses: int
    scan_height: int | None
    holdings: list[ShownHolding]
    payments: list[ShownPayment]  # Signed, and not yet confirmed.


def shown_chains(view: View, settings: Mapping[str, ChainSettings]) -> list[ShownChain]:
    due_units: Counter[tuple[str, int]] = Counter()
    for each in view.registry.custody.withdrawals.open.values():
        if is_payable(each, view.time_us) and not hold_on(view.registry, each):
            terms = each.terms
            due_units[terms.chain, terms.asset] += terms.amount_units - each.fee_units
    return [
        _chain(
            vault,
            [
                _holding(view, vault, token, due_units[name, token.asset], settings.get(name))
                for token in vault.chain.tokens
            ],
        )
        for name, vault in view.registry.custody.vaults.items()
    ]


def _chain(vault: Vault, holdings: list[ShownHolding]) -> ShownChain:
    chain, height = vault.chain, vault.scans[-1].height if vault.scans else None
    return ShownChain(
        chain=chain.name,
        is_public=chain.is_public,
        hot=chain.hot,
        warm=chain.warm,
        cold=chain.cold,
        deposit_addresses=len(vault.addresses),
        scan_height=height,
        holdings=holdings,
        payments=[
            ShownPayment(
                hash=p.hash,
                purpose=p.purpose,
                withdrawals=p.withdrawals,
                signed_ms=p.time_us // 1000,
            )
            for p in vault.payments.values()
        ],
    )


def _holding(
    view: View, vault: Vault, token: Token, due_units: int, settings: ChainSettings | None
) -> ShownHolding:
    asset = view.registry.catalog.assets[token.asset]
    held = {
        name: units_of(vault.totals_atoms.get((wallet, asset.id), 0), token, asset.scale)
        for name, wallet in WALLETS.items()
    }
    targets, total = None, sum(held.values())
    if shares := settings and settings.tokens.get(asset.name):
        hot, warm = (total * ppm // MILLION for ppm in (shares.hot_ppm, shares.warm_ppm))
        wanted = {"deposits": 0, "hot": hot, "warm": warm, "cold": total - hot - warm}
        targets = {name: plain(units, asset.scale) for name, units in wanted.items()}
    return ShownHolding(
        asset=asset.name,
        balances={name: plain(units, asset.scale) for name, units in held.items()},
        targets=targets,
        hot_shortfall=plain(max(0, due_units - held["hot"]), asset.scale),
    )
