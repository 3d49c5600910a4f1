"""`tapeline connect`: settings that point a client at this exchange, and nowhere else.

The Python ones rewrite whatever addresses the client has, so those of a later release move too.
"""

import json
import re
from collections.abc import Callable
from functools import partial

from api.fix.dictionary import as_xml
from tapeline.errors import UserError

_URL = re.compile(r"https?://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?")
_FIX_URL = re.compile(r"tcp://([A-Za-z0-9.-]+):([0-9]{1,5})")
_KEY, _SECRET = 'os.environ.get("TAPELINE_API_KEY")', 'os.environ.get("TAPELINE_SECRET")'
# ccxt.pro takes a socket for a spot one only if its address has `/stream` in it.
_CCXT_SPOT_SOCKET = "/stream/ws"
_CCXT_PATHS = {
    "/api/v1": "v1",
    "/api/v3": "public private",
    "/sapi/v1": "sapi",
    "/sapi/v2": "sapiV2",
    "/sapi/v3": "sapiV3",
    "/sapi/v4": "sapiV4",
    "/fapi/v1": "fapiPublic fapiPrivate",
    "/fapi/v2": "fapiPublicV2 fapiPrivateV2",
    "/fapi/v3": "fapiPublicV3 fapiPrivateV3",
    "/dapi/v1": "dapiPublic dapiPrivate",
    "/dapi/v2": "dapiPrivateV2",
    "/eapi/v1": "eapiPublic eapiPrivate",
    "/papi/v1": "papi",
    "/papi/v2": "papiV2",
    "/futures/data": "fapiData dapiData",
}
_CCXT_SOCKET_PATHS = {
    _CCXT_SPOT_SOCKET: "spot margin",
    "/ws": "linear inverse",
    "/equity/ws": "stock",
    "/public/ws": "option",
    "/market/ws": "optionMarket",
    "/private/ws": "optionPrivate",
    "/pm/ws": "papi",
}
_CCXT_SOCKET_API_PATHS = {"/ws-api/v3": "spot", "/ws-fapi/v1": "linear", "/ws-dapi/v1": "inverse"}


def settings_for(client: str, url: str, *, futures: bool = False) -> str:
    if client in _FIX_CLIENTS:
        return _FIX_CLIENTS[client](url)
    clients, kind = (_FUTURES_CLIENTS, "futures clients") if futures else (_CLIENTS, "clients")
    if client not in clients:
        raise UserError(f"{client!r} is not one of the {kind}: {', '.join(clients | _FIX_CLIENTS)}")
    if not _URL.fullmatch(url := url.removesuffix("/")):
        raise UserError(f"--url takes an address such as http://127.0.0.1:8000, not {url!r}")
    return clients[client](url)


def ccxt_settings(
    url: str, keys: tuple[str, str] | None = None, module: str = "ccxt", name: str = "binance"
) -> str:
    key, secret = map(json.dumps, keys) if keys else (_KEY, _SECRET)
    return f"""\
import {module}{"" if keys else ", os"}
{_moving(url)}
exchange = {module}.{name}({{
    "apiKey": {key},
    "secret": {secret},
}})
urls = moved(exchange.urls["api"])
exchange.urls.update(api=urls, test=urls, demo=urls)"""


def _ccxt_pro(url: str, name: str = "binance") -> str:
    return f"""\
{ccxt_settings(url, module="ccxt.pro", name=name)}
urls["ws"]["spot"] = urls["ws"]["margin"] = "{_socket_url(url)}{_CCXT_SPOT_SOCKET}\""""


def _python_binance(url: str) -> str:
    return f"""\
import binance, os
{_moving(url)}
# Before any client is made, since making one already calls out.
for owner in (binance.base_client.BaseClient, binance.BinanceSocketManager):
    for name in [name for name in vars(owner) if name.endswith("_URL")]:
        setattr(owner, name, moved(getattr(owner, name)))

client = binance.Client({_KEY}, {_SECRET})"""


def _binance_sdk_spot(url: str) -> str:
    return f"""\
import os
from binance_common import configuration
from binance_sdk_spot import Spot

keys = {_KEY}, {_SECRET}
client = Spot(
    configuration.ConfigurationRestAPI(*keys, base_path="{url}"),
    configuration.ConfigurationWebSocketAPI(*keys, stream_url="{_socket_url(url)}/ws-api/v3"),
    configuration.ConfigurationWebSocketStreams(stream_url="{_socket_url(url)}"),
)"""


def _hyperliquid(url: str) -> str:
    return f"""\
import eth_account, os
from hyperliquid.exchange import Exchange

# The account's own address, even if the key is an agent's.
address = os.environ["TAPELINE_ADDRESS"]
wallet = eth_account.Account.from_key(os.environ["TAPELINE_PRIVATE_KEY"])
exchange = Exchange(wallet, "{url}", account_address=address, timeout=30)
info = exchange.info"""


