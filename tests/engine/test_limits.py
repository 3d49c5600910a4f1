"""Limits that take too many requests for a table."""

from random import Random

from engine.admission.account_orders import MAX_ENDED_CLIENT_IDS
from engine.admission.admission import MAX_WAITING
from engine.admission.request import cancel, operate, place
from engine.admission.view import View
from schemas.codes import OrderType, Reason, Side, Status
from schemas.notes import Conditions, Deposit, IssueKey, RevokeKey
from tests.engine.pipeline import opened


def test_a_book_stays_right_while_thousands_of_levels_come_and_go_behind_the_best():
    """A ladder keeps emptied levels until there are thousands, then sweeps them out."""
    pipeline, random = opened(), Random(0)
    pipeline.execute(operate(Deposit(1, 1, 10**6)), operate(Deposit(2, 2, 10**9)))
    pipeline.execute(place(1, 1, Side.SELL, OrderType.LIMIT, 20, 1))
    prices = random.sample(range(21, 20_000), 10_000)
    prices += random.sample(prices, 500)
    kept = []
    for start in range(0, len(prices), 150):
        asks = [place(1, 1, Side.SELL, OrderType.LIMIT, at, 1) for at in prices[start:][:150]]
        pipeline.execute(*asks)
        pipeline.execute(*(cancel(1, 1, ask.order_id) for ask in asks[1:]))
        kept.append(asks[0].price_ticks)

    [sweep] = pipeline.execute(place(2, 1, Side.BUY, OrderType.FOK, 20_000, len(kept) + 1))
    assert [fill.price_ticks for fill in sweep.fills] == [20, *sorted(kept)]


def test_an_account_has_a_bounded_queue_of_waiting_requests():
    pipeline = opened()
    too_dear = [place(1, 1, Side.BUY, OrderType.LIMIT, 999, 9) for _ in range(MAX_WAITING + 1)]
    pipeline.execute(operate(Deposit(2, 1, 1)), *too_dear)
    reasons = [request.reason for request in too_dear]
    assert reasons == [Reason.INSUFFICIENT_FUNDS] * MAX_WAITING + [Reason.TOO_MANY_WAITING]


def test_a_key_is_issued_once_to_a_known_account_and_survives_a_snapshot():
    pipeline = opened()
    keys = [IssueKey("k", 1), IssueKey("k", 2), IssueKey("other", 99)]
    reasons = [request.reason for request in pipeline.execute(*map(operate, keys))]
    assert reasons == [Reason.NONE, Reason.ALREADY_EXISTS, Reason.UNKNOWN_ACCOUNT]
    assert View(pipeline.view.snapshot()).registry.keys == {"k": keys[0]}


def test_an_accounts_keys_are_listed_in_order_until_they_are_revoked():
    pipeline = opened()
    keys = [IssueKey("c", 1), IssueKey("other", 2), IssueKey("b", 1), IssueKey("a", 1)]
    pipeline.execute(*map(operate, [*keys, RevokeKey("b"), RevokeKey("other")]))
    for view in pipeline.view, View(pipeline.view.snapshot()):
        assert [view.registry.keys_of(n) for n in (1, 2, 99)] == [[keys[0], keys[3]], [], []]


def test_an_account_keeps_its_newest_ended_client_ids_and_all_that_are_open():
    def order(name, order_type=OrderType.IOC):
        return place(1, 1, Side.BUY, order_type, 10, 2, name)

    pipeline = opened()
    [resting] = pipeline.execute(order("open", OrderType.LIMIT))
    ended = [pipeline.execute(order(f"n{n}"))[0] for n in range(MAX_ENDED_CLIENT_IDS + 1)]
    pipeline.restart()
    again = pipeline.execute(order("open", OrderType.LIMIT), order("n1"), order("n0"))
    assert [request.order_id for request in again[:2]] == [resting.order_id, ended[1].order_id]
    assert again[2].order_id > ended[-1].order_id
    assert pipeline.execute(order("n1"))[0].order_id > again[2].order_id


def test_expiries_that_fill_several_batches_all_go_before_the_next_order():
    pipeline = opened(max_batch_commands=2)
    for _ in range(7):
        pipeline.execute(
            place(1, 1, Side.SELL, OrderType.LIMIT, 10, 2, conditions=Conditions(expires_us=5))
        )
    pipeline.now_us = 5
    *expiries, buy = pipeline.execute(place(2, 1, Side.BUY, OrderType.IOC, 10, 2))
    assert [request.order.reason for request in expiries] == [Reason.TIME_UP] * 7
    assert (buy.order.status, buy.fills) == (Status.EXPIRED, [])
