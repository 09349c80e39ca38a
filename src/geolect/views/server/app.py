"""The application: the API and the page behind one set of guards."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse

from geolect.methods.base import Geolocator
from geolect.runtime.errors import GeolectError
from geolect.runtime.threads import thread_count
from geolect.views.server.api import add_api
from geolect.views.server.hosts import LOOPBACK, host_pattern
from geolect.views.server.page import add_page

MAX_REQUEST_BYTES = 5_000_000


def create_app(
    model: Geolocator,
    *,
    hosts: Sequence[str] = (),
    max_request_bytes: int = MAX_REQUEST_BYTES,
    tiles: str | None = None,
    tile_credit: str = "",
) -> FastAPI:
    """An ASGI application for `model`.

    hosts: the names that it answers to, on any port, besides those of loopback.
    tiles: the address of street tiles, with {z}, {x} and {y}. Without it nothing is fetched.
    """
    allowed = [*LOOPBACK, *map(host_pattern, hosts)]
    app = FastAPI(
        title="geolect",
        version=version("geolect"),
        summary="Locates posts and their authors.",
        docs_url=None,  # FastAPI's own pages load from a CDN
        redoc_url=None,
        max_body_size=max_request_bytes,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        lifespan=_few_threads,
        exception_handlers={GeolectError: _refuse, RequestValidationError: _refuse},
    )
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=allowed, www_redirect=False)
    add_api(app, model, max_request_bytes)
    add_page(app, model, tiles, tile_credit)
    return app


@asynccontextmanager
async def _few_threads(_: FastAPI) -> AsyncIterator[None]:
    """More requests at work than there are cores would only take more memory."""
    to_thread.current_default_thread_limiter().total_tokens = thread_count() + 2
    yield


async def _refuse(request: Request, error: Exception) -> Response:
    """One sentence that, unlike FastAPI's own answer, does not send the request back."""
    detail = str(error) if isinstance(error, GeolectError) else ""
    if isinstance(error, RequestValidationError):
        faults = error.errors()[:3]
        detail = "; ".join(f"{'.'.join(map(str, f['loc']))[:80]}: {f['msg']}" for f in faults)
        detail = detail.replace("Value error, ", "")  # pydantic's preface to our own sentences
        if "json" not in request.headers.get("content-type", ""):
            detail = "send JSON, with the header Content-Type: application/json"
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, 422)
