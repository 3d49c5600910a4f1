"""Custody's metrics. With no chain there are none."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from api.custody.waiting import approvals_missing
from api.custody.wallets import shown_chains
from engine.admission.view import View
from engine.admission.withdrawing import hold_on
from engine.custody.withdrawals import is_signed
from monitoring.families import gauges
from schemas.custody_notes import Withdrawal

_STATES = "review", "held", "due", "signed"


def custody_metrics(view: View) -> Iterator[Metric]:
    if not (chains := shown_chains(view, {})):
        return
    labels = ["chain", "asset"]
    held = GaugeMetricFamily("tapeline_custody_balance", "As scanned", labels=[*labels, "wallet"])
    short = GaugeMetricFamily("tapeline_custody_hot_shortfall", "For what is due", labels=labels)
    for chain in chains:
        for holding in chain.holdings:
            short.add_metric([chain.chain, holding.asset], float(holding.hot_shortfall))
            for wallet, amount in holding.balances.items():
                held.add_metric([chain.chain, holding.asset, wallet], float(amount))
    yield from (held, short)
    heights = {chain.chain: chain.scan_height or 0 for chain in chains}
    yield gauges("custody_scan_height", "The last block scanned", "chain", heights)
    yield from _withdrawal_metrics(view)
    debtors = {account for account, _ in view.registry.custody.debts_units}
    yield GaugeMetricFamily("tapeline_custody_debtors", "After a reversal", len(debtors))


def _withdrawal_metrics(view: View) -> Iterator[Metric]:
    counts, ages_s = dict.fromkeys(_STATES, 0), dict.fromkeys(_STATES, 0.0)
    for withdrawal in view.registry.custody.withdrawals.open.values():
        state = _state_of(view, withdrawal)
        since_us = (
            withdrawal.requested_us if state in ("review", "held") else withdrawal.not_before_us
        )
        counts[state] += 1
        ages_s[state] = max(ages_s[state], (int(view.time_us) - since_us) / 1e6)
    yield gauges("custody_withdrawals", "Under way", "state", counts)
    yield gauges("custody_withdrawal_age_seconds", "Of the oldest", "state", ages_s)


def _state_of(view: View, withdrawal: Withdrawal) -> str:
    if is_signed(withdrawal):
        return "signed"
    if approvals_missing(withdrawal):
        return "review"
    is_early = view.time_us < withdrawal.not_before_us
    return "held" if is_early or hold_on(view.registry, withdrawal) else "due"
