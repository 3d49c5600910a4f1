"""Perpetuals' part of the world: traders, and a price feed and a risk flow that lag and crash."""

from collections import Counter, defaultdict

from librt.strings import BytesWriter
from msgspec.structs import replace

from engine.admission.request import change_collateral, operate, place
from engine.desk.watch import DeskWatch
from engine.risk.watchlist import CALL_AGAIN_US, RENOMINATE_US, Watchlist
from engine.surveillance.casebook import RESEND_US
from engine.surveillance.specs import Thresholds
from engine.surveillance.surveillance import Surveillance
from schemas import notes, perpetual_notes
from schemas.batches import EventBatch
from schemas.codes import Flag, House, OrderType, Phase, Reason, Side, Wallet
from schemas.note_codec import read_notes, write_note
from streams.log import Position
from tests.engine.custody.referee import OF_FUTURES
from tests.simulation.markets import ACCOUNTS, DEALT, DUST, START_TICKS, USDT
from tests.simulation.perpetual_flow import random_request, spoof
from tests.surveillance.market import all_due

_TOUCHY = Thresholds(
    window_s=30, max_alerts=2, wash_round_trips=1, spoof_multiple=1, spoof_repeats=1
)


def _may_owe(account, asset, wallet, market):
    """Dust may stay open at the venue, so a dealer market's settlement is the desk's too."""
    is_of_the_desk = House.DESK_PROFIT <= account <= House.DESK or market in DEALT
    return account == House.BAD_DEBT or (account < 0 and is_of_the_desk)