def _ccxt_hyperliquid(url: str) -> str:
    return f"""\
import ccxt, os
{_moving(url)}
exchange = ccxt.hyperliquid({{
    "walletAddress": os.environ["TAPELINE_ADDRESS"],
    "privateKey": os.environ["TAPELINE_PRIVATE_KEY"],
    "options": {{"sandboxMode": True}},  # Or it would sign for mainnet, which is refused.
}})
urls = moved(exchange.urls["api"])
exchange.urls.update(api=urls, test=urls)"""


def _hummingbot(url: str) -> str:
    return f"""\
# Save this in hummingbot's folder, and run it in place of bin/hummingbot_quickstart.py.
import importlib, runpy, sys
{_moving(url)}
for module in (
    "connector.exchange.binance.binance_constants",
    "connector.derivative.binance_perpetual.binance_perpetual_constants",
    "data_feed.candles_feed.binance_spot_candles.constants",
    "data_feed.candles_feed.binance_perpetual_candles.constants",
    "data_feed.liquidations_feed.binance.constants",
):
    constants = vars(importlib.import_module("hummingbot." + module))
    for name, value in constants.items():
        if isinstance(value, str) and value.startswith(("https://", "wss://")):
            constants[name] = moved(value)

sys.path.insert(0, "bin")
runpy.run_path("bin/hummingbot_quickstart.py", run_name="__main__")"""


def _freqtrade(url: str, **modes: str) -> str:
    """JSON cannot rewrite addresses, so this names every one that ccxt has."""

    def urls(origin: str, paths: dict[str, str]) -> dict[str, object]:
        return {name: origin + path for path, names in paths.items() for name in names.split()}

    sockets = urls(_socket_url(url), _CCXT_SOCKET_PATHS)
    sockets["ws-api"] = urls(_socket_url(url), _CCXT_SOCKET_API_PATHS)
    exchange = {
        "name": "binance",
        "only_from_ccxt": True,  # Or past candles would come from data.binance.vision.
        "ccxt_config": {"urls": {"api": urls(url, _CCXT_PATHS) | {"ws": sockets}}},
    }
    # With a currency to show, it would ask CoinGecko for rates.
    return json.dumps({"exchange": exchange, "fiat_display_currency": "", **modes}, indent=2)


def _quickfix(url: str) -> str:
    if not (address := _FIX_URL.fullmatch(url)):
        raise UserError("--url must name the FIX port, such as tcp://127.0.0.1:9878")
    return f"""\
# The dictionary: tapeline connect fix-dictionary > tapeline.xml
# Signing the Logon is the application's part: see docs/fix.md.
[SESSION]
ConnectionType=initiator
BeginString=FIX.4.4
SenderCompID=CLIENT
TargetCompID=TAPELINE
SocketConnectHost={address[1]}
SocketConnectPort={address[2]}
SocketNodelay=Y
HeartBtInt=30
ReconnectInterval=5
StartTime=00:00:00
EndTime=00:00:00
FileStorePath=fix-store
UseDataDictionary=Y
DataDictionary=tapeline.xml"""


def _moving(url: str) -> str:
    return f"""\
from urllib.parse import urlsplit

def moved(url):
    if isinstance(url, dict):
        return {{name: moved(inner) for name, inner in url.items()}}
    origin = "{_socket_url(url)}" if url.startswith("ws") else "{url}"
    return origin + urlsplit(url).path
"""


def _socket_url(url: str) -> str:
    return "ws" + url.removeprefix("http")


_FIX_CLIENTS: dict[str, Callable[[str], str]] = {
    "quickfix": _quickfix,
    "fix-dictionary": lambda _: as_xml(),
}
_HYPERLIQUID_CLIENTS = {"hyperliquid": _hyperliquid, "ccxt.hyperliquid": _ccxt_hyperliquid}
_CLIENTS: dict[str, Callable[[str], str]] = {
    "ccxt": ccxt_settings,
    "ccxt.pro": _ccxt_pro,
    "python-binance": _python_binance,
    "binance-sdk-spot": _binance_sdk_spot,
    "freqtrade": _freqtrade,
    "hummingbot": _hummingbot,
    **_HYPERLIQUID_CLIENTS,
}
_FUTURES_CLIENTS: dict[str, Callable[[str], str]] = {
    "ccxt": partial(ccxt_settings, name="binanceusdm"),
    "ccxt.pro": partial(_ccxt_pro, name="binanceusdm"),
    "python-binance": _python_binance,
    "freqtrade": partial(_freqtrade, trading_mode="futures", margin_mode="isolated"),
    "hummingbot": _hummingbot,
    **_HYPERLIQUID_CLIENTS,
}
