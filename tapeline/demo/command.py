"""`tapeline demo`: a sandbox with live markets, and a funded key to trade on them."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from msgspec import Struct, convert, json

from api.admin.fields import plain
from api.sandbox.play_money import FUTURES_FUNDS, spot_funds_units
from schemas.specs import Asset
from tapeline.admin import AdminClient, NewAccount, owner_link
from tapeline.connect import ccxt_settings
from tapeline.demo.markets import DEMO_MARKETS
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.plan import Config, Play, Traders
from tapeline.serve import serve

_FUTURES_FUNDS = {"USDT": str(FUTURES_FUNDS)}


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


def demo(
    data: Path | None, host: str, port: int, fix_port: int | None, show: Traders | Play
) -> None:
    with demo_folder(data) as folder:

        def welcome(url: str) -> None:
            symbols = _symbols(url)
            funds = _funds(symbols)
            margin = _FUTURES_FUNDS if isinstance(show, Traders) else {}
            terms = {"fund": funds, "fund_futures": margin}
            opened = AdminClient.as_owner(folder, url).call("POST", "/accounts", terms)
            listed = _listed(funds) + (f", and {_listed(margin)} for futures" if margin else "")
            place = shlex.quote(str(folder.root)) + ("" if data else " (removed when it stops)")
            banner = _banner(url, place, convert(opened, NewAccount), listed, symbols[0])
            print(banner, console_banner(folder, url), sep="\n", flush=True)

        config = Config(DEMO_MARKETS if isinstance(show, Traders) else None)
        serve(
            folder,
            host,
            port,
            sandbox=True,
            config=config,
            demo=show,
            fix_port=fix_port,
            on_ready=welcome,
        )


def _symbols(url: str) -> list[_Symbol]:
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("GET", "/api/v3/exchangeInfo")
        return json.decode(connection.getresponse().read(), type=_ExchangeInfo).symbols


def _funds(symbols: list[_Symbol]) -> dict[str, str]:
    pairs = [
        (Asset(s.base_asset, s.base_asset_precision), Asset(s.quote_asset, s.quote_asset_precision))
        for s in symbols
    ]
    return {a.name: plain(units, a.scale) for a, units in spot_funds_units(pairs).items()}


def console_banner(folder: DataFolder, url: str) -> str:
    """The link is printed only to a terminal, since other output tends to be kept."""
    command = f"tapeline console --data {shlex.quote(str(folder.root))}"
    link = f"{owner_link(folder, url)}\n            It serves once." if sys.stdout.isatty() else ""
    return f"""\
Open the console, where one click gives a funded account:

  Console   {url}/console/
  Operator  {link + " For another: " if link else "For a link: "}{command}
"""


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
