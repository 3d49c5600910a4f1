"""What the session layer needs of the dialect that it carries."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from api.access import Credentials
from api.fix.codec import Message
from api.fix.shapes import Shape
from engine.admission.order_state import OrderState

if TYPE_CHECKING:
    from api.fix.session import Session


class Application(Protocol):
    """One session's. It lasts as long as the session, whether the client is connected or not."""

    def check_signer(self, signer: Credentials, address: str) -> None:
        """Raise `LogoutError` if this key of the account may not touch the session at all."""

    def on_logon(self, logon: Message) -> None:
        """Take the Logon's options, before it is answered. Raise to refuse it, and send nothing."""

    def on_message(self, message: Message) -> None:
        """One that is in sequence and has its shape. May raise `RejectError` or `LogoutError`.

        A possible repeat of an order, cancel or replace does not get here if a kept message has
        its ClOrdID. The view shows all that any gateway had answered when the message came.
        """

    def on_changes(self, changes: list[OrderState]) -> None:
        """One batch's changes to the account's orders. Each batch comes exactly once.

        What this sends and remembers is committed together with the batch's number. After a
        restart the view may be further on, so reports are made from the changes and the memory.
        """

    def on_disconnect(self) -> None:
        """The client has gone. If the gateway stops, this comes (perhaps again) on its restart."""


class Dialect(Protocol):
    @property
    def shapes(self) -> Mapping[str, Shape]:
        """By MsgType. The session layer refuses any other type."""

    @property
    def logon_tags(self) -> tuple[str, ...]:
        """The options that a Logon may have, besides the standard's."""

    def open(self, session: "Session") -> Application:
        """For a new session, or for one that a restart found in the store."""
