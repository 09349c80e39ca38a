"""The routes of the page and of the API's manual."""

import functools
import hashlib
import json
import re
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from geolect.core.posts import TEXT
from geolect.insight.nearby import needing_probabilities
from geolect.methods.base import Geolocator
from geolect.runtime.errors import GeolectError
from geolect.views.pages import render
from geolect.views.palette import CREDIT
from geolect.views.server import page_answer, page_map, schemas

_ASSETS = Path(__file__).with_name("assets")
OPEN_STREET_MAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"

_TILE_ADDRESS = re.compile(r"(https?://[\w.-]+(?::\d+)?)/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+")


def add_page(app: FastAPI, model: Geolocator, tiles: str | None, tile_credit: str) -> None:
    tile_origin = _origin(tiles) if tiles else ""
    if tile_origin.endswith(".openstreetmap.org") and not tile_credit:
        tile_credit = "© OpenStreetMap contributors."
    setting = page_map.setting(model) | {"tiles": tiles}
    scripts = {f"/{path.name}": path.read_text("utf-8") for path in sorted(_ASSETS.glob("*.js"))}
    values = {"model": model, "setting": setting, "credit": f"{CREDIT} {tile_credit}"}
    # An open page loads itself again when this changes, as after a restart with another model.
    sources = [render("page.html", version="", **values), *scripts.values()]
    version = hashlib.sha256("".join(sources).encode()).hexdigest()[:16]
    html = render("page.html", version=version, **values)
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
        f"style-src 'unsafe-inline'; img-src data: {tile_origin}; frame-ancestors 'none'; "
        "base-uri 'none'; form-action 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    get = functools.partial(app.get, include_in_schema=False)
    post = functools.partial(app.post, include_in_schema=False)

    def reply(content: object) -> Response:
        body = json.dumps({"version": version, "content": content})
        return Response(body, media_type="application/json", headers=headers)

    @get("/")
    async def page() -> Response:
        return HTMLResponse(html, headers=headers)

    @get("/docs")
    def docs(request: Request) -> Response:
        address = str(request.base_url).rstrip("/")
        return HTMLResponse(render("api.html", api=app.openapi(), address=address), headers=headers)

    async def script(request: Request) -> Response:
        source = scripts[request.scope["route"].path]
        return Response(source, media_type="text/javascript", headers=headers)

    for path in scripts:
        get(path)(script)

    @get("/page/version")
    async def alive() -> Response:
        """It needs no worker thread, so a busy server still answers."""
        return reply(None)

    @post("/page/answer")
    def answer(asked: schemas.PagePost) -> Response:
        return reply(page_answer.answer(model, asked.post))

    @post("/page/ground")
    def ground(view: schemas.MapView) -> Response:
        return reply(page_map.ground(view.extent(), view.pixels))

    @post("/page/surface")
    def surface(view: schemas.MapView) -> Response:
        scored = needing_probabilities(model, "draw a surface")
        return reply(page_map.surface(scored, view.post, view.extent()))

    # The first call loads compiled code and town names, which no request should wait for.
    page_answer.answer(model, {TEXT: "warm up in Paris"})


def _origin(tiles: str) -> str:
    if not (address := _TILE_ADDRESS.fullmatch(tiles)):
        raise GeolectError(f"a tile address looks like {OPEN_STREET_MAP}, not {tiles}")
    return address[1]
