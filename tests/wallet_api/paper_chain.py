"""A wallet worker with no chain behind it: a test says what was mined."""

import asyncio
import secrets
import threading
from contextlib import suppress

from embit.bip32 import HDKey
from eth_utils import to_checksum_address

from engine.admission.request import operate
from flows.link.remote import RemoteExchange
from schemas.custody_notes import (
    Chain,
    ChainTransaction,
    CoinChange,
    ConfigureChain,
    Payment,
    RewindChain,
    ScanChain,
    SeePending,
    Token,
)
from tapeline.identity import read_master_key
from tests.running import eventually

UNITS, WEI = 10**8, 10**18
DEPOSIT_KEY = HDKey.from_seed(bytes(32)).to_public()


def new_address():
    return to_checksum_address(secrets.token_hex(20))


class PaperChain:
    """Lists ETH. One operator reviews from 10 ETH a day, and two from 20."""

    def __init__(self, exchange):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._wait(self._open(exchange.folder))
        eventually(lambda: self._remote.is_ready)
        catalog = self._remote.view.registry.catalog
        self.ether = eventually(lambda: catalog.assets_by_name.get("ETH")).id
        self.hot, self.contract = new_address(), new_address()
        rules = UNITS // 100, UNITS // 10, (50 * UNITS, 500 * UNITS), 10 * UNITS, 20 * UNITS
        tether = catalog.assets_by_name["USDT"].id
        tokens = Token(self.ether, 18, "", *rules), Token(tether, 6, self.contract, *rules)
        wallets = DEPOSIT_KEY.to_base58(), self.hot, new_address(), new_address()
        self.terms = Chain("ETH", "evm", "31337", False, 3, *wallets, tokens, 0)
        self.send(ConfigureChain(self.terms))
        self._vault = self._remote.view.registry.custody.vaults["ETH"]
        self.send(ScanChain("ETH", 0, 0, "genesis"))

    def close(self):
        self._wait(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def view(self):
        return self._remote.view

    @property
    def height(self):
        return self._vault.scans[-1].height

    def send(self, note):
        assert self._wait(self._remote.execute(operate(note))).reason == 0, note

    def transfer(self, address, wei):
        """A stranger's transaction, for the next block."""
        return ChainTransaction(_new_hash(), self.height + 1, (self._change(address, wei),))

    def see(self, *transactions, confirmations):
        self.send(SeePending("ETH", transactions, self.height + confirmations))

    def confirm(self, *transactions):
        self.send(ScanChain("ETH", self.height + 1, self.height + 1, _new_hash(), transactions))

    def undo_block(self):
        self.send(RewindChain("ETH", self.height - 1, self._vault.scans[-1].block_hash))

    def try_to_sign(self, withdrawal):
        """The payment, or else admission's reason for refusing it."""
        payment = Payment(
            "ETH", _new_hash(), b"", "withdrawal", (_new_hash(),), (), (int(withdrawal),)
        )
        return self._wait(self._remote.execute(operate(payment))).reason or payment

    def mine(self, payment, *, succeeded=True):
        step = self._remote.view.registry.custody.withdrawals.open[payment.withdrawals[0]]
        wei = (step.terms.amount_units - step.fee_units) * WEI // UNITS
        changes = (self._change(self.hot, -wei),) if succeeded else ()
        paid = ChainTransaction(
            payment.hash, self.height + 1, changes, payment.claims, "0", succeeded
        )
        self.confirm(self.transfer(self.hot, wei), paid) if succeeded else self.confirm(paid)

    def _change(self, address, wei):
        return CoinChange(f"{address}:ETH", address, self.ether, str(wei))

    def _wait(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop).result(60)

    async def _open(self, folder):
        key, checkpoint = read_master_key(folder), folder.root.parent / "paper.checkpoint"
        self._remote = await RemoteExchange.open(
            [folder.link_address], key, folder.events, checkpoint
        )
        self._running = asyncio.create_task(self._remote.run())

    async def _close(self):
        self._running.cancel()
        with suppress(asyncio.CancelledError):
            await self._running


def _new_hash():
    return "0x" + secrets.token_hex(32)
