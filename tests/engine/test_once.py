"""What may be asked for twice, and must happen once."""

from engine.admission.registry import KEPT_MOVES
from engine.admission.request import change_collateral, place
from schemas.codes import House, OrderType, Reason, Side, Wallet
from schemas.notes import CancelAll, Deposit, ListMarket, OpenAccount, SetCancelTimer
from schemas.perpetual_notes import FundInsurance
from tapeline.listing import DEFAULT_MARKETS
from tests.engine.pipeline import Pipeline
from tests.engine.test_alerts import NoReferee, reasons

BTC, USDT = 1, 2
TAKEN, REPEAT = Reason.NONE, Reason.ALREADY_EXISTS


def opened():
    pipeline = Pipeline(referee=NoReferee())
    assert not any(reasons(pipeline, *map(ListMarket, DEFAULT_MARKETS), OpenAccount()))
    return pipeline


def test_money_moves_once_for_each_key_across_a_restart():
    pipeline, deposit = opened(), Deposit(1, USDT, 100, "a")

    def insure(times):
        gifts = [change_collateral(FundInsurance(1, USDT, 60, "b")) for _ in range(times)]
        return [request.reason for request in pipeline.execute(*gifts)]

    assert reasons(pipeline, deposit, deposit) == insure(2) == [TAKEN, REPEAT]
    pipeline.restart()
    assert reasons(pipeline, deposit) == insure(1) == [REPEAT]
    balances = pipeline.view.balances
    assert balances.find(1, USDT).available_units == 40
    assert balances.find(House.INSURANCE, USDT, Wallet.FUTURES).available_units == 60


def test_only_the_latest_keys_are_kept():
    pipeline = opened()
    reasons(pipeline, *(Deposit(1, USDT, 1, str(key)) for key in range(KEPT_MOVES + 1)))
    assert reasons(pipeline, Deposit(1, USDT, 1, "1"), Deposit(1, USDT, 1, "0")) == [REPEAT, TAKEN]


def test_a_timer_whose_cancel_is_sent_early_does_not_go_off_too():
    pipeline, early = opened(), CancelAll(1, 0, Reason.CANCEL_TIMER)
    assert not any(reasons(pipeline, Deposit(1, BTC, 10**9), SetCancelTimer(1, 0, 10**7), early))
    pipeline.execute(place(1, 1, Side.SELL, OrderType.LIMIT, 10**7, 1000))
    pipeline.now_us += 10**8
    reasons(pipeline, OpenAccount())
    assert pipeline.view.orders[1].open_count(1) == 1
