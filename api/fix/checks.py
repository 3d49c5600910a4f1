"""What the dictionary asks of each request. A failure is answered with a session-level Reject."""

from api.fix.codec import Message
from api.fix.dictionary import Member
from api.fix.rejects import Fault, RejectError
from api.fix.shapes import Shape

MAX_NAME_LENGTH = 64

# Answers repeat these, and answers are kept.
_NAME_TAGS = frozenset(["11", "41", "55", "262", "320", "584", "790"])
_READERS = {"UTCTIMESTAMP": Message.time_ms, "INT": Message.integer, "BOOLEAN": Message.flag}


class RequestShape(Shape):
    """Values as well as tags, so that a request which must wait its turn cannot fail later."""

    def __init__(self, members: list[Member]) -> None:
        super().__init__(
            required=[member.field.tag for member in members if member.is_required],
            optional=[member.field.tag for member in members],
            repeating=[inner.field.tag for member in members for inner in member.group],
        )
        fields = [member.field for member in members]
        self._names = [field for field in fields if field.tag in _NAME_TAGS]
        self._choices = [(field.tag, field) for field in fields if field.values]
        self._readers = [(f.tag, _READERS[f.type]) for f in fields if f.type in _READERS]
        self._groups = [(m.field.tag, m.group[0].field.tag) for m in members if m.group]

    def check(self, message: Message) -> None:
        super().check(message)
        for field in self._names:
            if len(message.get(field.tag, "")) > MAX_NAME_LENGTH:
                text = f"{field.name} is over {MAX_NAME_LENGTH} characters"
                raise RejectError(Fault.VALUE_IS_INCORRECT, field.tag, text)
        for tag, field in self._choices:
            if tag in message and (value := message[tag]) not in field.values:
                is_list = field.type == "MULTIPLEVALUESTRING"
                if not (is_list and field.values.keys() >= set(value.split(" "))):
                    text = f"{field.name} must be one of {', '.join(field.values)}"
                    raise RejectError(Fault.VALUE_IS_INCORRECT, tag, text)
        for tag, read in self._readers:
            if tag in message:
                read(message, tag)
        for count_tag, first_tag in self._groups:
            if not message.group(count_tag, first_tag):
                raise RejectError(Fault.INCORRECT_GROUP_COUNT, count_tag)
