"""Text from outside, made fit for an alert, a remark or a line of the log."""

from schemas.notes import MAX_ALERT_LENGTH


def one_line(text: str, length: int = MAX_ALERT_LENGTH) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:length])