class Perpetuals:
    def __init__(self, world, auditor, is_calm):
        self.world, self.random, self.auditor, self.is_calm = world, world.random, auditor, is_calm
        self.index_ticks = dict(START_TICKS)
        self.feed_silent_until_us = self.risk_stalled_until_us = 0
        self.risk_snapshots = [(None, None)]
        self.noted_us = defaultdict(lambda: -(2**63))  # When each note was last sent.
        self.restart_risk()
        usual = {
            self.trade_perpetuals: 50,
            self.feed: 12,
            self.watch: 60,
            self.race: 10,
            self.spoof: 2,
            self.pass_time: 5,
            self.halt: 1,
            self.snapshot_risk: 3,
        }
        faults = {
            self.gap: 2,
            self.silence_feed: 0.1,
            self.stall_risk: 0.1,
            self.restart_risk: 1,
        }
        world.add_steps(usual, faults)

    def open(self):
        random = self.random
        for account in ACCOUNTS:
            self.world.submit(operate(notes.Deposit(account, DUST.id, 400 * 2**51)))
            for asset, most_units in (USDT, 4 * 10**6), (DUST, 2**51):
                self._ask(
                    perpetual_notes.Transfer(
                        account, asset.id, most_units // random.choice([1, 2, 10])
                    )
                )
            for market in START_TICKS:
                self._ask(
                    perpetual_notes.ConfigurePosition(account, market, None, random.random() < 0.4)
                )
        self._ask(perpetual_notes.FundInsurance(2, USDT.id, random.choice([1, 10**5, 10**6])))
        self.world.settle()

    def refresh(self):
        """Open the markets, at fresh prices."""
        self.feed_silent_until_us = self.risk_stalled_until_us = 0
        self.world.settle()
        for market, index_ticks in self.index_ticks.items():
            self.world.submit(operate(notes.ConfigureMarket(market, phase=Phase.TRADING)))
            self.world.submit(operate(perpetual_notes.SetMark(market, index_ticks)))
        self.world.settle()

    def is_anybody_failing(self):
        standings = self.auditor.standings[-1]
        return self.auditor.liquidating or any(s.equity < s.maintenance for s in standings)

    def check_calm(self):
        worst = min((each.equity for batch in self.auditor.standings for each in batch), default=0)
        assert worst >= 0, "an account went bankrupt with no move in price"
        assert not self.auditor.seen["deficit"], "the fund paid with no move in price"

    def check_alerts(self):
        """The log has each finding of an undisturbed run once, even if it was refused at first."""
        self.world.now_us += RESEND_US
        self.world.settle()
        self.watch()
        self.world.settle()
        calm, logged, reader = Surveillance(_TOUCHY), [], self.world.events.reader()
        while records := reader.read():
            events = EventBatch.decode(records[0].payload)
            rest = BytesWriter()
            for sequence, note in read_notes(events.notes):
                if isinstance(note, notes.Alert) and note.kind not in ("desk", "custody"):
                    logged.append(replace(note, time_us=0))
                else:
                    write_note(rest, sequence, note)
            calm.apply(replace(events, notes=rest.getvalue()))
        assert Counter(logged) == Counter(all_due(calm))
        self.world.counts.update(alert.kind for alert in logged)

    def close_positions(self):
        """On the books everybody meets at the mark."""
        model = self.auditor.model
        for (account, market), holding in list(model.holdings.items()):
            if holding.size:
                side = Side.SELL if holding.size > 0 else Side.BUY
                at_mark = OrderType.LIMIT, model.marks[market].mark_ticks
                terms = *((OrderType.MARKET, 0) if market in DEALT else at_mark), abs(holding.size)
                self.world.submit(place(account, market, side, *terms, flags=Flag.REDUCE_ONLY))
        self.world.settle()
        left = {market for (_, market), holding in model.holdings.items() if holding.size}
        assert left <= set(DEALT) or self.is_anybody_failing(), "somebody could not close"

    def cash_out(self):
        """Everybody takes all they have. Only bad debt or what the desk owes may stop them."""
        money = self.auditor.model.money
        for (account, asset, wallet, _), units in list(money.items()):
            if account > 0 and wallet == Wallet.FUTURES and units:
                pool = {
                    k: held for k, held in money.items() if k[1] == asset and k[2] in OF_FUTURES
                }
                pool_units = sum(pool.values())
                owed_units = -sum(held for key, held in pool.items() if _may_owe(*key))
                request = self._ask(perpetual_notes.Transfer(account, asset, -units))
                self.world.settle()
                assert units > 0, "a debt was left with nobody to pay it"
                assert request.reason == (Reason.UNBACKED if units > pool_units else Reason.NONE)
                assert units <= pool_units + owed_units, "money is missing"

    def _ask(self, note):
        self.world.submit(request := change_collateral(note))
        return request

    # Clients.

    def trade_perpetuals(self, account=None):
        account = account or self.random.choice(ACCOUNTS)
        for _ in range(self.random.choice([1, 1, 2, 4])):
            self.world.offer(random_request(self.random, self.auditor.model, account))

    def race(self):
        """Those below maintenance try whatever they can."""
        for each in self.auditor.standings[-1]:
            if each.equity < each.maintenance:
                self.trade_perpetuals(each.account)

    def spoof(self):
        for request in spoof(self.random, self.auditor.model, *self.random.sample(ACCOUNTS, 2)):
            self.world.offer(request)

    # Workers.

    def feed(self):
        for market, ticks in self.index_ticks.items() if self._is_fed() else ():
            most = 0 if self.is_calm else 0.003 if market in DEALT else 0.01
            ticks *= self.random.uniform(1 - most, 1 + most)
            self.index_ticks[market] = max(20, round(ticks))
            rate_e8 = self.random.randint(-50_000, 50_000) * (market in DEALT)
            self.world.report(
                perpetual_notes.SetMark(market, self.index_ticks[market], venue_rate_e8=rate_e8)
            )

    def watch(self):
        if self.world.now_us < self.risk_stalled_until_us:
            return
        while records := self.risk_reader.read():
            self.watchlist.apply(events := EventBatch.decode(records[0].payload))
            self.surveillance.apply(events)
        found = self.watchlist.nominations(2)
        while self.watchlist.has_more:
            found += self.watchlist.nominations(2)
        self._compare_with_a_full_scan(found)
        found += self.desk_watch.nominations(self.watchlist.time_us)
        found += self.desk_watch.alerts(self.watchlist.time_us)
        for note in found + self.surveillance.alerts():
            self.world.submit(operate(note))
        self.world.sequencer.report_risk(self.watchlist.time_us)

    def snapshot_risk(self):
        self.risk_snapshots.append((self.watchlist.snapshot(), self.surveillance.snapshot()))

    def _is_fed(self):
        return self.world.now_us >= self.feed_silent_until_us

    def _compare_with_a_full_scan(self, found):
        """A failing account that was nominated, or that could not trade, waits for one second."""
        now_us, number, due = self.watchlist.time_us, self.watchlist.number, {}
        for each in self.auditor.standings[number]:
            if each.account in self.auditor.locked[number]:
                continue
            if each.equity < each.maintenance and each.is_open and now_us <= each.fresh_until_us:
                due[perpetual_notes.Liquidate(each.account)] = RENOMINATE_US
            elif each.equity < each.maintenance:
                self._remember(perpetual_notes.Liquidate(each.account))
            elif each.equity * 80 < each.maintenance * 100:
                due[perpetual_notes.MarginCall(*each[:3])] = CALL_AGAIN_US
        assert set(found) <= set(due), "the watchlist named somebody who is not at risk"
        for note in found:
            self._remember(note)
        for note, again_us in due.items():
            is_waiting = (
                now_us < self.noted_us[perpetual_notes.Liquidate(note.account)] + RENOMINATE_US
            )
            assert is_waiting or now_us < self.noted_us[note] + again_us, f"{note} was missed"

    def _remember(self, note):
        self.noted_us[note] = max(self.watchlist.time_us, self.noted_us[note])

    # Faults.

    def gap(self):
        market = self.random.choice(list(self.index_ticks))
        if not self.is_calm:
            percent = self.random.choice([50, 90, 96, 98, 102, 104, 110, 150, 200])
            self.index_ticks[market] = max(20, self.index_ticks[market] * percent // 100)
            self.feed()

    def pass_time(self):
        self.world.now_us += self.random.randint(
            0, self.random.choice([500_000, 500_000, 2_500_000])
        )

    def halt(self):
        market = self.random.choice(list(self.index_ticks))
        phase = self.random.choice([Phase.TRADING] * 10 + [Phase.CANCEL_ONLY, Phase.HALTED])
        self.world.submit(operate(notes.ConfigureMarket(market, phase=phase)))

    def silence_feed(self):
        self.feed_silent_until_us = self.world.now_us + 25_000_000

    def stall_risk(self):
        self.risk_stalled_until_us = self.world.now_us + 10_000_000

    def restart_risk(self):
        margins, abuse = self.random.choice(self.risk_snapshots[-3:])
        self.watchlist, self.surveillance = Watchlist(margins), Surveillance(_TOUCHY, abuse)
        self.desk_watch = DeskWatch(self.watchlist.exposure)
        self.risk_reader = self.world.events.reader(Position(self.watchlist.number))
