"""The routes of the page and of the API's manual."""

import functools
import json
import re
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from geolect.insight.nearby import needing_probabilities
from geolect.methods.base import Geolocator
from geolect.runtime.errors import GeolectError
from geolect.views.pages import render
from geolect.views.palette import CREDIT
from geolect.views.server import page_data, schemas
from geolect.views.server.api import json_response

ASSETS = Path(__file__).with_name("assets")
OPEN_STREET_MAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"

_TILE_ADDRESS = re.compile(r"(https?://[\w.-]+(?::\d+)?)/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+")


def add_page(app: FastAPI, model: Geolocator, tiles: str | None, tile_credit: str) -> None:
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
    def answer(asked: schemas.Post) -> Response:
        return json_response(json.dumps(page_data.answer(model, asked.text)))

    @post("/page/ground")
    def ground(view: schemas.MapView) -> Response:
        return json_response(json.dumps(page_data.ground(view.extent(), view.pixels)))

    @post("/page/surface")
    def surface(view: schemas.MapView) -> Response:
        scored = needing_probabilities(model, "draw a surface")
        return json_response(json.dumps(page_data.surface(scored, view.text, view.extent())))

    # The first call loads compiled code and town names, which no request should wait for.
    page_data.answer(model, "warm up")
