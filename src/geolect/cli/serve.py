"""`geolect serve`."""

import ipaddress
import logging
import socket
from pathlib import Path

from geolect.methods.registry import load
from geolect.runtime.errors import GeolectError, import_extra
from geolect.runtime.feedback import log

_SECONDS_TO_FINISH = 3  # for requests under way at Ctrl-C, since a stalled one never would


def run(
    model: Path,
    /,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: tuple[str, ...] = (),
    max_request_mb: float = 5,
    tiles: bool = False,
    tile_url: str | None = None,
    tile_credit: str = "",
) -> None:
    """Serve a page and a JSON API that locate posts.

    Parameters
    ----------
    model
        A model file from `geolect train`, or `gazetteer`, which locates the places that posts name.
    host
        The address to listen on. The default is open to this machine only.
    port
        The port to listen on, or 0 for any that is free.
    allow_host
        Also answer requests made to this name or address, on any port. Repeat it for more.
    max_request_mb
        Refuse requests larger than this.
    tiles
        Show OpenStreetMap's streets. Its servers then see which areas are looked at.
    tile_url
        Show streets from this address instead, with {z}, {x} and {y} in it.
    tile_credit
        The credit that --tile-url's provider asks for.
    """
    import_extra("fastapi", "serve")
    uvicorn = import_extra("uvicorn", "serve")
    from geolect.views.server import create_app
    from geolect.views.server.hosts import host_pattern
    from geolect.views.server.page import OPEN_STREET_MAP

    if not 0 <= port < 65536:
        raise GeolectError(f"a port is a number from 0 to 65535, not {port}")
    if not 0 < max_request_mb <= 1000:
        raise GeolectError(f"--max-request-mb must be above 0, up to 1000, not {max_request_mb}")
    app = create_app(
        load(model),
        hosts=[host, *allow_host],
        max_request_bytes=round(max_request_mb * 1e6),
        tiles=tile_url or (OPEN_STREET_MAP if tiles else None),
        tile_credit=tile_credit,
    )
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            log.warning(
                "Anyone who can reach this machine can use the model: there is no password. "
                "Give each name or address that they will use with --allow-host."
            )
        log.info("Serving on http://%s:%d (API: /docs). Ctrl-C stops it.", host_pattern(host), port)
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        logging.getLogger("uvicorn.error").addFilter(_is_not_a_cancelled_request)
        uvicorn.Server(config).run([listener])


def _is_not_a_cancelled_request(record: logging.LogRecord) -> bool:
    """Uvicorn says in one line that it gave up on requests, then prints a traceback for each."""
    from asyncio import CancelledError

    return not (record.exc_info and isinstance(record.exc_info[1], CancelledError))


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise GeolectError(
            f"cannot listen on {host}, port {port}: {cause}. Try another --port or --host"
        ) from None
    # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
