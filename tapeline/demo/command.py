"""`tapeline demo`: a sandbox with live markets, and a funded key to trade on them."""

import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from msgspec import Struct, convert, json

from schemas.amounts import MAX_UNITS, format_units
from tapeline.admin import AdminClient, NewAccount
from tapeline.connect import ccxt_settings
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.listing import DEFAULT_MARKETS
from tapeline.plan import Config, Play, Traders
from tapeline.serve import serve

_QUOTE_FUNDS = 1_000_000
_BASE_FUNDS = {"BTC": 10, "ETH": 100}
_OTHER_BASE_FUNDS = 1000
_FUTURES_FUNDS = {"USDT": "100000"}


class _Symbol(Struct, rename="camel"):
    symbol: str
    base_asset: str
    quote_asset: str
    base_asset_precision: int
    quote_asset_precision: int


class _ExchangeInfo(Struct):
    symbols: list[_Symbol]


def file_to_play(path: Path | None, speed: float | None) -> Play | None:
    if speed is not None and (path is None or not 0.001 <= speed <= 1_000_000):
        raise UserError("--speed goes with --play, and is from 0.001 to 1000000")
    if path is None:
        return None
    if not path.is_file():  # Not a pipe, since a gateway that restarts reads it again.
        raise UserError(f"{path} is not a file")
    return Play(str(path.resolve()), speed or 1)


@contextmanager
def demo_folder(data: Path | None) -> Iterator[DataFolder]:
    with nullcontext(data) if data else TemporaryDirectory(prefix="tapeline-demo-") as root:
        yield DataFolder(Path(root).absolute())


def demo(data: Path | None, host: str, port: int, show: Traders | Play) -> None:
    with demo_folder(data) as folder:

        def welcome(url: str) -> None:
            symbols = _symbols(url)
            funds = _funds(symbols)
            margin = _FUTURES_FUNDS if isinstance(show, Traders) else {}
            terms = {"fund": funds, "fund_futures": margin}
            opened = AdminClient.as_owner(folder, url).call("POST", "/accounts", terms)
            listed = _listed(funds) + (f", and {_listed(margin)} for futures" if margin else "")
            place = shlex.quote(str(folder.root)) + ("" if data else " (removed when it stops)")
            print(_banner(url, place, convert(opened, NewAccount), listed, symbols[0]), flush=True)

        config = Config(DEFAULT_MARKETS if isinstance(show, Traders) else None)
        serve(folder, host, port, sandbox=True, config=config, demo=show, on_ready=welcome)


def _symbols(url: str) -> list[_Symbol]:
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("GET", "/api/v3/exchangeInfo")
        return json.decode(connection.getresponse().read(), type=_ExchangeInfo).symbols


def _funds(symbols: list[_Symbol]) -> dict[str, str]:
    """For the first few markets, as a played file may have thousands."""
    funds: dict[str, str] = {}
    for s in symbols[:10]:
        base_funds = _BASE_FUNDS.get(s.base_asset, _OTHER_BASE_FUNDS)
        for asset, amount, scale in (
            (s.quote_asset, _QUOTE_FUNDS, s.quote_asset_precision),
            (s.base_asset, base_funds, s.base_asset_precision),
        ):
            most_units = MAX_UNITS // 1000
            is_too_much = amount * 10**scale > most_units
            funds.setdefault(asset, format_units(most_units, scale) if is_too_much else str(amount))
    return funds


def _listed(funds: dict[str, str]) -> str:
    return ", ".join(f"{amount} {asset}" for asset, amount in funds.items())


def _banner(url: str, place: str, account: NewAccount, funds: str, s: _Symbol) -> str:
    return f"""\
Tapeline's demo is trading at {url}. Stop it with Ctrl-C.

  Data     {place}
  API key  {account.api_key}
  Secret   {account.secret}
  Funds    {funds}

Look at the book:

curl '{url}/api/v3/depth?symbol={s.symbol}&limit=5'

`tapeline connect` sets up other clients, also with --futures.
`tapeline sandbox` moves prices and injects faults.
Trade from Python, after `pip install ccxt`:

{ccxt_settings(url, (account.api_key, account.secret))}
print(exchange.create_market_buy_order("{s.base_asset}/{s.quote_asset}", 0.01)["average"])
print(exchange.fetch_balance()["total"])
"""
