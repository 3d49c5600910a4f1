"""A vault with its keys and a connector, kept up by the engine's own bookkeeping."""

from coincurve import PrivateKey

from connectors.chains.chain import NodeLimits, Output
from connectors.chains.factory import node_of, scheme_for
from engine.custody.vault import Vault
from schemas.custody_notes import Booking, Chain, Payment, Token

COIN, TOKEN = 1, 2


class Custodian:
    def __init__(self, world, token=None, url=None, **limits):
        self.world, self.keys = world, {}
        self.one = 10**world.decimals
        tokens = [Token(COIN, world.decimals, "", 0, 1, (1,), 0, 0)]
        if token:
            tokens.append(Token(TOKEN, token.decimals, token.address, 0, 1, (1,), 0, 0))
        self.scheme = scheme_for(world.kind, world.network, tokens)
        self.node = node_of(world.kind, url or world.url, NodeLimits(**limits))
        self.hot, warm, cold = (self._new_address() for _ in range(3))
        terms = "test", world.kind, world.network, False, 1, "", self.hot, warm, cold
        self.vault = Vault(Chain(*terms, tuple(tokens)))
        self.height = world.height

    def _new_address(self):
        key = PrivateKey()
        address = self.scheme.address_of(key.public_key.format())
        self.keys[address] = key.secret
        return address

    def customer(self):
        address = self._new_address()
        self.vault.accounts[address] = len(self.vault.accounts) + 1
        return address

    def settle(self, blocks=1):
        """Mines, books what a scan finds, and checks the vault against the chain."""
        self.world.mine(blocks)
        first_height, self.height = self.height + 1, self.world.height
        found = self.node.scan(self.vault, first_height, self.height).transactions
        for each in found:
            ended = tuple(self.vault.rivals(each.claims))
            self.vault.book(Booking("test", each, (), (), COIN, 0, ended))
        assert self.holdings(self.height) == self.vault.coins
        return found

    def holdings(self, height):
        return {c.coin: c for c in self.node.holdings(self.vault, list(self.keys), height)}

    def fund(self, atoms):
        self.world.pay(self.hot, atoms)
        self.settle()

    def draft(self, to, atoms, asset=COIN, sources=None):
        return self.node.draft(self.vault, sources or [self.hot], [Output(to, asset, atoms)])

    def sign(self, unsigned, purpose="withdrawal"):
        signed = self.scheme.sign(unsigned, self.keys.__getitem__)
        terms = signed.hash, signed.raw, purpose, unsigned.claims, unsigned.sources
        payment = self.vault.payments[signed.hash] = Payment("test", *terms)
        return payment

    def send(self, unsigned, purpose="withdrawal"):
        payment = self.sign(unsigned, purpose)
        self.node.broadcast(payment.raw)
        return payment


def gains(transaction):
    return {(each.address, each.asset): int(each.atoms) for each in transaction.changes}
