"""All that a gateway needs of the exchange behind it."""

from collections.abc import Callable
from typing import Protocol, TypeVar, runtime_checkable

from engine.admission.order_state import OrderState
from engine.admission.request import Request
from engine.admission.view import View
from schemas.batches import EventBatch

News = TypeVar("News")


class Exchange(Protocol):
    @property
    def view(self) -> View:
        """The state after the last event batch. It shows the effects of every answer given."""

    @property
    def is_ready(self) -> bool:
        """Whether requests are being admitted."""

    @property
    def problem(self) -> str:
        """Why requests are being refused, or else empty."""

    @property
    def unanswered_batches(self) -> int:
        """How many batches of commands are logged, and not yet in the view."""

    def submit(self, request: Request, on_answer: Callable[[Request], None]) -> None:
        """Send a request. `on_answer` is called once, perhaps at once, and must not raise."""

    async def execute(self, request: Request) -> Request:
        """Send a request, and return it with its answer."""

    @property
    def may_lag(self) -> bool:
        """Whether the view can lack what another gateway has answered."""

    def when_current(self, on_current: Callable[[bool], None]) -> None:
        """Call back once the view shows all that any gateway has answered by now.

        The argument is false if that could not be brought about. Calls come in the order asked.
        """

    def listen(self, listener: Callable[[EventBatch, list[OrderState]], None]) -> None:
        """Be told of each event batch and its changes to orders, once the view has taken it."""


@runtime_checkable
class Bulletins(Protocol):
    """What an exchange also has if there can be other gateways."""

    def publish(self, news: object) -> None:
        """Tell the other gateways, if they can be reached."""

    def subscribe(self, kind: type[News], on_news: Callable[[News], None]) -> None:
        """Be told of what the sequencer or another gateway publishes."""
