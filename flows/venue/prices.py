"""The venue's books and marks. Only the latest of each waits, so there is no backlog."""

import asyncio

from connectors.hyperliquid.answers import Book, CoinContext
from connectors.hyperliquid.coin import Coin
from flows.venue.books import Books
from monitoring.clock import now_ms
from schemas.desk_notes import Quote
from schemas.perpetual_notes import SetMark

_RECENT_MS = 5_000


class Prices:
    def __init__(self, books: Books) -> None:
        self.coins: dict[str, Coin] = {}  # Those that have passed their checks, by name.
        self._books = books
        self._waiting: dict[tuple[type, int], Quote | SetMark] = {}
        self._quoted_us: dict[int, int] = {}  # By market.
        self._has_news = asyncio.Event()

    async def run(self) -> None:
        while True:
            await self._has_news.wait()
            self._has_news.clear()
            notes, self._waiting = self._waiting.values(), {}
            await asyncio.gather(*map(self._books.offer, notes))

    def hear_book(self, book: Book) -> None:
        if coin := self.coins.get(book.coin):
            quote = coin.quote(book)
            self._quoted_us[coin.market] = quote.time_us
            self._put(quote)

    def hear_context(self, context: CoinContext) -> None:
        """It bears no time, so it is believed only while the books beside it are recent."""
        coin = self.coins.get(context.coin)
        if coin is None or now_ms() - self._quoted_us.get(coin.market, 0) // 1000 > _RECENT_MS:
            return
        if mark := coin.mark(context.ctx):
            self._put(mark)

    def withdraw(self) -> None:
        """At the time of the last book, so that another worker's later one stands."""
        for market, time_us in self._quoted_us.items():
            self._put(Quote(market, (), (), time_us))
        self._quoted_us.clear()

    def _put(self, note: Quote | SetMark) -> None:
        self._waiting[type(note), note.market] = note
        self._has_news.set()
