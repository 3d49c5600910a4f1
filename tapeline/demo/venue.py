"""The desk's venue in a demo: a second sandbox with traders, which ends with this process."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from connectors.hyperliquid.settings import VenueAccount, VenueSettings
from streams.files import write_secret
from tapeline.admin import AdminClient
from tapeline.child import die_with
from tapeline.demo.markets import DEMO_MARKETS
from tapeline.errors import ONE_LINE_ERRORS, UserError, one_line
from tapeline.folder import DataFolder
from tapeline.plan import Config, Traders
from tapeline.serve import serve

_FUNDS = {"USDT": "50000000"}
_WEIGHT_PER_MINUTE = 30_000  # Half of what a sandbox allows an address.


@contextmanager
def local_venue(folder: DataFolder, seed: int) -> Iterator[VenueSettings]:
    """Enter it before any thread or lock is made, since it forks."""
    news, childs_end = multiprocessing.Pipe(duplex=False)
    arguments = folder, seed, os.getpid(), childs_end
    process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
    process.start()
    try:
        childs_end.close()
        url = _await_url(news)
        trading, hedge = (_account(folder, url, name) for name in ("trading", "hedge"))
        yield VenueSettings(url, trading, hedge, weight_per_minute=_WEIGHT_PER_MINUTE)
    finally:
        process.terminate()
        process.join()
        news.close()


def _serve(folder: DataFolder, seed: int, parent_pid: int, news: Connection) -> None:
    os.setpgid(0, 0)  # Ctrl-C goes to the desk alone, which stops before its venue.
    die_with(parent_pid)
    config, traders = Config(DEMO_MARKETS), Traders(seed, past_days=0)
    try:
        serve(folder, "127.0.0.1", 0, sandbox=True, config=config, demo=traders, on_ready=news.send)
    except ONE_LINE_ERRORS as error:
        raise SystemExit(f"the venue stopped: {one_line(error)}") from None


def _await_url(news: Connection) -> str:
    try:
        return str(news.recv())
    except EOFError:
        raise UserError("the venue did not start") from None


def _account(folder: DataFolder, url: str, name: str) -> VenueAccount:
    """Opened at the first start. One write saves both its key and, as the name, its address."""
    keys = folder.root / "desk-keys" / name
    if not any(keys.glob("*.key")):
        admin = AdminClient.as_owner(folder, url)
        opened = admin.call("POST", "/accounts", {"fund_futures": _FUNDS, "tier": "market-maker"})
        wallet = admin.call("POST", f"/accounts/{opened['account']}/wallet")
        write_secret(keys / f"{wallet['account_address']}.key", wallet["private_key"].encode())
    key_file = min(keys.glob("*.key"))
    return VenueAccount(key_file.stem, str(key_file))
