"""The routes of the JSON API. Polars writes the tables, so no row becomes a Python object."""

import io
from typing import Any

import polars as pl
from fastapi import FastAPI, Response

from geolect.insight.explanation import check_read, explain
from geolect.methods.base import Geolocator
from geolect.views.server import schemas


def add_api(app: FastAPI, model: Geolocator, max_request_bytes: int) -> None:
    refusals: dict[int | str, dict[str, Any]] = {
        400: {"description": "The Host header is not one that the server was told to answer to."},
        413: {"description": f"The request is over {max_request_bytes / 1e6:g} MB."},
        422: {"description": "The request is not valid.", "model": schemas.Refusal},
    }

    @app.post("/locate", response_model=schemas.Prediction, responses=refusals)
    def locate(post: schemas.LocateRequest) -> Response:
        """Locate one post."""
        check_read(model, post.also)
        also = {column: [value] for column, value in post.also.items()}
        return _json_response(_only_row(model.locate([post.text], also=also, **post.query())))

    @app.post("/locate/batch", response_model=schemas.BatchResponse, responses=refusals)
    def locate_batch(batch: schemas.BatchRequest) -> Response:
        """Locate many posts, or their authors."""
        check_read(model, batch.also)
        table = model.locate(batch.texts, authors=batch.authors, also=batch.also, **batch.query())
        return _table_response("predictions", table, as_columns=batch.layout == "columns")

    @app.post(
        "/explain", name="explain", response_model=schemas.ExplainResponse, responses=refusals
    )
    def explain_post(post: schemas.ExplainRequest) -> Response:
        """Say which words drew a post's prediction where."""
        return _table_response("words", explain(model, post.text, post.also))

    @app.get("/health")
    async def health() -> schemas.Health:
        """Say that the server is up, and which model it holds."""
        area = model.footprint_.area
        return schemas.Health(status="ok", method=model.method, area=area, also=model.also_)


def _json_response(body: bytes) -> Response:
    return Response(body, media_type="application/json", headers={"Cache-Control": "no-store"})


def _table_response(name: str, table: pl.DataFrame, *, as_columns: bool = False) -> Response:
    if as_columns:
        content = _only_row(pl.DataFrame([column.implode() for column in table]))
    else:
        content = _rows(table)
    return _json_response(b'{"%b":%b}' % (name.encode(), content))


def _rows(table: pl.DataFrame) -> bytes:
    written = io.BytesIO()
    table.write_json(written)
    return written.getvalue()


def _only_row(table: pl.DataFrame) -> bytes:
    return _rows(table)[1:-1]
