"""What the risk flow sends to the sequencer."""

from msgspec import Struct

from schemas.desk_notes import Rehedge, ReviewDesk
from schemas.notes import Alert
from schemas.perpetual_notes import Liquidate, MarginCall

Nomination = Liquidate | MarginCall | Rehedge | ReviewDesk


class Findings(Struct, array_like=True):
    """What is still due after a note was lost is sent again."""

    term: int  # They hold for this term alone, so nothing from before a restart is acted on.
    notes: list[Nomination]
    # Every account has been looked at as of this batch and its time. 0 while some have not.
    seen_batch: int = 0
    seen_us: int = 0
    alerts: tuple[Alert, ...] = ()
