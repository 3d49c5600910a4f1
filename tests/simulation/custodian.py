"""Custody's part of a world: two chains, the real wallet worker, customers and operators."""

from functools import cache

from connectors.chains.chain import Output
from connectors.chains.settings import ChainSettings, TokenSettings
from connectors.signer.addresses import deposit_address
from connectors.wallet.books import Halt
from connectors.wallet.keeper import Keeper
from engine.admission.request import cancel, place, withdraw
from engine.custody.withdrawals import is_displaced
from schemas import custody_notes as custody
from schemas import notes
from schemas.codes import OrderType
from tests.simulation.chains import REFUSER, AccountChain, OutputChain
from tests.simulation.markets import ACCOUNTS, BTC, COINS, ETH, USDT
from tests.simulation.wallet import DEPOSIT_KEY, Link, Node

CONFIRMATIONS, OPERATORS = 2, ["ada", "ida", "eve"]
WORTH = {ETH: 1, USDT: 10_000, BTC: 1}  # How much of each a customer thinks of as one coin.


class Killed(BaseException):
    pass


class Custodian:
    def __init__(self, world, referee):
        self.world, self.referee = world, referee
        self.random = random = world.random
        self.tokens = {"evm": {ETH: 18, USDT: 0}, "utxo": {BTC: BTC.scale}}
        self.chains = {
            "evm": AccountChain(random, world.counts, ETH.id, 21 * 10**12 + 1),
            "utxo": OutputChain(random, world.counts, BTC.id, 10**BTC.scale // 10_000),
        }
        self.has_faults, self._is_working, self._keepers = True, False, {}
        self.nodes = {
            n: Node(c, self._pause, lambda: self.has_faults) for n, c in self.chains.items()
        }
        self._kill_share = random.choice([0.002, 0.02])
        usual = {
            self.keep_wallets: 80,
            self.trade_coins: 20,
            self.mine: 20,
            self.deposit: 8,
            self.withdraw: 14,
            self.review: 10,
            self.retract: 1,
            self.restrict: 0.5,
            self.lift_restrictions: 3,
            self.change_fees: 1.5,
        }
        world.add_steps(usual, {self.forget_pool: 0.3, self.reorganise: 1.5, self.steal: 0.8})

    def open(self, sweeps_first):
        """Unless it sweeps first, the worker moves the opening coins later, among the faults."""
        self.world.report(notes.SwitchWithdrawals(paused=not sweeps_first))
        for name, chain in self.chains.items():
            tokens = tuple(_token(*each, n) for n, each in enumerate(self.tokens[name].items()))
            terms = False, CONFIRMATIONS, DEPOSIT_KEY, "hot", "warm", "cold", tokens, 200_000
            self.world.report(custody.ConfigureChain(custody.Chain(name, name, name, *terms)))
            for account in ACCOUNTS:
                self.world.report(custody.AssignAddress(name, account, self.address(account)))
            for asset, decimals in self.tokens[name].items():
                chain.receive(*[Output("hot", asset.id, 10 * WORTH[asset] * 10**decimals)] * 3)
        self.world.settle()
        self._catch_up()
        for account in ACCOUNTS:
            self.chains["evm"].receive(Output(self.address(account), USDT.id, 10 * WORTH[USDT]))
        self._catch_up()
        self.lift_restrictions()

    def repay_debts(self):
        if not (debts := self.referee.debts()):
            return
        for (account, asset_id), units in debts.items():
            for name, tokens in self.tokens.items():
                for asset in (each for each in tokens if each.id == asset_id):
                    atoms = units * 10 ** tokens[asset] // 10**asset.scale + 1
                    self.chains[name].receive(Output(self.address(account), asset_id, atoms))
        self._catch_up()

    def address(self, account):
        return _address(account)

    def come_to_rest(self):
        """With the faults over, what was signed is mined, and operators refund the rest."""
        for _ in range(12):
            self.world.settle()
            for each in self.referee.open_withdrawals():
                self.world.report(custody.ReviewWithdrawal(each.id, False, operator="ada"))
            self.world.report(
                notes.SwitchWithdrawals(paused=True)
            )  # So that nothing new is signed.
            self.world.settle()
            self._catch_up()
            if not self.referee.open_withdrawals():
                break
        self.world.settle()

    def _catch_up(self):
        self.has_faults = False
        self.world.choose_from({self.world.commit: 1, self.world.hurry: 1})
        for name, chain in self.chains.items():
            chain.fee_atoms = 0
            for _ in range(CONFIRMATIONS + 1):
                chain.mine()
            chain.fee_atoms = chain.usual_fee_atoms
            assert any(self._poll(name) for _ in range(20)), "the worker did not catch up"
        self.has_faults = True

    def _any_chain(self):
        return self.chains[self.random.choice(list(self.chains))]

    # The worker.

    def keep_wallets(self):
        if not self._is_working:
            self._poll(self._any_chain().kind)

    def _poll(self, name):
        self._is_working = True
        try:
            if name not in self._keepers:
                link, node = Link(self.world, self._pause), self.nodes[name]
                settings = _settings(name, self.tokens[name])
                chain = self.referee.chains[name]
                self._keepers[name] = Keeper(chain, settings, link, node, node, node)
            return self._keepers[name].poll(self.world.now_us)
        except Killed:
            self.world.counts["worker killed"] += 1
            self._keepers.pop(name, None)
        except (Halt, OSError):
            pass
        finally:
            self._is_working = False
        return False

    def _pause(self):
        if self.has_faults:
            self.world.step()
            if self.random.random() < self._kill_share:
                raise Killed

    # Customers and operators.

    def deposit(self):
        random, chain = self.random, self._any_chain()
        asset, decimals = random.choice(list(self.tokens[chain.kind].items()))
        accounts = random.choices(ACCOUNTS, k=random.choice([1, 1, 3]))
        most_atoms = WORTH[asset] * 10**decimals * random.choice([1, 8])
        chain.receive(
            *(Output(self.address(a), asset.id, random.randint(1, most_atoms)) for a in accounts)
        )

    def withdraw(self):
        random, model = self.random, self.world.observer.referee.model
        account = random.choice(ACCOUNTS)
        assets = [(name, asset) for name, tokens in self.tokens.items() for asset in tokens]
        owned = [each for each in assets if model.owned[account, each[1].id]]
        name, asset = random.choice(assets + 4 * owned)
        address = random.choice([f"home{account}", f"home{account}", "shop", REFUSER])
        units = random.choice([10, 25, 50, 100, 300]) * WORTH[asset] * 10**asset.scale // 100
        if random.random() < 0.15:  # All of it, which a transfer or an order may want too.
            units = model.available(account, asset.id)
            units -= units % 10**asset.scale
        self.world.offer(withdraw(custody.Withdraw(account, name, asset.id, units, address)))

    def trade_coins(self):
        random = self.random
        orders = [order for order in self.referee.orders.values() if order.market in COINS]
        if orders and random.random() < 0.3:
            order = random.choice(orders)
            self.world.offer(cancel(order.account, order.market, order.order_id))
        else:
            terms = (
                random.randint(0, 1),
                OrderType.LIMIT,
                random.randint(95, 105),
                random.randint(1, 20),
            )
            self.world.offer(place(random.choice(ACCOUNTS), random.choice(COINS), *terms))

    def review(self):
        random, found = self.random, self.referee.open_withdrawals()
        if found := [each for each in found if len(each.approvers) < each.approvals_needed]:
            each = random.choice(found)
            approves = random.random() < (0.5 if is_displaced(each) else 0.9)
            self.world.report(
                custody.ReviewWithdrawal(each.id, approves, operator=random.choice(OPERATORS))
            )

    def retract(self):
        if found := self.referee.open_withdrawals():
            each = self.random.choice(found)
            self.world.report(custody.CancelWithdrawal(each.terms.account, each.id))

    def restrict(self):
        account = self.random.choice(ACCOUNTS)
        blocking = custody.BlockAddress("shop", self.random.random() < 0.5)
        ranking = notes.ConfigureAccount(account, level=self.random.randint(0, 2))
        self.world.report(
            self.random.choice([blocking, ranking, notes.SwitchWithdrawals(paused=True)])
        )

    def lift_restrictions(self):
        if self.referee.is_paused:
            self.world.report(notes.SwitchWithdrawals(paused=False))

    # The chains.

    def mine(self):
        self.world.now_us += 10_000
        self._any_chain().mine()

    def change_fees(self):
        chain = self._any_chain()
        chain.fee_atoms = chain.usual_fee_atoms * self.random.choice([2, 2, 3, 4]) // 2

    def forget_pool(self):
        chain = self._any_chain()
        chain.pool = {name: tx for name, tx in chain.pool.items() if not tx.sources}

    def reorganise(self):
        chain, depth = self._any_chain(), self.random.choice([1, 3, 5, 8])
        if len(chain.blocks) - depth > CONFIRMATIONS + 2:  # The opening scan cannot be undone.
            chain.reorganise(depth)

    def steal(self):
        """A transaction that is not in the log takes the place of one that is."""
        chain = self._any_chain()
        if ours := [tx for tx in chain.pool.values() if tx.sources]:
            chain.displace(self.random.choice(ours))


@cache
def _address(account):
    return deposit_address(Node, DEPOSIT_KEY, account)


def _token(asset, decimals, number):
    whole = WORTH[asset] * 10**asset.scale
    limits = (6 * whole, 60 * whole), 2 * whole, 4 * whole
    return custody.Token(asset.id, decimals, "token" * number, whole // 100, whole // 10, *limits)


def _settings(kind, tokens):
    shares = {"hot_share": "0.35", "warm_share": "0.55", "min_sweep": "0.5"}
    stated = {
        asset.name: TokenSettings("0.01", "0.1", (1,), 0, 0, "token" * n, decimals, **shares)
        for n, (asset, decimals) in enumerate(tokens.items())
    }
    return ChainSettings(kind, stated, "http://127.0.0.1", stuck_blocks=2, poll_ms=10)
