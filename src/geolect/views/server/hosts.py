"""The names that the server answers to, spelled as clients spell them in the Host header."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit

from geolect.runtime.errors import GeolectError

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")

_NAME = re.compile(r"\*|(\*\.)?[\w.-]+")


def host_pattern(typed: str) -> str:
    """A name, an address or a URL, without the scheme and port, which the check ignores."""
    with suppress(ValueError):
        return _ipv6(typed)
    with suppress(ValueError):
        url = urlsplit(typed if "//" in typed else f"//{typed}")
        name, _ = url.hostname or "", url.port  # reading the port checks it
        if ":" in name:
            return _ipv6(name)
        if _NAME.fullmatch(name):
            return name.encode("idna").decode()
    raise GeolectError(f"a host is a name, an address, *.DOMAIN, or * for any, not {typed!r}")


def _ipv6(address: str) -> str:
    return f"[{ipaddress.IPv6Address(address.partition('%')[0])}]"
