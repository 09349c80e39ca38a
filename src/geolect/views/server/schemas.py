"""What the server takes and gives. These classes are also its OpenAPI description."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from geolect.methods.base import MAX_TOP
from geolect.views.extent import Extent

MAX_BATCH = 50_000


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


class ExplainRequest(_Request):
    text: str = Field(description="The post.", examples=["sunset from the harbour"])


class LocateRequest(LocateOptions, ExplainRequest):
    """One post."""


class BatchRequest(LocateOptions):
    """Many posts."""

    texts: list[str | None] = Field(
        max_length=MAX_BATCH,
        fail_fast=True,
        description=f"Up to {MAX_BATCH:,} posts.",
        examples=[["sunset from the harbour", "late for the match"]],
    )
    authors: list[Annotated[str, Field(max_length=1000)] | None] | None = Field(
        None,
        max_length=MAX_BATCH,
        description="Each post's author. Their posts are then pooled, for one row per author.",
    )


class Prediction(BaseModel):
    """The columns of geolect locate. With top, also top1_lat, top1_lon, top1_probability..."""

    model_config = ConfigDict(extra="allow")

    pred_lat: float | None = Field(description="Latitude in degrees.")
    pred_lon: float | None = Field(description="Longitude in degrees.")
    radius_km: float | None = Field(None, description="Holds the truth 90% of the time (fusion).")
    pred_label: str | None = Field(None, description="From a model trained with labels.")
    nearest_town: str | None = Field(description="From GeoNames (CC BY 4.0).")
    nearest_region: str | None = Field(description="That town's region.")
    nearest_country: str | None = Field(description="That town's country.")
    nearest_town_km: float | None = Field(description="How far off that town is.")


class BatchResponse(BaseModel):
    predictions: list[Prediction] = Field(description="One for each text, in order.")


class WordPull(BaseModel):
    """A row of geolect explain."""

    word: str = Field(description="As the tokeniser reads it.")
    pull: float | None = Field(
        None, description="What it adds to the probability around the prediction, from -1 to 1."
    )
    probability_without: float | None = Field(None, description="That probability without it.")
    probability_alone: float | None = Field(None, description="That probability for it alone.")
    shift_km: float = Field(description="How far the prediction moves without it.")
    lat: float | None = Field(description="Where it alone is located; null if it is unknown.")
    lon: float | None = Field(description="The longitude of that place.")
    nearest_town: str | None = Field(description="The town nearest to that place.")


class ExplainResponse(BaseModel):
    words: list[WordPull] = Field(description="The strongest pull first.")


class Health(BaseModel):
    status: str = Field(description="Always ok.")
    method: str = Field(description="The model's method.")
    area: str = Field(description="Where its training posts lay.")


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong with the request.")


class MapView(_Request):
    """What the page's map shows. Longitudes run on past 180."""

    south: float = Field(ge=-90, le=90)
    west: float = Field(ge=-1080, le=1080)
    north: float = Field(ge=-90, le=90)
    east: float = Field(ge=-1080, le=1080)
    pixels: int = Field(ge=1, le=4000)
    text: str = ""

    @model_validator(mode="after")
    def _has_an_area(self) -> "MapView":
        if not (1e-4 < self.east - self.west <= 361 and self.north - self.south > 1e-5):
            raise ValueError("the view must have an area, and go round the globe once at most")
        return self

    def extent(self) -> Extent:
        return Extent(self.south, self.west, self.north, self.east)
