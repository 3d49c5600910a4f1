"""Whether a scan of the same blocks takes longer for 100,000 addresses than for 100."""

import time

from bench.measure import report
from bench.settings import ROUNDS, scaled
from tests.chains.custodian import Custodian
from tests.chains.nodes import Anvil, Litecoind

FEW, MANY = 100, scaled(100_000, 100)
_BLOCKS = 10
_PAYMENTS = 20  # In each block, and half of them to customers.
_ROUNDS = 2 * ROUNDS + 1


def run() -> None:
    for world in Anvil(), Litecoind():
        with world:
            token = world.deploy_token() if isinstance(world, Anvil) else None
            few, many = Custodian(world, token), Custodian(world, token)
            addresses = [world.new_address() for _ in range(MANY)]
            many.vault.accounts.update({address: n for n, address in enumerate(addresses, 1)})
            few.vault.accounts.update({address: n for n, address in enumerate(addresses[:FEW], 1)})
            customers = iter(addresses)
            for _ in range(_BLOCKS):
                for number in range(_PAYMENTS):
                    payer = token if token and number % 4 < 2 else world
                    payer.pay(next(customers) if number % 2 else world.new_address(), 10**6)
                world.mine()
            rounds = [(_block_ms(few), _block_ms(many)) for _ in range(_ROUNDS)]
        few_ms, many_ms = map(min, zip(*rounds, strict=True))
        shown = f"{many_ms:.1f} ms", f"{few_ms:.1f} ms", f"{many_ms / few_ms:.2f}x"
        case = f"{world.kind}, a block, {MANY:,} addresses"
        report("scan", case, *shown, f"1.2x that of {FEW}", many_ms <= 1.2 * few_ms)


def _block_ms(ours: Custodian) -> float:
    started = time.perf_counter()
    blocks = ours.node.scan(ours.vault, ours.height + 1, ours.height + _BLOCKS)
    took_ms = (time.perf_counter() - started) * 1000
    assert len(blocks.transactions) == _BLOCKS * _PAYMENTS // 2
    return took_ms / _BLOCKS
