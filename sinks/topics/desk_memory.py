"""What the desk's messages need from earlier batches. It is saved with the publisher's place."""

from msgspec import Struct

from schemas.codes import Reason
from schemas.desk_notes import DeskSettings, Mode, VenueOrder


class Hedge(Struct):
    order: VenueOrder
    notional_units: int = 0
    fee_units: int = 0


class Liquidation(Struct):
    command_id: str
    asset: int
    symbols: list[str] = []
    profit_units: int = 0
    debt_units: int = 0


class DeskMemory(Struct):
    house_lots: dict[int, dict[int, int]] = {}  # By dealer market, then by house.
    hedges: dict[int, Hedge] = {}  # By venue order.
    liquidations: dict[int, Liquidation] = {}  # By account.
    chosen_mode: Mode = DeskSettings().mode
    rule: int = Reason.NONE

    @property
    def mode(self) -> Mode:
        return "HL_MODE" if self.rule else self.chosen_mode
