"""Custody's last check: the books against the chains themselves."""

from collections import Counter
from math import floor

from schemas.codes import Stage
from tests.engine.states import nonzero
from tests.simulation.chains import Tx
from tests.simulation.markets import ACCOUNTS


def reconcile(custodian, view):
    """Against the chains themselves, as of the last confirmed block."""
    referee, due = custodian.referee, Counter()
    owners = {custodian.address(account): account for account in ACCOUNTS}
    for name, chain in custodian.chains.items():
        vault = view.registry.custody.vaults[name]
        height = vault.scans[-1].height
        assert vault.scans[-1].block_hash == chain.blocks[height].hash, "the log left the chain"
        history = [(tx, seen) for tx, seen in chain.history() if seen.height <= height]
        _check_payouts(name, history, referee)
        coins = chain.blocks[height].coins
        ours = {key: coin for key, coin in coins.items() if vault.wallet_of(coin.address)}
        assert vault.coins == ours, "the vault is not the chain"
        for output in (each for tx, _ in history if not tx.sources for each in tx.outputs):
            if output.address in owners:
                units = floor(referee.units(name, output.asset, output.atoms))
                due[owners[output.address], output.asset] += units
        for each in referee.open_withdrawals():
            if each.terms.chain == name:
                assert _is_orphaned(referee.payments[each.transaction], chain), f"{each} is stuck"
                custodian.world.counts[f"orphaned on {name}"] += 1
    for each in referee.withdrawals(Stage.CONFIRMED):
        due[each.terms.account, each.terms.asset] -= each.terms.amount_units
    assert nonzero(referee.from_chains) == nonzero(due), "deposits were not credited once each"


def _check_payouts(name, history, referee):
    """A thief may have taken the place of a payment, and have passed on the rest of it."""
    times = Counter()
    for tx, seen in history:
        payment = referee.payments.get(seen.hash)
        assert payment or not tx.sources or tx.outputs[0].address == "thief", "paid unlogged"
        if payment and seen.succeeded:
            times.update(payment.withdrawals)
            for step, output in zip(
                map(referee.steps.get, payment.withdrawals), tx.outputs, strict=False
            ):
                terms, units = step[0].terms, referee.units(name, output.asset, output.atoms)
                assert (output.address, output.asset) == (terms.address, terms.asset)
                assert units == terms.amount_units - step[0].fee_units, "paid another amount"
    confirmed = [w for w in referee.withdrawals(Stage.CONFIRMED) if w.terms.chain == name]
    assert times == Counter(each.id for each in confirmed), "a withdrawal was not paid once"


def _is_orphaned(payment, chain):
    """A reorganisation took away coins that it spends, and they have not come back."""
    return (
        chain.execute(Tx.read(payment.raw), chain.blocks[-1].coins, chain.blocks[-1].used) is None
    )
