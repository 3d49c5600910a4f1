"""The rows that scenarios of custody add, which scenarios/README.md describes."""

from fractions import Fraction
from functools import partialmethod

from engine.admission.request import withdraw
from schemas import custody_notes as custody
from schemas import notes
from schemas.codes import House, Stage, Wallet, names
from tests.engine.custody.referee import CustodyReferee
from tests.engine.perpetuals.scenario import PerpetualPipeline
from tests.engine.scenario import Scenario
from tests.engine.scenario_requests import UNKNOWN_ID, RequestRows
from tests.engine.scenario_text import code, expect, microseconds, steps, unit


class CustodyRows(RequestRows):
    """An account's deposit address is its name. Rows are about the chain that was named last."""

    def __init__(self, submit, pipeline):
        super().__init__(submit)
        self.accounts |= {"house": House.ON_CHAIN, "network": House.NETWORK_FEES}
        self._pipeline = pipeline
        self._chain, self._decimals = "", {}
        self._asked, self._block, self._mined = {}, [], {}
        self._scan_count = 0

    # Operators.

    def row_chain(self, name, *tokens, network=None, public="no", wait="0s", hot="hot", **rules):
        self._chain = name
        decimals = self._decimals[name] = {t.split(":")[0]: int(t.split(":")[1]) for t in tokens}
        listed = tuple(self._token(*each, n, **rules) for n, each in enumerate(decimals.items()))
        terms = network or name, public == "yes", 1, "key", hot, "warm", "cold", listed
        self._operate(
            custody.ConfigureChain(custody.Chain(name, "evm", *terms, microseconds(wait)))
        )

    def row_on(self, chain):
        self._chain = chain

    def _token(self, name, decimals, number, fee="0", least="1", daily="1000", review="1000,1000"):
        asset = self.assets[name]
        fee, least, *reviews = (self._units(n, name) for n in [fee, least, *review.split(",")])
        limits = tuple(self._units(each, name) for each in daily.split(","))
        contract = name.lower() if number else ""
        return custody.Token(asset.id, decimals, contract, fee, least, limits, *reviews)

    def row_rank(self, account, level):
        self._configure(account, level=int(level))

    def row_totp(self, account, state):
        self._operate(custody.SetTotp(self._account(account), {"on": "nonce", "off": ""}[state]))

    def _set_blocked(self, is_blocked, address):
        self._operate(custody.BlockAddress(address, is_blocked))

    row_block = partialmethod(_set_blocked, True)
    row_unblock = partialmethod(_set_blocked, False)

    def row_withdrawals(self, state):
        self._operate(notes.SwitchWithdrawals({"off": True, "on": False}[state]))

    def _review(self, approves, name, operator):
        self._operate(custody.ReviewWithdrawal(self.id_of(name), approves, operator=operator))

    row_approve = partialmethod(_review, True)
    row_reject = partialmethod(_review, False)

    # Customers.

    def row_address(self, account, address=None):
        self._operate(
            custody.AssignAddress(self._chain, self._account(account), address or account)
        )

    def row_withdraw(self, account, name, amount, asset, *, to="away", totp="0"):
        terms = self.assets[asset].id, self._units(amount, asset), to, name, int(totp)
        request = withdraw(custody.Withdraw(self._account(account), self._chain, *terms))
        self._asked.setdefault(name, []).append(self._submit(request))

    def row_retract(self, account, name):
        self._operate(custody.CancelWithdrawal(self._account(account), self.id_of(name)))

    # The wallet worker.

    def row_delay(self, name, remark):
        self._operate(custody.DelayWithdrawal(self.id_of(name), remark))

    def row_sign(self, name, *withdrawals, claims):
        purpose, ids = "withdrawal" if withdrawals else "sweep", tuple(map(self.id_of, withdrawals))
        self._operate(custody.Payment(self._chain, name, b"raw", purpose, _list(claims), (), ids))

    def row_report(self, name, outcome):
        is_known = {"known": True, "unknown": False}[outcome]
        self._operate(custody.ReportBroadcast(self._chain, name, is_known))

    def row_tx(self, name, *moves, claims="", fee="0", reverts="no"):
        changes = tuple(map(self._change, moves[::3], moves[1::3], moves[2::3]))
        fee_atoms = self._atoms(fee, next(iter(self._decimals[self._chain])))
        self._mined[name] = name, changes, _list(claims), fee_atoms, reverts == "no"
        self._block.append(name)

    def row_scan(self, *, first=None, blocks="1"):
        scans = self._scans()
        first = int(first or (scans[-1].height + 1 if scans else 1))
        found = [self._mined[name] for name in self._block]
        found = tuple(custody.ChainTransaction(name, first, *rest) for name, *rest in found)
        self._block, self._scan_count = [], self._scan_count + 1
        height, block_hash = first + int(blocks) - 1, f"block{self._scan_count}"
        self._operate(custody.ScanChain(self._chain, first, height, block_hash, found))

    def row_mine(self, name, *moves, **terms):
        self.row_tx(name, *moves, **terms)
        self.row_scan()

    def row_again(self, *transactions, first=None):
        self._block += transactions
        self.row_scan(first=first)

    def row_rewind(self, blocks, *, tip=None):
        last = self._scans()[-1]
        height = last.height - int(blocks)
        self._operate(custody.RewindChain(self._chain, height, tip or last.block_hash))

    # Names and numbers.

    def id_of(self, name):
        taken = (each.note.id for each in self._asked.get(name, []) if not each.reason)
        return next(taken, UNKNOWN_ID)

    def _scans(self):
        vault = self._pipeline._admission._registry.custody.vaults.get(self._chain)
        return vault.scans if vault else []

    def _change(self, coin, amount, asset):
        address, atoms = coin.partition("/")[0], self._atoms(amount, asset)
        return custody.CoinChange(f"{coin}:{asset}", address, self.assets[asset].id, atoms)

    def _atoms(self, amount, asset):
        return str(steps(amount, Fraction(1, 10 ** self._decimals[self._chain].get(asset, 0))))

    def _units(self, amount, asset):
        return steps(amount, unit(self.assets[asset]))


