"""A real data folder with a custody history, in which the chain is played here."""

from engine.admission.request import operate, place, withdraw
from schemas.codes import OrderType, Side
from schemas.custody_notes import (
    AssignAddress,
    BlockAddress,
    CancelWithdrawal,
    Chain,
    ChainTransaction,
    CoinChange,
    ConfigureChain,
    DelayWithdrawal,
    Payment,
    ReportBroadcast,
    ReviewWithdrawal,
    RewindChain,
    ScanChain,
    ScanPart,
    SeePending,
    SetTotp,
    Token,
    Withdraw,
)
from schemas.notes import ConfigureAccount, Deposit, ListMarket
from schemas.specs import Asset, MarketRules, MarketSpec
from tests.audit.trading import Trading

ETH, USD, MARKET = 4, 5, 3
COIN, WEI = 10**8, 10**18  # One ether, in units and in atoms.
GAS = 21 * 10**12 + 1
SPEC = MarketSpec.from_text(
    Asset("ETH", 8), Asset("USD", 6), tick="1", lot="1", rules=MarketRules()
)
TOKENS = (
    Token(ETH, 18, "", COIN // 100, COIN // 10, (100 * COIN,), 3 * COIN, 4 * COIN),
    Token(USD, 6, "0xusd", 0, 1, (10**12,), 10**12, 10**12),
)
CHAIN = Chain("ETH", "evm", "31337", False, 2, "xpub", "hot", "warm", "cold", TOKENS, 0)


def change(address, atoms, asset=ETH, index=0):
    return CoinChange(f"{address}:{asset}", address, asset, str(atoms), index)


class CustodyTrading(Trading):
    def __init__(self, folder, chain=CHAIN, accounts=3):
        self.events, self.chain, self.nonce, self.ids = [], chain, 0, {}
        super().__init__(folder, accounts)
        self.act(ListMarket(SPEC))
        self.act(ConfigureChain(chain, operator="ada"))
        self.vault = self.view.registry.custody.vaults[chain.name]

    def act(self, *notes):
        self.send(*map(operate, notes))

    def send(self, *requests):
        self.run([requests])
        assert not any(request.reason for request in requests), [r.reason for r in requests]

    def mine(self, hash_, *changes, **terms):
        height = self.vault.scans[-1].height + 1 if self.vault.scans else 1
        transaction = ChainTransaction(hash_, height, changes, **terms)
        self.act(ScanChain("ETH", height, height, f"block-{hash_}", (transaction,)))

    def rewind(self, blocks):
        last = self.vault.scans[-1]
        self.act(RewindChain("ETH", last.height - blocks, last.block_hash))

    def ask(self, name, account, units):
        self.send(withdraw(Withdraw(account, "ETH", ETH, units, "0xout", name)))
        self.ids[name] = self.view.last_sequence
        return self.ids[name]

    def sign(self, hash_, *ids, purpose="withdrawal", operator=""):
        claims, spends = (f"hot:{self.nonce}",), (change("hot", GAS),)
        self.act(Payment("ETH", hash_, b"\xff", purpose, claims, spends, ids, operator=operator))

    def confirm(self, hash_, *changes, succeeded=True):
        terms = {"claims": (f"hot:{self.nonce}",), "fee_atoms": str(GAS), "succeeded": succeeded}
        self.mine(hash_, change("hot", -GAS), *changes, **terms)
        self.nonce += 1

    def _settle(self, batch):
        for events in super()._settle(batch):
            self.events.append(events)
            yield events


def eventful_custody(folder):
    """Every stage of a withdrawal, and a deposit that is reversed after some of it was sold."""
    it = CustodyTrading(folder)
    it.act(*(AssignAddress("ETH", account, f"a{account}") for account in (1, 2, 3)))
    it.act(
        BlockAddress("0xbad", True, operator="ada"),
        SetTotp(3, "n", operator="ada"),
        ConfigureAccount(1, level=2, operator="ada"),
        Deposit(3, USD, 500 * 10**6),
    )
    it.mine("fund", change("hot", 9 * WEI), change("cold", WEI))
    it.mine("d1", change("a1", 20 * WEI + 7), change("a1", 250 * 10**6, USD, 3))
    _withdrawals(it)
    it.mine("d2", change("a2", 3 * WEI))
    it.send(place(2, MARKET, Side.SELL, OrderType.LIMIT, 100, 1))
    it.send(place(3, MARKET, Side.BUY, OrderType.LIMIT, 100, 1))
    it.mine("d3", change("a3", WEI))
    it.rewind(2)
    it.mine("d3", change("a3", WEI))
    it.act(ScanPart("ETH", "part"))
    it.sign("move", purpose="refill", operator="ada")
    it.act(SeePending("ETH", (ChainTransaction("d4", 9, (change("a1", WEI // 2),)),), 9))
    return it


def _withdrawals(it):
    paid = it.ask("paid", 1, 5 * COIN)
    it.act(*(ReviewWithdrawal(paid, True, operator=name) for name in ("ada", "ida")))
    it.act(DelayWithdrawal(paid, "the hot wallet is short"))
    for hash_, is_known in [("slow", False), ("fast", True)]:
        it.sign(hash_, paid)
        it.act(ReportBroadcast("ETH", hash_, is_known))
    sent = change("hot", -499 * WEI // 100)
    it.confirm("fast", sent)
    failed = it.ask("failed", 1, COIN)
    it.act(*(ReviewWithdrawal(failed, True, operator=name) for name in ("ada", "ida")))
    it.sign("bad", failed)
    it.confirm("bad", succeeded=False)
    it.rewind(2)
    it.nonce = 0
    it.confirm("fast", sent)
    it.confirm("bad", succeeded=False)
    it.act(ReviewWithdrawal(it.ask("rejected", 1, COIN), False, "=no", operator="ida"))
    it.act(CancelWithdrawal(1, it.ask("canceled", 1, COIN)))
    it.act(ReviewWithdrawal(it.ask("waits", 1, 2 * COIN), True, operator="ada"))
