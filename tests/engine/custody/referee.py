"""Custody's referee. It keeps its own books from the log, in exact fractions, and shares no logic.

It minds only spot wallets and custody's own, so it can run beside the referees of futures.
"""

from collections import Counter, defaultdict
from fractions import Fraction
from math import ceil, floor

from schemas import custody_notes as custody
from schemas import notes
from schemas.codes import Flag, House, Reason, Side, Stage, Status, Wallet
from schemas.layouts import BalanceUpdate, JournalLine, OrderEvent, Trade
from schemas.specs import DAY_US
from tests.engine.rows import commands_of, names, read_rows
from tests.engine.states import nonzero

OF_FUTURES = (Wallet.FUTURES, Wallet.ISOLATED)
MOVES_MONEY = custody.Booking | custody.Withdrawal | custody.CollectDebt


class CustodyReferee:
    def __init__(self):
        self.trades, self.alerts, self.seen = [], [], Counter()
        self.specs, self.scales, self.chains, self.owners = {}, {}, {}, {}
        self.orders, self._order_holds = {}, Counter()  # By order id.
        self.money = Counter()  # By account, asset and wallet.
        self.from_chains = Counter()  # What custody's notes have given each account of each asset.
        self.booked = {}  # Transactions, by chain and hash.
        self.payments = {}  # Every one that was ever logged, by hash.
        self.steps = defaultdict(list)  # Of each withdrawal.
        self.frozen, self.is_paused = set(), False
        self._blocked, self._levels, self._paid_to = set(), Counter(), set()
        self._states = [self._state()]

    def check(self, batch, events):
        lines, entries = defaultdict(list), Counter()
        for line in read_rows(JournalLine, events.journal):
            lines[line.sequence].append(line)
            entries[line.entry, line.asset] += line.amount_units
        assert not any(entries.values()), "an entry does not sum to zero"
        commands = commands_of(batch)
        for command in commands:
            if command.note is not None:
                self._follow_note(command.note, command.time_us)
            for line in lines[command.sequence]:
                self._post(line, command.note)
        for event in read_rows(OrderEvent, events.orders):
            self._follow_order(event)
        self.trades += read_rows(Trade, events.trades)
        if any(isinstance(command.note, MOVES_MONEY) for command in commands):
            self._check_money()
        self._states.append(self._state() if commands else self._states[-1])

    def check_view(self, view):
        rows = read_rows(BalanceUpdate, view.balances.save())
        rows = {(r.account, r.asset, r.wallet): r for r in rows if r.wallet not in OF_FUTURES}
        found = {
            "money": {key: row.available_units + row.held_units for key, row in rows.items()},
            "holds": {key: row.held_units for key, row in rows.items()},
            "debts": view.registry.custody.debts_units,
        }
        for name, expected in self._states[view.number].items():
            assert nonzero(found[name]) == expected, f"the view has other {name}"

    def check_answer(self, request, command):
        if isinstance(command.note, notes.Refusal) and command.note.reason != Reason.REPEAT:
            assert request.reason == command.note.reason

    def units(self, chain, asset, atoms):
        decimals = self.token(chain, asset).decimals
        return Fraction(int(atoms), 10**decimals) * 10 ** self.scales[asset]

    def token(self, chain, asset):
        return next(each for each in self.chains[chain].tokens if each.asset == asset)

    def withdrawals(self, *stages):
        return [steps[-1] for steps in self.steps.values() if steps[-1].stage in stages]

    def open_withdrawals(self):
        return self.withdrawals(*names(Stage).keys() - {Stage.CONFIRMED, Stage.REFUNDED})

    def debts(self):
        money = self.money.items()
        return nonzero({key[:2]: -units for key, units in money if key[2] == Wallet.DEBT})

    def _state(self):
        holds = Counter()
        for order in self.orders.values():
            spec = self.specs[order.market]
            asset = spec.quote if order.side == Side.BUY else spec.base
            holds[order.account, asset.id, Wallet.SPOT] += self._order_holds[order.order_id]
        for each in self.open_withdrawals():
            holds[each.terms.account, each.terms.asset, Wallet.SPOT] += each.terms.amount_units
        return {"money": nonzero(self.money), "holds": nonzero(holds), "debts": self.debts()}

    def _post(self, line, note):
        if line.wallet not in OF_FUTURES:
            self.money[line.account, line.asset, line.wallet] += line.amount_units
        if line.account > 0 and isinstance(note, MOVES_MONEY):
            self.from_chains[line.account, line.asset] += line.amount_units

    def _follow_order(self, event):
        if event.flags & Flag.PERPETUAL or not event.quantity_lots:
            return
        self.orders[event.order_id] = event
        self._order_holds[event.order_id] += event.hold_change_units
        if event.status >= Status.FILLED:
            del self.orders[event.order_id]
            assert self._order_holds.pop(event.order_id) == 0, "an ended order still holds"

    def _follow_note(self, note, now_us):
        match note:
            case notes.ListMarket(spec):
                self.specs[spec.id] = spec
                self.scales |= {asset.id: asset.scale for asset in (spec.base, spec.quote)}
            case notes.ConfigureAccount(account):
                if note.frozen is not None:
                    (self.frozen.add if note.frozen else self.frozen.discard)(account)
                    self.seen["frozen" if note.frozen else "unfrozen"] += 1
                self._levels[account] = self._levels[account] if note.level is None else note.level
            case notes.Alert():
                self.alerts.append(note)
                self.seen["alert of a stranger"] += note.key.startswith("stranger")
                self.is_paused |= note.pauses_withdrawals
            case notes.SwitchWithdrawals(paused):
                self.is_paused = paused
            case notes.Refusal():
                self.seen[f"refused {names(Reason)[note.reason]}"] += 1
            case _:
                self._follow_custody(note, now_us)

    def _follow_custody(self, note, now_us):
        match note:
            case custody.ConfigureChain(chain):
                self.chains[chain.name] = chain
            case custody.AssignAddress(chain, account, address):
                self.owners[chain, address] = account
            case custody.BlockAddress(address, is_blocked):
                (self._blocked.add if is_blocked else self._blocked.discard)(address)
            case custody.Payment():
                self.payments[note.hash] = note
                self.seen[f"signed {note.purpose}"] += 1
            case custody.Booking(chain, transaction) if note.is_reversal:
                assert self.booked.pop((chain, transaction.hash)) == transaction
                self.seen["reversed a deposit" if note.credits else "reversed another"] += 1
            case custody.Booking(chain, transaction):
                assert (chain, transaction.hash) not in self.booked, "booked twice"
                self.booked[chain, transaction.hash] = transaction
            case custody.Withdrawal():
                steps = self.steps[note.id]
                if note.stage == Stage.SIGNED and steps[-1].stage < Stage.SIGNED:
                    self._check_signing(steps, note, now_us)
                steps.append(note)
                self.seen[f"stage {names(Stage)[note.stage]}"] += 1
                if note.stage == Stage.RESERVED:
                    self._check_request(note, now_us)
                elif note.stage == Stage.CONFIRMED:
                    self._paid_to.add((note.terms.account, note.terms.address))

    def _check_request(self, step, now_us):
        terms = step.terms
        token, chain = self.token(terms.chain, terms.asset), self.chains[terms.chain]
        today = sum(
            each.terms.amount_units
            for each in self.withdrawals(*names(Stage).keys() - {Stage.REFUNDED})
            if (each.terms.account, each.terms.asset) == (terms.account, terms.asset)
            if each.requested_us // DAY_US == now_us // DAY_US
        )
        assert today <= token.daily_units[: self._levels[terms.account] + 1][-1], "over the limit"
        reviews = (today >= token.review_units) + (today >= token.second_review_units)
        is_new = (terms.account, terms.address) not in self._paid_to
        assert step.approvals_needed == reviews, "a review was dodged"
        assert step.not_before_us == now_us + is_new * chain.new_address_wait_us
        self._check_standing(terms)

    def _check_signing(self, steps, step, now_us):
        if step.transaction == steps[-1].transaction or step.remark:
            return  # A reorganisation has brought its payment back.
        approvers = {each.operator for each in steps if each.stage == Stage.APPROVED}
        assert len(approvers) >= steps[0].approvals_needed, "signed without its approvals"
        assert now_us >= steps[0].not_before_us, "signed before its time"
        self._check_standing(step.terms)

    def _check_standing(self, terms):
        assert not self.is_paused
        assert terms.address not in self._blocked
        assert terms.account not in self.frozen | {account for account, _ in self.debts()}

    def _check_money(self):
        due, held, fees = Counter(), Counter(), Counter()
        for (name, _), transaction in self.booked.items():
            chain = self.chains[name]
            wallets = {chain.hot: Wallet.HOT, chain.warm: Wallet.WARM, chain.cold: Wallet.COLD}
            coin = chain.tokens[0].asset
            fees[coin] += ceil(self.units(name, coin, transaction.fee_atoms))
            is_gift = all(int(each.atoms) >= 0 for each in transaction.changes)
            for change in transaction.changes:
                units = self.units(name, change.asset, change.atoms)
                held[name, change.asset, wallets.get(change.address, Wallet.DEPOSITS)] += units
                if is_gift and not transaction.claims and change.address not in wallets:
                    due[self.owners[name, change.address], change.asset] += floor(units)
        for each in self.withdrawals(Stage.CONFIRMED):
            due[each.terms.account, each.terms.asset] -= each.terms.amount_units
            assert each.id in self.payments[each.transaction].withdrawals, "confirmed unpaid"
            assert self.booked[each.terms.chain, each.transaction].succeeded
        assert nonzero(self.from_chains) == nonzero(due), "customers were given other amounts"
        expected = Counter({(House.NETWORK_FEES, a, Wallet.SPOT): -u for a, u in fees.items()})
        for (_, asset, wallet), units in held.items():
            expected[House.CUSTODY, asset, wallet] -= floor(units)
        found = {
            (account, asset, wallet): units
            for (account, asset, wallet), units in self.money.items()
            if account == House.NETWORK_FEES or wallet >= Wallet.DEPOSITS
        }
        assert nonzero(found) == nonzero(expected), "the ledger's wallets are not the coins"
        assert all(units > 0 for units in self.debts().values()), "a debt was overpaid"