def _list(text):
    return tuple(filter(None, text.split(",")))


class CustodyScenario(Scenario):
    def __init__(self, crashes):
        pipeline = PerpetualPipeline(crashes)
        self.referee = pipeline.referee = CustodyReferee()
        super().__init__(pipeline, lambda submit: CustodyRows(submit, pipeline))
        self._step_counts, self._alert_count = {}, 0

    def row_stages(self, name, *stages):
        found = self.referee.steps[self.rows.id_of(name)][self._step_counts.get(name, 0) :]
        self._step_counts[name] = self._step_counts.get(name, 0) + len(found)
        expect([names(Stage)[each.stage] for each in found], list(stages))

    def row_alerted(self, *findings):
        found, self._alert_count = (
            self.referee.alerts[self._alert_count :],
            len(self.referee.alerts),
        )
        expect([alert.key.partition(":")[0] for alert in found], list(findings))

    def row_frozen(self, *accounts):
        found = self.pipeline.view.registry.accounts
        expect([n for n, a in self.rows.accounts.items() if a > 0 and found[a].frozen], [*accounts])

    def row_owes(self, account, amount, asset):
        self._expect_minus(self.rows.accounts[account], Wallet.DEBT, amount, asset)

    def row_wallet(self, wallet, amount, asset):
        self._expect_minus(House.CUSTODY, code(Wallet, wallet), amount, asset)

    def _expect_minus(self, account, wallet, amount, asset):
        asset = self.rows.assets[asset]
        balance = self.pipeline.view.balances.find(account, asset.id, wallet)
        expect(-(balance.available_units if balance else 0) * unit(asset), Fraction(amount))
