"""`tapeline alerts`"""

from typer import Typer

from tapeline.commands.common import AsJson, Data, Url, call, show_all

app = Typer()


@app.command()
def alerts(limit: int = 100, data: Data = None, url: Url = None, as_json: AsJson = False) -> None:
    """Show recent alerts, the newest first."""
    columns = "time_ms", "kind", "account", "symbol", "message"
    show_all(call(data, url, "GET", f"/alerts?limit={limit}"), as_json, *columns)
