"""Which fields a type of message has."""

from collections import Counter
from collections.abc import Iterable

from api.fix.codec import Message, is_number
from api.fix.rejects import Fault, RejectError

_HEADER = frozenset(
    {"35", "49", "56", "34", "52", "43", "97", "122", "369", "347", "90", "91", "212", "213"}
    | {"50", "57", "142", "143", "115", "116", "144", "128", "129", "145"}  # Routing, unused.
)
_TRAILER = frozenset({"93", "89"})


class Shape:
    """Tags of the body. Those in `repeating` belong to a group, and may come many times."""

    def __init__(
        self,
        required: Iterable[str] = (),
        optional: Iterable[str] = (),
        repeating: Iterable[str] = (),
    ) -> None:
        self._required = tuple(required)
        self._repeating = frozenset(repeating)
        self._allowed = _HEADER.union(_TRAILER, self._required, optional, self._repeating)
        self._passed: tuple[str, ...] = ()  # A client sends the same tags time after time.

    def check(self, message: Message) -> None:
        tags = tuple(message)
        if tags != self._passed or 2 * len(tags) != len(message.parts) or not all(message.parts):
            self._check_fields(message)
            self._passed = tags

    def _check_fields(self, message: Message) -> None:
        is_in_body = False
        for tag, value in message.pairs:
            if not is_number(tag) or tag.startswith("0"):
                raise RejectError(Fault.INVALID_TAG_NUMBER)
            if not value:
                raise RejectError(Fault.TAG_WITHOUT_A_VALUE, tag)
            if tag not in self._allowed:
                raise RejectError(Fault.TAG_NOT_DEFINED_FOR_THIS_MESSAGE_TYPE, tag)
            if is_in_body and tag in _HEADER:
                raise RejectError(Fault.TAG_OUT_OF_REQUIRED_ORDER, tag)
            is_in_body = tag not in _HEADER
        for tag, count in Counter(tag for tag, _ in message.pairs).items():
            if count > 1 and tag not in self._repeating:
                raise RejectError(Fault.TAG_APPEARS_MORE_THAN_ONCE, tag)
        for tag in self._required:
            if tag not in message:
                raise RejectError(Fault.REQUIRED_TAG_MISSING, tag)
