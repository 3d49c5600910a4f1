"""The same loop with no made-up money: all that is traded came in on a chain, and may leave."""

from collections import Counter
from math import floor
from random import Random

from engine.admission.request import cancel, operate, place
from schemas import notes
from schemas.codes import OrderType, Stage
from schemas.specs import Asset, Fees, MarketRules, MarketSpec
from tests.engine.custody.referee import CustodyReferee
from tests.engine.desk.referee import nonzero
from tests.simulation.chains import Tx
from tests.simulation.custodian import Custodian
from tests.simulation.perpetuals import PerpetualObserver
from tests.simulation.wallet import Node
from tests.simulation.world import MAX_PENDING, World

ACCOUNTS = [1, 2, 3, 4, 5, 6]
ETH, USD, BTC = Asset("ETH", 8, 1), Asset("USD", 6, 2), Asset("BTC", 8, 3)


def simulate_custody(seed, steps=15_000, node=Node):
    world = CustodyWorld(Random(seed), node)
    world.open()
    while world.step_count < steps:
        world.step()
    world.custodian.come_to_rest()
    reconcile(world.custodian, world.sequencer.view)
    world.observer.finish(world.sequencer.view, world.random)
    return +(world.counts + world.referee.seen + Counter(trades=len(world.referee.trades)))


def reconcile(custodian, view):
    """Against the chains themselves, as of the last confirmed block."""
    referee, due = custodian.referee, Counter()
    owners = {custodian.address(account): account for account in custodian.accounts}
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


class CustodyWorld(World):
    def __init__(self, random, node):
        self.referee, self.step_count = CustodyReferee(), 0
        super().__init__(random, lambda commands: PerpetualObserver(commands, self.referee))
        for outage in self.restart_gateway, self.cut_power, self.fail_a_write, self.stall_core:
            self.weights[outage] /= 3  # Or little would be paid.
        self.weights[self.send] /= 4
        del self.weights[self.send_again]
        self.custodian = Custodian(self, self.referee, ACCOUNTS, (ETH, USD, BTC), node)

    def open(self):
        self.settle()
        for base in ETH, BTC:
            terms = (
                Asset(base.name, 8),
                Asset("USD", 6),
                10_000,
                10**7,
                MarketRules((Fees(0, 900),)),
            )
            self.submit(operate(notes.ListMarket(MarketSpec(base.name, *terms))))
        for _ in ACCOUNTS:
            self.submit(operate(notes.OpenAccount()))
        self.custodian.open()

    def step(self):
        self.step_count += 1
        super().step()

    def send(self):
        random, orders = self.random, list(self.referee.orders.values())
        if len(self.observer.pending) >= MAX_PENDING:
            return
        if orders and random.random() < 0.3:
            order = random.choice(orders)
            self.submit(cancel(order.account, order.market, order.order_id))
        else:
            terms = OrderType.LIMIT, random.randint(95, 105), random.randint(1, 20)
            self.submit(
                place(random.choice(ACCOUNTS), random.randint(1, 2), random.randint(0, 1), *terms)
            )
