"""What the real wallet worker talks to in the simulation: its link, a node and a signer.

The worker blocks on each call, so each calls `pause`, in which the world goes on or kills it.
"""

from embit.bip32 import HDKey
from msgspec import msgpack
from msgspec.structs import replace

from connectors.chains.chain import (
    Blocks,
    CannotPay,
    Effect,
    Network,
    NodeUnavailable,
    Signed,
    Unsigned,
)
from connectors.signer.signer import Wallets
from engine.admission.request import operate
from tests.simulation.chains import Tx
from tests.simulation.observer import FROM_THE_SEQUENCER

DEPOSIT_KEY = HDKey.from_seed(bytes(32)).to_public().to_base58()


class Link:
    def __init__(self, world, pause):
        self._world, self._pause = world, pause

    def read(self, look):
        world = self._world
        self._pause()
        number = world.commands.synced
        world.wait_until(lambda: world.sequencer.is_ready and world.sequencer.view.number >= number)
        return look(world.sequencer.view.registry)

    def send(self, note):
        world, request = self._world, operate(msgpack.decode(msgpack.encode(note), type=type(note)))
        world.submit(request)
        self._pause()
        world.wait_until(lambda: request not in world.observer.pending)
        if not world.observer.was_answered(request) or request.reason in FROM_THE_SEQUENCER:
            raise OSError("the link was lost")
        return request.reason


class Node:
    """It is also the signer and the scheme, as nothing here is really signed."""

    def __init__(self, chain, pause, has_faults):
        self.chain, self.max_outputs = chain, chain.max_outputs
        self._pause, self._has_faults = pause, has_faults

    def network(self):
        return Network(self.chain.kind, is_public=False)

    def head_height(self):
        self._pause()
        return len(self.chain.blocks) - 1

    def block_hash(self, height):
        self._pause()
        return self.chain.blocks[height].hash if height < len(self.chain.blocks) else None

    def scan(self, vault, first_height, last_height):
        self._pause()
        parent, *blocks = self.chain.blocks[first_height - 1 : last_height + 1]
        found = (
            replace(seen, changes=tuple(c for c in seen.changes if vault.wallet_of(c.address)))
            for block in blocks
            for _, seen in block.mined
        )
        return Blocks(parent.hash, blocks[-1].hash, tuple(each for each in found if each.changes))

    def holdings(self, vault, addresses, height):
        return [c for c in self.chain.blocks[height].coins.values() if c.address in addresses]

    def draft(self, vault, sources, outputs):
        self._pause()
        return _unsigned(vault, self.chain.draft(vault, sources, outputs))

    def replace(self, vault, stuck):
        tx = Tx.read(stuck.raw)
        if tx.fee_atoms >= self.chain.fee_atoms:
            raise CannotPay("its fee is high enough")
        self.chain.counts["replaced"] += 1
        return _unsigned(vault, self.chain.outbid(tx))

    def is_mined(self, payment):
        return payment.claims[0] in self.chain.blocks[-1].used

    def broadcast(self, raw):
        self._pause()
        luck, tx = self.chain.random.random() if self._has_faults() else 1, Tx.read(raw)
        if not 0.1 < luck < 0.3:
            self.chain.pool[tx.hash] = tx
        self._pause()
        if luck < 0.2:
            raise NodeUnavailable("no answer")

    # The signer and the scheme.

    def wallets(self, name):
        return Wallets(DEPOSIT_KEY, "hot", "warm", "cold")

    def sign(self, unsigned, accounts):
        self._pause()
        return Signed(Tx.read(unsigned.body).hash, unsigned.body)

    @staticmethod
    def address_of(public_key):
        return public_key.hex()[:12]

    def effect(self, unsigned):
        tx = Tx.read(unsigned.body)
        return Effect(tx.outputs, tx.fee_atoms)


def _unsigned(vault, tx):
    return Unsigned(vault.chain.name, tx.raw, tx.sources, tx.claims)
