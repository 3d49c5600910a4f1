"""The ways in which the session layer says no."""

from enum import IntEnum


class Fault(IntEnum):
    """SessionRejectReason (373)."""

    INVALID_TAG_NUMBER = 0
    REQUIRED_TAG_MISSING = 1
    TAG_NOT_DEFINED_FOR_THIS_MESSAGE_TYPE = 2
    TAG_WITHOUT_A_VALUE = 4
    VALUE_IS_INCORRECT = 5
    INCORRECT_DATA_FORMAT = 6
    COMP_ID_PROBLEM = 9
    SENDING_TIME_ACCURACY_PROBLEM = 10
    INVALID_MESSAGE_TYPE = 11
    TAG_APPEARS_MORE_THAN_ONCE = 13
    TAG_OUT_OF_REQUIRED_ORDER = 14
    GROUP_FIELDS_OUT_OF_ORDER = 15
    INCORRECT_GROUP_COUNT = 16
    OTHER = 99


class RejectError(Exception):
    """Answered with a Reject (3). The message's number is used up, and the session goes on."""

    def __init__(self, fault: Fault, tag: str = "", text: str = "") -> None:
        words = fault.name.replace("_", " ").capitalize()
        super().__init__(text or (f"{words}: {tag}" if tag else words))
        self.fault = fault
        self.tag = tag


class LogoutError(Exception):
    """Ends the connection, with this text in a Logout (5)."""
