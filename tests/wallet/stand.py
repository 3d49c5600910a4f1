"""The real engine, signer, node and keeper in one thread, so that a test takes each step itself."""

from collections import Counter
from decimal import Decimal
from unittest.mock import Mock

import msgspec

from connectors.chains.factory import node_of, scheme_of
from connectors.chains.settings import ChainSettings
from connectors.signer.addresses import deposit_address
from connectors.signer.keyring import Keyring
from connectors.signer.keystore import Seed
from connectors.signer.local import LocalSigner
from connectors.signer.policy import Policy
from connectors.signer.profile import Profile
from connectors.signer.settings import ChainLimits
from connectors.signer.tally import Tally
from connectors.wallet.keeper import Keeper, configure
from engine.admission.request import operate, withdraw
from flows.link.wire import write_request
from schemas.codes import Stage
from schemas.custody_notes import AssignAddress, Withdraw, Withdrawal
from schemas.note_codec import read_notes
from schemas.notes import ListMarket, OpenAccount
from schemas.specs import Asset, MarketRules, MarketSpec
from tests.engine.pipeline import Pipeline

COIN, USDT = "COIN", "USDT"
CONFIRMATIONS = 2
ALICE, BOB, CAROL = 1, 2, 3
RULES = {"fee": "0.01", "minimum": "0.02", "daily": [1000], "review": 1000}
ALL_HOT = {"hot_share": 1, "warm_share": 0}


class Stand:
    """Amounts are of whole coins. It is also its keeper's `Link`."""

    def __init__(self, daemon, *, token=None, url=None, shares=ALL_HOT, limits=None, **settings):
        self.daemon, self.token = daemon, token
        tokens = {COIN: RULES | shares}
        if token:
            tokens[USDT] = RULES | shares | {"contract": token.address, "decimals": token.decimals}
        stated = {"kind": daemon.kind, "tokens": tokens, "confirmations": CONFIRMATIONS}
        stated |= {"url_file": "unused", "new_address_wait_s": 0, "poll_ms": 10}
        self.settings = msgspec.convert(stated | settings, ChainSettings)
        self.node = node_of(daemon.kind, url or daemon.url, self.settings.node_limits)
        self.signer = self.new_signer(limits)
        self.pipeline = Pipeline(referee=Mock())
        self.registry = self.pipeline.view.registry
        market = Asset(COIN, 8), Asset(USDT, 8)
        self.act(ListMarket(MarketSpec.from_text(*market, tick="1", lot="1", rules=MarketRules())))
        self.act(OpenAccount(), OpenAccount(), OpenAccount())
        self.sent = []
        self.restart()
        self.vault = self.registry.custody.vaults["NET"]
        self.hot, self.warm, self.cold = (getattr(self.chain, w) for w in ("hot", "warm", "cold"))

    def new_signer(self, limits=None):
        profile = Profile(self.settings, self.daemon.network)
        policies = {"NET": Policy(profile, ChainLimits(**limits or {}))}
        colds = {"NET": Keyring(Seed("cold"), profile).cold}
        return LocalSigner(Seed("hot"), policies, colds, Tally(":memory:"))

    def restart(self):
        parts = self.settings, self, self.node, self.signer
        self.chain = configure("NET", *parts, is_sandbox=False)
        self.keeper = Keeper(self.chain, *parts)

    def read(self, look):
        return look(self.registry)

    def send(self, note):
        self.sent.append(note)
        request = operate(note)
        assert write_request(request), "the link would refuse it"
        self.pipeline.execute(request)
        return request.reason

    def act(self, *notes):
        self.pipeline.execute(*(requests := [operate(note) for note in notes]))
        assert not any(request.reason for request in requests)

    def poll(self):
        """Until it has caught up."""
        self.pipeline.wait(1_000_000)
        while not self.keeper.poll(self.pipeline.now_us):
            pass

    def confirm(self):
        self.daemon.mine(CONFIRMATIONS)
        self.poll()

    def settle(self):
        """Until nothing is on its way. The books must then be what the chain says, to the atom."""
        for _ in range(12):
            self.confirm()
            if not self.vault.payments:
                break
        assert not self.vault.payments
        booked = Counter()
        for coin in self.vault.coins.values():
            booked[coin.address, self.registry.catalog.assets[coin.asset].name] += int(coin.atoms)
        addresses = self.hot, self.warm, self.cold, *self.vault.accounts
        held = {(a, n): self._ledger(n).balance(a) for a in addresses for n in self.settings.tokens}
        assert Counter(held) == booked

    def address(self, account):
        if account not in self.vault.addresses:
            address = deposit_address(scheme_of(self.chain), self.chain.deposit_key, account)
            self.act(AssignAddress("NET", account, address))
        return self.vault.addresses[account]

    def pay(self, address, amount, asset=COIN):
        return self._ledger(asset).pay(address, self.atoms(amount, asset))

    def deposit(self, account, amount, asset=COIN):
        return self.pay(self.address(account), amount, asset)

    def withdraw(self, account, amount, asset=COIN, address=None):
        """Gives the address that it is for."""
        address = address or self.daemon.new_address()
        terms = Withdraw(account, "NET", self._id(asset), int(Decimal(amount) * 10**8), address)
        self.pipeline.execute(request := withdraw(terms))
        assert not request.reason
        return address

    def atoms(self, amount, asset=COIN):
        return int(Decimal(amount).scaleb(self._ledger(asset).decimals))

    def on_chain(self, address, asset=COIN):
        return Decimal(self._ledger(asset).balance(address)).scaleb(-self._ledger(asset).decimals)

    def balance(self, account, asset=COIN):
        """Available, and held."""
        funds = self.pipeline.view.balances.find(account, self._id(asset))
        units = (funds.available_units, funds.held_units) if funds else (0, 0)
        return tuple(Decimal(each).scaleb(-8) for each in units)

    def logged(self, kind):
        notes = (note for batch in self.pipeline.events for _, note in read_notes(batch.notes))
        return [note for note in notes if isinstance(note, kind)]

    def steps(self, address):
        return [step for step in self.logged(Withdrawal) if step.terms.address == address]

    def stages(self, address):
        return [step.stage for step in self.steps(address)]

    def delays(self, address):
        return [step.remark for step in self.steps(address) if step.stage == Stage.QUEUED]

    def alerts(self):
        return " | ".join(alert.message for alert in self.registry.alerts.values())

    def _id(self, asset):
        return self.registry.catalog.assets_by_name[asset].id

    def _ledger(self, asset):
        return self.token if asset == USDT else self.daemon


def opened(daemon, **terms):
    daemon.mine(CONFIRMATIONS)
    (stand := Stand(daemon, **terms)).poll()
    return stand


def funded(daemon, **terms):
    """Alice has 10 coins, and as much of any token, all swept."""
    stand = opened(daemon, **terms)
    for asset in stand.settings.tokens:
        stand.deposit(ALICE, 10, asset)
    if stand.token:
        stand.pay(stand.hot, 1)
    stand.settle()
    return stand
