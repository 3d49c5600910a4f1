"""Alerts in admission, and in a view's snapshot."""

from engine.admission.registry import KEPT_ALERTS
from schemas.codes import Reason
from schemas.notes import Alert, SwitchWithdrawals
from tests.engine.pipeline import Pipeline, reasons


class NoReferee:
    """The model knows nothing of alerts."""

    check = check_view = check_answer = staticmethod(lambda *_: None)


def test_a_finding_is_logged_once_and_only_an_operator_resumes():
    pipeline, grave = Pipeline(referee=NoReferee()), Alert("a", "b", "c", pauses_withdrawals=True)
    assert reasons(pipeline, grave, grave) == [Reason.NONE, Reason.ALREADY_EXISTS]
    reasons(pipeline, *(Alert("mild", str(key), "") for key in range(KEPT_ALERTS)))
    pipeline.restart()
    assert len(pipeline.view.registry.alerts) == KEPT_ALERTS
    assert pipeline.view.registry.withdrawals.paused
    assert reasons(pipeline, grave, SwitchWithdrawals(paused=False)) == [Reason.NONE] * 2
    pipeline.restart()
    assert reasons(pipeline, grave) == [Reason.ALREADY_EXISTS]
    assert not pipeline.view.registry.withdrawals.paused


def test_a_malformed_alert_is_refused():
    texts = [Alert("a", "b", "two\nlines"), Alert("a", "b" * 501, "")]
    unknown = [Alert("a", "b", "", account=9), Alert("a", "b", "", market=9)]
    expected = [Reason.BAD_TERMS] * 2 + [Reason.UNKNOWN_ACCOUNT, Reason.UNKNOWN_MARKET]
    assert reasons(Pipeline(referee=NoReferee()), *texts, *unknown) == expected
