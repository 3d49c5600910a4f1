"""`tapeline market ...`"""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from tapeline.commands.common import AsJson, Data, Url, call, parse_pairs, segment, show, show_all

app = Typer(no_args_is_help=True, help="List, halt and change the markets of a running exchange.")

_TIER_PARTS = {
    "fee_tiers": ("maker_fee", "taker_fee"),
    "margin_tiers": ("max_notional", "max_leverage", "maintenance"),
}

Terms = Annotated[
    list[str],
    Argument(
        metavar="TERM=VALUE...",
        help="Named as in the configuration file, such as band=0.05 or maker_fee=-0.0001. "
        "Tiers 1 and up are fee_tiers=MAKER/TAKER,MAKER/TAKER. "
        "A perpetual has margin_tiers=NOTIONAL/LEVERAGE/MAINTENANCE,... "
        "With coin=NAME, a new market is a dealer market, and has spread=SHARE.",
    ),
]


@app.command("list")
def list_markets(data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show every market."""
    columns = "symbol", "phase", "tick", "lot", "min_notional", "maker_fee", "taker_fee", "band"
    show_all(call(data, url, "GET", "/markets"), as_json, *columns)


@app.command("show")
def show_market(symbol: str, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show all of a market's terms."""
    show(call(data, url, "GET", f"/markets/{segment(symbol)}"), as_json)


@app.command()
def add(
    base: str,
    quote: str,
    terms: Terms,
    auction: Annotated[bool, Option("--auction", help="Gather orders until `resume`.")] = False,
    perpetual: Annotated[bool, Option("--perpetual", help="Named BASEQUOTE-PERP.")] = False,
    data: Data = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List a new market, for good. It needs tick=STEP and lot=STEP."""
    new = _parse_terms(terms) | {"base": base, "quote": quote}
    if perpetual:
        new["perpetual"] = True
    if auction:
        new["phase"] = "auction"
    show(call(data, url, "POST", "/markets", new), as_json)


@app.command("set")
def change(
    symbol: str, terms: Terms, data: Data = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Change fees or limits. The others stay as they are."""
    show(call(data, url, "PATCH", f"/markets/{segment(symbol)}", _parse_terms(terms)), as_json)


def _add_phase_command(name: str, phase: str, help_text: str) -> None:
    @app.command(name, help=help_text)
    def enter(symbol: str, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
        market = call(data, url, "PATCH", f"/markets/{segment(symbol)}", {"phase": phase})
        show(market if as_json else {"symbol": market["symbol"], "phase": market["phase"]}, as_json)


_add_phase_command("halt", "halted", "Take neither orders nor cancels.")
_add_phase_command("cancel-only", "cancel-only", "Take cancels, and no orders.")
_add_phase_command("auction", "auction", "Gather orders with no matching, until `resume`.")
_add_phase_command("resume", "trading", "Trade. Orders that cross first trade at one price.")


def _parse_terms(pairs: list[str]) -> dict[str, Any]:
    """The exchange knows the terms and judges them."""
    terms = parse_pairs(pairs, "TERM=VALUE")
    for term, parts in _TIER_PARTS.items():
        if term in terms:
            tiers = [tier.split("/", len(parts) - 1) for tier in terms[term].split(",") if tier]
            terms[term] = [dict(zip(parts, tier, strict=False)) for tier in tiers]
    return terms
