"""The JSON API and its page. Texts travel in request bodies only, and are never logged or kept."""

import functools
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse

from geolect.insight.explanation import explain
from geolect.insight.nearby import needing_probabilities
from geolect.methods.base import Geolocator
from geolect.runtime.errors import GeolectError
from geolect.runtime.threads import thread_count
from geolect.views.pages import render
from geolect.views.palette import CREDIT
from geolect.views.server import page_data, schemas

ASSETS = Path(__file__).with_name("assets")
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
MAX_REQUEST_BYTES = 5_000_000
OPEN_STREET_MAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"

_TILE_ADDRESS = re.compile(r"(https?://[\w.-]+(?::\d+)?)/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+")
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The Host header is not one that the server was told to answer to."},
    413: {"description": "The request is too large."},
    422: {"description": "The request is not valid.", "model": schemas.Refusal},
}


def create_app(
    model: Geolocator,
    *,
    hosts: Sequence[str] = (),
    max_request_bytes: int = MAX_REQUEST_BYTES,
    tiles: str | None = None,
    tile_credit: str = "",
) -> FastAPI:
    """An ASGI application for `model`.

    hosts: the names that it answers to besides those of loopback.
    tiles: the address of street tiles, with {z}, {x} and {y}. Without it nothing is fetched.
    """
    if any("*" in host.removeprefix("*.") and host != "*" for host in hosts):
        raise GeolectError("a host is a name, an address, *.DOMAIN, or * for any")
    app = FastAPI(
        title="geolect",
        version=version("geolect"),
        summary="Locates posts from their text alone.",
        docs_url=None,  # FastAPI's own pages load from a CDN
        redoc_url=None,
        max_body_size=max_request_bytes,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        lifespan=_few_threads,
        exception_handlers={GeolectError: _refuse, RequestValidationError: _refuse},
    )
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK, *hosts], www_redirect=False)
    _add_api(app, model)
    _add_pages(app, model, tiles, tile_credit)
    # The first call loads compiled code and town names, which no request should wait for.
    page_data.answer(model, "warm up")
    return app


def _add_api(app: FastAPI, model: Geolocator) -> None:
    @app.post("/locate", response_model=schemas.Prediction, responses=_REFUSALS)
    def locate(post: schemas.LocateRequest) -> Response:
        """Locate one post."""
        return _json(model.locate([post.text], **post.query()).write_json()[1:-1])

    @app.post("/locate/batch", response_model=schemas.BatchResponse, responses=_REFUSALS)
    def locate_batch(batch: schemas.BatchRequest) -> Response:
        """Locate many posts, or their authors."""
        table = model.locate(batch.texts, authors=batch.authors, **batch.query())
        return _json(f'{{"predictions":{table.write_json()}}}')

    @app.post(
        "/explain", name="explain", response_model=schemas.ExplainResponse, responses=_REFUSALS
    )
    def explain_post(post: schemas.ExplainRequest) -> Response:
        """Say which words drew a post's prediction where."""
        return _json(f'{{"words":{explain(model, post.text).write_json()}}}')

    @app.get("/health")
    async def health() -> schemas.Health:
        """Say that the server is up, and which model it holds."""
        return schemas.Health(status="ok", method=model.method, area=model.footprint_.area)


def _add_pages(app: FastAPI, model: Geolocator, tiles: str | None, tile_credit: str) -> None:
    tile_address = _TILE_ADDRESS.fullmatch(tiles) if tiles else None
    if tiles and not tile_address:
        raise GeolectError(f"a tile address looks like {OPEN_STREET_MAP}, not {tiles}")
    policy = (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
        f"img-src data: {tile_address[1] if tile_address else ''}; frame-ancestors 'none'; "
        "base-uri 'none'; form-action 'none'"
    )
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"}
    get = functools.partial(app.get, include_in_schema=False)
    post = functools.partial(app.post, include_in_schema=False)

    @functools.cache
    def page_html() -> str:
        setting = page_data.setting(model) | {"tiles": tiles}
        return render(
            "page.html", ASSETS, model=model, setting=setting, credits=[CREDIT, tile_credit]
        )

    @get("/")
    def page() -> Response:
        return HTMLResponse(page_html(), headers=headers)

    @get("/docs")
    def docs(request: Request) -> Response:
        html = render(
            "api.html", ASSETS, api=app.openapi(), address=str(request.base_url).rstrip("/")
        )
        return HTMLResponse(html, headers=headers)

    @get("/page.js")
    @get("/map.js")
    def script(request: Request) -> Response:
        source = (ASSETS / request.scope["route"].path[1:]).read_bytes()
        return Response(source, media_type="text/javascript", headers=headers)

    @post("/page/answer")
    def answer(asked: schemas.ExplainRequest) -> Response:
        return _json(json.dumps(page_data.answer(model, asked.text)))

    @post("/page/ground")
    def ground(view: schemas.MapView) -> Response:
        return _json(json.dumps(page_data.ground(view.extent(), view.pixels)))

    @post("/page/surface")
    def surface(view: schemas.MapView) -> Response:
        scored = needing_probabilities(model, "draw a surface")
        return _json(json.dumps(page_data.surface(scored, view.text, view.extent())))


@asynccontextmanager
async def _few_threads(_: FastAPI) -> AsyncIterator[None]:
    """More requests at work than there are cores would only take more memory."""
    to_thread.current_default_thread_limiter().total_tokens = thread_count() + 2
    yield


def _json(body: str) -> Response:
    return Response(body, media_type="application/json", headers={"Cache-Control": "no-store"})


async def _refuse(request: Request, error: Exception) -> Response:
    """One sentence that, unlike FastAPI's own answer, does not send the request back."""
    detail = str(error) if isinstance(error, GeolectError) else ""
    if isinstance(error, RequestValidationError):
        faults = error.errors()[:3]
        detail = "; ".join(f"{'.'.join(map(str, f['loc']))[:80]}: {f['msg']}" for f in faults)
        if "json" not in request.headers.get("content-type", ""):
            detail = "send JSON, with the header Content-Type: application/json"
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, 422)
