"""Nonces, agents and deadlines, as admission judges them."""

from engine.admission.request import operate, place
from engine.admission.signers import KEPT_NONCES, MAX_AGENTS
from schemas.codes import OrderType, Reason, Side
from schemas.notes import AddSigner, Deposit, RevokeSigner, UseNonce
from tests.engine.pipeline import opened, reasons


def bid(lots=10):
    return place(1, 1, Side.BUY, OrderType.LIMIT, 10, lots)


def test_only_the_highest_nonces_are_kept_and_none_is_taken_twice():
    pipeline = opened()
    used = [UseNonce("a", 2 * n) for n in range(KEPT_NONCES + 1, 0, -1)]
    *accepted, lowest = reasons(pipeline, AddSigner("a", 1), *used)
    assert (any(accepted), lowest) == (False, Reason.NONCE_OUT_OF_RANGE)
    assert reasons(pipeline, UseNonce("a", 5)) == [Reason.NONE]
    pipeline.restart()
    assert all(reasons(pipeline, *used, UseNonce("a", 5)))
    assert reasons(pipeline, UseNonce("a", 7), UseNonce("a", 7)) == [Reason.NONE, Reason.NONCE_USED]


def test_a_request_falls_with_its_nonce():
    pipeline, first, second = opened(), bid(), bid()
    first.nonce = second.nonce = UseNonce("a", 1)
    pipeline.execute(operate(AddSigner("a", 1)), first, second)
    assert (first.order.is_open, second.reason) == (True, Reason.NONCE_USED)


def test_a_request_that_waited_past_its_deadline_is_refused():
    for waited_us, reason in [(10, Reason.NONE), (11, Reason.TOO_LATE)]:
        pipeline, order = opened(), bid(1000)
        order.deadline_us = pipeline.now_us + 10
        pipeline.admit(operate(Deposit(1, 2, 10**6)), order)  # It waits to see the deposit.
        pipeline.now_us += waited_us
        pipeline.drain()
        assert (order.reason, order.order is None) == (reason, bool(reason))


def test_an_address_that_has_gone_never_comes_back():
    pipeline = opened()
    first, second = (AddSigner(address, 1, True, "bot") for address in "ab")
    assert not any(reasons(pipeline, first, UseNonce("a", 1), first))
    assert reasons(pipeline, UseNonce("a", 1)) == [Reason.NONCE_USED]
    assert reasons(pipeline, AddSigner("a", 2, True, "bot")) == [Reason.ALREADY_EXISTS]
    assert not any(reasons(pipeline, second, RevokeSigner("b")))
    pipeline.restart()
    assert reasons(pipeline, first, second) == [Reason.ALREADY_EXISTS] * 2
    assert reasons(pipeline, UseNonce("a", 2), UseNonce("b", 2)) == [Reason.UNKNOWN_KEY] * 2


def test_agents_are_limited_and_expire():
    pipeline = opened()
    agents = [AddSigner(str(n), 1, True, str(n), 1000) for n in range(MAX_AGENTS)]
    extra = AddSigner("extra", 1, True)
    assert reasons(pipeline, *agents, extra) == [0] * MAX_AGENTS + [Reason.TOO_MANY_AGENTS]
    pipeline.wait(1000)
    assert reasons(pipeline, UseNonce("0", 1), extra) == [Reason.UNKNOWN_KEY, Reason.NONE]
