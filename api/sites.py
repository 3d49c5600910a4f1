"""Telling the console's own requests from those that another site has a browser make."""

from collections.abc import Collection
from ipaddress import ip_address

CROSS_SITE = "a page of another site may not make this request"
UNKNOWN_HOST = "this host name is not among `host_names` in the `[access]` settings"


def is_cross_site(host: str, origin: str, fetch_site: str) -> bool:
    """By the headers of those names. A client that is no browser need send only the first."""
    own_origins = "", f"http://{host}".lower(), f"https://{host}".lower()
    return origin.lower() not in own_origins or fetch_site not in ("", "same-origin", "none")


def is_known_host(host: str, host_names: Collection[str]) -> bool:
    """Anyone can point a name of theirs at this machine, and so pass for the same site."""
    name = name_in(host)
    try:
        ip_address(name)
    except ValueError:
        return name == "localhost" or name in host_names
    return True


def name_in(host: str) -> str:
    """Without its port."""
    return (host[1:].partition("]") if host.startswith("[") else host.partition(":"))[0].lower()
