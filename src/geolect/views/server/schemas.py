"""What the server takes and gives. These classes are also its OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from geolect.core.results import MAX_TOP
from geolect.insight.explanation import MAX_CHARACTERS, MAX_WORDS
from geolect.views.extent import Extent

MAX_BATCH = 50_000
MAX_CANDIDATES = 250_000  # in one answer, where they take about 20 MB
MAX_AUTHOR = 1000

_ALSO = "Other columns that the model reads (GET /health names them)"


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class LocateOptions(_Request):
    top: int = Field(0, ge=0, le=MAX_TOP, description="Add this many candidate places.")
    within: tuple[float, float, float, float] | None = Field(
        None, description="Assume that the posts come from this box: south, west, north, east."
    )
    max_radius_km: float | None = Field(
        None, gt=0, description="Give no point where the 90% radius is wider than this."
    )

    def query(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LocateOptions.model_fields}


class Post(_Request):
    text: str = Field(description="The post.", examples=["sunset from the harbour"])
    also: dict[str, str | None] = Field(
        {}, description=f'{_ALSO}, such as {{"profile_location": "Leeds"}}.'
    )


class LocateRequest(LocateOptions, Post):
    """One post."""


class ExplainRequest(Post):
    __doc__ = f"One post of up to {MAX_CHARACTERS:,} characters."


class BatchRequest(LocateOptions):
    __doc__ = f"Many posts. Their predictions times top may come to {MAX_CANDIDATES:,} at most."

    texts: list[str | None] = Field(
        max_length=MAX_BATCH,
        fail_fast=True,
        description="The posts.",
        examples=[["sunset from the harbour", "late for the match"]],
    )
    authors: list[Annotated[str, Field(max_length=MAX_AUTHOR)] | None] | None = Field(
        None,
        max_length=MAX_BATCH,
        description=f"Each post's author, in up to {MAX_AUTHOR:,} characters. "
        "Their posts are then pooled, for one prediction per author.",
    )
    also: dict[str, Annotated[list[str | None], Field(max_length=MAX_BATCH, fail_fast=True)]] = (
        Field({}, description=f"{_ALSO}, each as an array with a value for each text.")
    )
    layout: Literal["rows", "columns"] = Field(
        "rows", description="With columns, the answer is smaller and quicker to parse."
    )

    @model_validator(mode="after")
    def _has_a_modest_answer(self) -> "BatchRequest":
        predictions = len(self.texts)
        if self.top and self.authors is not None:
            named = [author for author in self.authors if author]
            predictions -= len(named) - len(set(named))
        if predictions * self.top > MAX_CANDIDATES:
            raise ValueError(
                f"an answer holds {MAX_CANDIDATES:,} candidate places at most: lower top, "
                f"or ask for {MAX_CANDIDATES // self.top:,} predictions at a time"
            )
        return self


class Prediction(BaseModel):
    """The columns of geolect locate."""

    model_config = ConfigDict(extra="allow")

    author: str | None = Field(None, description="In a batch with authors: whose place this is.")
    posts: int | None = Field(None, description="In a batch with authors: how many were pooled.")
    pred_lat: float | None = Field(description="Latitude in degrees; null for no prediction.")
    pred_lon: float | None = Field(description="Longitude in degrees.")
    radius_km: float | None = Field(None, description="Holds the truth 90% of the time (fusion).")
    pred_label: str | None = Field(None, description="From a model trained with labels.")
    nearest_town: str | None = Field(description="From GeoNames (CC BY 4.0).")
    nearest_region: str | None = Field(description="That town's region.")
    nearest_country: str | None = Field(description="That town's country.")
    nearest_town_km: float | None = Field(description="How far off that town is.")
    named_place: str | None = Field(None, description="The words that name it (gazetteer).")
    p_named: float | None = Field(None, description="The chance that it names a place (gazetteer).")
    p_inside: float | None = Field(
        None, description="The chance that the post is from the model's area (fusion)."
    )
    top1_lat: float | None = Field(None, description="With top: the likeliest place. Also top2...")
    top1_lon: float | None = Field(None, description="The longitude of that place.")
    top1_probability: float | None = Field(None, description="Of that place and its surroundings.")


class BatchResponse(BaseModel):
    predictions: list[Prediction] | dict[str, list[Any]] = Field(
        description="One for each text, in order, or for each author, in order of appearance. "
        "With the layout columns, one object with an array for each field of a prediction."
    )


class WordPull(BaseModel):
    """A row of geolect explain."""

    word: str = Field(description="As the tokeniser reads it.")
    column: str | None = Field(None, description="With also: text, or the column that it is in.")
    pull: float | None = Field(
        None, description="What it adds to the probability around the prediction, from -1 to 1."
    )
    probability_without: float | None = Field(None, description="That probability without it.")
    probability_alone: float | None = Field(None, description="That probability for it alone.")
    shift_km: float | None = Field(
        description="How far the prediction moves without it, if any is left."
    )
    lat: float | None = Field(description="Where it alone is located; null if it is unknown.")
    lon: float | None = Field(description="The longitude of that place.")
    nearest_town: str | None = Field(description="The town nearest to that place.")


class ExplainResponse(BaseModel):
    words: list[WordPull] = Field(description=f"Up to {MAX_WORDS} words, the strongest pull first.")


class Health(BaseModel):
    status: str = Field(description="Always ok.")
    method: str = Field(description="The model's method.")
    area: str = Field(description="Where its training posts lay.")
    also: list[str] = Field(description="The columns that it reads besides the text.")


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong with the request.")


class PagePost(_Request):
    """A post's values by column, the text included."""

    post: dict[str, str] = {}


class MapView(PagePost):
    """What the page's map shows. Longitudes run on past 180."""

    south: float = Field(ge=-90, le=90)
    west: float = Field(ge=-1080, le=1080)
    north: float = Field(ge=-90, le=90)
    east: float = Field(ge=-1080, le=1080)
    pixels: int = Field(ge=1, le=4000)

    @model_validator(mode="after")
    def _has_an_area(self) -> "MapView":
        if not (1e-4 < self.east - self.west <= 361 and self.north - self.south > 1e-5):
            raise ValueError("the view must have an area, and go round the globe once at most")
        return self

    def extent(self) -> Extent:
        return Extent(self.south, self.west, self.north, self.east)
