"""Passwords and logins, as admission judges them."""

from engine.admission.request import operate
from schemas.codes import Reason
from schemas.custody_notes import SetTotp
from schemas.login_notes import MAX_LOGINS, SetPassword, StartLogin, UseLink, UseTotp
from schemas.notes import IssueOperatorKey, RevokeKey
from tests.engine.pipeline import opened
from tests.engine.test_signers import reasons


def test_a_login_and_its_key_end_on_time_across_a_restart():
    pipeline = opened()
    pipeline.execute(*[operate(StartLogin(key_id, 100, 1)) for key_id in "ab"])
    pipeline.restart()
    pipeline.execute(operate(RevokeKey("b")))
    pipeline.wait(99)
    registry = pipeline.view.registry
    assert ("a" in registry.keys, list(registry.logins.by_id)) == (True, ["a"])
    assert [request.note for request in pipeline.wait(1)] == [RevokeKey("a", operator="(expiry)")]
    assert ("a" in registry.keys, registry.logins.by_id) == (False, {})


def test_of_two_sign_ups_with_one_name_only_the_first_opens_an_account():
    pipeline = opened()
    account = len(pipeline.view.registry.accounts) + 1
    twins = [operate(SetPassword(0, "ada", sealed)) for sealed in "xy"]
    pipeline.execute(*twins)
    assert (twins[0].note.account, twins[1].reason) == (account, Reason.ALREADY_EXISTS)
    assert len(pipeline.view.registry.accounts) == account


def test_nothing_proved_with_an_old_password_outlives_it():
    pipeline, sign_up = opened(), operate(SetPassword(0, "ada", "x"))
    pipeline.execute(sign_up)
    account = sign_up.note.account
    change = SetPassword(account, "ada", "y", version=2)
    assert not any(reasons(pipeline, StartLogin("a", 100, account, 1), change))
    pipeline.restart()
    assert reasons(pipeline, StartLogin("b", 100, account, 1), change) == [Reason.UNKNOWN_KEY] * 2
    assert pipeline.view.registry.logins.of(account) == []


def test_one_login_too_many_ends_the_oldest():
    pipeline, key_ids = opened(), [f"login {n}" for n in range(MAX_LOGINS + 1)]
    pipeline.execute(*[operate(StartLogin(key_id, 100, 1)) for key_id in key_ids])
    assert list(pipeline.view.registry.logins.by_id) == key_ids[1:]


def test_an_operator_s_logins_need_their_key():
    pipeline, login = opened(), StartLogin("a", 100, operator_key="k")
    notes = IssueOperatorKey("k", "ida", ("viewer",)), login, StartLogin("b", 100), RevokeKey("k")
    assert reasons(pipeline, *notes, login) == [Reason.NONE] * 4 + [Reason.UNKNOWN_KEY]
    assert list(pipeline.view.registry.logins.by_id) == ["b"]


def test_a_code_and_a_link_serve_once():
    pipeline, uses = opened(), (UseTotp(1, 7), UseLink(7))
    assert not any(reasons(pipeline, SetTotp(1, "n"), *uses))
    pipeline.restart()
    assert reasons(pipeline, *uses) == [Reason.BAD_SECOND_FACTOR] * 2
    assert not any(reasons(pipeline, UseTotp(1, 8), UseLink(8)))
