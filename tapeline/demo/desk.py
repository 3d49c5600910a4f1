"""`tapeline demo --desk`: a dealer desk with customers, and a second exchange as its venue."""

import shlex
import signal
from pathlib import Path

from msgspec import convert

from api.admin.terms import MarketTerms
from tapeline.admin import AdminClient, NewAccount
from tapeline.demo.command import console_banner, demo_folder
from tapeline.demo.venue import local_venue
from tapeline.folder import DataFolder
from tapeline.identity import check_identity, establish_identity
from tapeline.listening import listen
from tapeline.lock import lock_folder
from tapeline.plan import Config, Customers
from tapeline.serve import serve

DEALER_MARKETS = [
    MarketTerms(base=coin, quote="USDT", tick="0.01", lot=lot, min_notional="5", coin=coin).spec({})
    for coin, lot in [("BTC", "0.00001"), ("ETH", "0.0001")]
]
_MARGIN = "100000"


def desk_demo(data: Path | None, host: str, port: int, fix_port: int | None, seed: int) -> None:
    # So that a start that is cut short is cleared up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with demo_folder(data) as folder:
        _claim(folder, host, port)
        with local_venue(DataFolder(folder.root / "venue"), seed) as venue:

            def welcome(url: str) -> None:
                terms = {"fund_futures": {"USDT": _MARGIN}}
                opened = AdminClient.as_owner(folder, url).call("POST", "/accounts", terms)
                account = convert(opened, NewAccount)
                print(_banner(url, venue.url, folder, account, is_kept=bool(data)), flush=True)

            config, show = Config(DEALER_MARKETS, desk=venue), Customers(seed)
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


def _claim(folder: DataFolder, host: str, port: int) -> None:
    """What `serve` would refuse is refused now, before the venue is put inside the folder."""
    check_identity(folder, sandbox=True)
    with lock_folder(folder), listen(host, port):
        establish_identity(folder, sandbox=True)


def _banner(
    url: str, venue_url: str, folder: DataFolder, account: NewAccount, *, is_kept: bool
) -> str:
    data, venue_data = (shlex.quote(str(root)) for root in (folder.root, folder.root / "venue"))
    return f"""\
Tapeline's desk is dealing at {url}. Stop it with Ctrl-C.

  Venue    {venue_url}, a second exchange that speaks Hyperliquid's protocol
  Data     {data}{"" if is_kept else " (removed when it stops)"}
  API key  {account.api_key}
  Secret   {account.secret}
  Funds    {_MARGIN} USDT for futures

The house fills orders of up to 10,000 USDT, and sends larger ones to the venue. It hedges half of
what its customers hold, once that passes 100,000. They buy now, and will soon sell. Try:

tapeline desk status --data {data}
tapeline sql --data {data} 'SELECT * FROM exposure ORDER BY time DESC LIMIT 20'
tapeline sandbox move BTCUSDT +1% --data {venue_data}
tapeline audit --data {data}
tapeline replay {data} --what-if hedge_ratio=80% --what-if hedge_from=500000
tapeline connect ccxt --futures --url {url}

{console_banner(folder, url)}"""
