"""A call's parameters, whatever carried them, read as values that the engine can hold."""

import re
from collections.abc import Callable, Mapping
from typing import TypedDict, TypeVar

from api.binance import errors
from api.binance.errors import BinanceError, Failure
from api.listing import Listing
from api.service import RefusedError
from schemas.amounts import TooPreciseError, parse_units
from schemas.codes import Reason
from schemas.markets import Market
from sinks.history_sql import MAX_LIMIT

T = TypeVar("T")

_INTEGER = re.compile("^[0-9]{1,18}$")  # So that it fits 64 bits.
_DECIMAL_RANGE = r"^([0-9]{1,20})(\.[0-9]{1,20})?$"
_CLIENT_ID = re.compile("^[a-zA-Z0-9._:/-]{1,36}$")
_FLAGS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_FIRST_TIME_US = 10**14  # As microseconds this is in 1973, and as milliseconds in 5138.


class Page(TypedDict):
    start_ms: int | None
    end_ms: int | None
    limit: int


class Params(dict[str, str]):
    """Each value as the client wrote it. An empty one counts as not sent."""

    def required(self, name: str) -> str:
        text = self.get(name)
        if not text:
            raise BinanceError(errors.MISSING.about(name))
        return text

    def refuse(self, failure: Failure, *names: str) -> None:
        """Fail if any of these was sent."""
        for name in names:
            if self.get(name):
                raise BinanceError(failure.about(name))

    def choice(
        self,
        name: str,
        choices: Mapping[str, T],
        default: str = "",
        failure: Failure = errors.BAD_VALUE,
    ) -> T:
        text = self.get(name) or default or self.required(name)
        if text not in choices:
            raise BinanceError(failure.about(name))
        return choices[text]

    def flag(self, name: str) -> bool:
        return self.choice(name, _FLAGS, "false")

    def integer(self, name: str) -> int | None:
        text = self._matching(name, _INTEGER)
        return int(text) if text else None

    def limit(self, default: int, most: int) -> int:
        limit = self.integer("limit")
        if limit == 0:
            raise BinanceError(errors.BAD_VALUE.about("limit"))
        return min(limit or default, most)

    def time_ms(self, name: str) -> int | None:
        """A time that was sent in milliseconds or in microseconds."""
        time = self.integer(name)
        return time // 1000 if time is not None and time >= _FIRST_TIME_US else time

    def client_id(self, name: str) -> str:
        return self._matching(name, _CLIENT_ID)

    def market(self, listing: Listing) -> Market:
        market = listing.find(self.required("symbol"))
        if market is None:
            raise RefusedError(Reason.UNKNOWN_MARKET)
        return market

    def market_if_sent(self, listing: Listing) -> Market | None:
        return self.market(listing) if self.get("symbol") else None

    def page(self, usual_limit: int) -> Page:
        """The bounds of a query of history."""
        start_ms, end_ms = self.time_ms("startTime"), self.time_ms("endTime")
        return Page(start_ms=start_ms, end_ms=end_ms, limit=self.limit(usual_limit, MAX_LIMIT))

    def units(self, name: str, scale: int) -> int:
        try:
            return parse_units(self.required(name), scale)
        except TooPreciseError:
            raise BinanceError(errors.TOO_PRECISE.about(name)) from None
        except ValueError:
            raise BinanceError(errors.ILLEGAL_CHARACTERS.about(name, _DECIMAL_RANGE)) from None

    def price_ticks(self, name: str, market: Market) -> int:
        return self._steps(name, market.parse_price, market.spec.quote.scale, Reason.BAD_PRICE)

    def lots(self, name: str, market: Market) -> int:
        return self._steps(name, market.parse_quantity, market.spec.base.scale, Reason.BAD_QUANTITY)

    def _steps(self, name: str, parse: Callable[[str], int], scale: int, off_filter: int) -> int:
        try:
            return parse(self.required(name))
        except (ValueError, OverflowError):
            self.units(name, scale)  # Text that is no amount of the asset has errors of its own.
            raise RefusedError(off_filter) from None

    def _matching(self, name: str, pattern: re.Pattern[str]) -> str:
        text = self.get(name, "")
        if text and not pattern.fullmatch(text):
            raise BinanceError(errors.ILLEGAL_CHARACTERS.about(name, pattern.pattern))
        return text
