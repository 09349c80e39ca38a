"""Any number of files as one stream of posts."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from geolect.io import points
from geolect.io.columns import BOX_ROLES, POINT_ROLES, POST_COLUMNS, Layout
from geolect.io.inputs import Input, Sources, find_inputs
from geolect.io.join import Join
from geolect.io.options import ReadOptions
from geolect.io.report import Report, counted, listed
from geolect.io.source import LINE, NotPostsError
from geolect.io.tables import Batch, carried_as, read_file
from geolect.io.times import TIME
from geolect.io.values import as_text
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

SCHEMA = pl.Schema(
    zip(POST_COLUMNS, (pl.String, pl.String, TIME, pl.String, pl.Float64, pl.Float64), strict=True)
)


def read(sources: Sources, **options: Any) -> pl.DataFrame:
    """Read posts from files or folders in any supported format, or `-` for standard input.

    Returns every post, in order, even one with no text or no point. The columns are `id` and
    `author` (strings), `time` (UTC), `text`, `lat` and `lon` (degrees), then any named in `keep`.
    What the input lacks is null, but a missing text is "". `options` are those of
    `geolect.io.ReadOptions`, such as `text_column="body"` or `keep=["district"]`.
    """
    scan = Scan(sources, ReadOptions(**options), check_points=True, whole=True)
    return pl.concat([scan.posts(batch.frame) for batch in scan])


def read_batches(
    sources: Sources, options: ReadOptions, *, check_points: bool = False
) -> "PostBatches":
    """The posts that `read` gives, in batches of bounded size, as soon as they arrive.

    Swapped or projected coordinates are refused only with `check_points`.
    """
    return PostBatches(Scan(sources, options, check_points=check_points))


class PostBatches(Iterator[pl.DataFrame]):
    """Batches of posts with one schema. There is at least one, and only a lone one is empty."""

    def __init__(self, scan: "Scan") -> None:
        self._scan, batches = scan, iter(scan)
        for first in batches:
            if len(first.frame):
                break
        self._layout = first.layout
        self._batches = chain([first], (batch for batch in batches if len(batch.frame)))

    def __next__(self) -> pl.DataFrame:
        frame, source, _ = next(self._batches)
        source.note("Kept {rows} with an empty text", frame[LINE].filter(frame["text"] == ""))
        return self._scan.posts(frame)

    def has(self, role: str) -> bool:
        """Whether any of the files has a column for `role`, such as "id" or "author"."""
        return role in self._layout.roles or self._scan.others_have(role)


class Scan:
    """One pass over the inputs. What it has to report is logged when the pass ends."""

    def __init__(
        self,
        sources: Sources,
        options: ReadOptions,
        *,
        check_points: bool,
        whole: bool = False,
        extra: Sequence[str] = (),
        optional: Sequence[str] = (),
        roles: Sequence[str] = (),
    ) -> None:
        """`extra` and `optional` columns are carried, and further `roles` are looked for."""
        self.inputs, self.options, self.report = find_inputs(sources), options, Report()
        self._check_points, self._whole = check_points, whole
        self._roles = [*POST_COLUMNS, "full_text", "point", *BOX_ROLES, *roles]
        carried = dict.fromkeys([*options.keep, *extra, *optional])
        self._carried = [name for name in carried if name not in SCHEMA]
        self._optional = [name for name in optional if name not in [*options.keep, *extra]]
        self.join = Join(options, self._carried, self.report) if options.join else None

    def __iter__(self) -> Iterator[Batch]:
        used: list[str] = []
        passed_over: list[str] = []
        for given in self.inputs:
            with closing(self._file(given)) as batches:
                try:
                    first = next(batches)
                except NotPostsError as error:
                    if not given.folder:
                        raise
                    passed_over.append(
                        given.name + str(error).removeprefix(given.name).split(". ")[0]
                    )
                    if len(passed_over) == len(self.inputs):
                        raise GeolectError(
                            f"{given.folder} holds no file of posts. {error}"
                        ) from None
                    continue
                used.append(given.name)
                yield from self._checked(chain([first], batches))
        if any(given.folder for given in self.inputs):
            log.info("Read %s: %s", counted(len(used), "file"), listed(used, 30, 1000))
        if passed_over:
            log.warning(
                "Passed over %s: %s",
                counted(len(passed_over), "file"),
                listed(passed_over, 30, 1000),
            )
        if self.join:
            self.join.finish()
        self.report.tell()

    def posts(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The columns that callers see."""
        carried = (frame[carried_as(name)].alias(name) for name in self._carried)
        if len(self.inputs) > 1:  # Parquet keeps its types, which the next file may not share
            carried = (as_text(column) for column in carried)
        return pl.DataFrame([*map(frame.get_column, SCHEMA), *carried])

    def others_have(self, role: str) -> bool:
        """Whether a file after the first has `role`. A pipe cannot be tried, so it may."""
        for given in self.inputs[1:]:
            layout = self._layout(given)
            if given.is_pipe:
                return True
            with closing(read_file(given, layout, self.options, Report(), whole=False)) as batches:
                try:
                    next(batches)
                except NotPostsError:
                    continue
            if role in layout.roles:
                return True
        return False

    def _layout(self, given: Input) -> Layout:
        if self.join is None:
            return Layout(given.name, self.options, self._roles, self._carried, self._optional)
        key = self.join.posts_key
        optional = [key, *self._optional, *self.join.columns, *(POINT_ROLES * self.join.has_points)]
        return Layout(given.name, self.options, self._roles, [*self._carried, key], optional)

    def _file(self, given: Input) -> Generator[Batch]:
        """A file's batches with every column in place, and their points as the options ask."""
        types = {**SCHEMA, **dict.fromkeys(map(carried_as, self._carried), pl.String())}
        joined = [carried_as(name) for name in self.join.columns] if self.join else []
        layout, blank = self._layout(given), pl.DataFrame(schema=types)
        for batch in read_file(given, layout, self.options, self.report, whole=self._whole):
            absent = [name for name in types if name not in [*batch.frame.columns, *joined]]
            if len(blank) < len(batch.frame):  # batches share their empty columns
                blank = blank.clear(len(batch.frame))
            frame = batch.frame.hstack([blank[name][: len(batch.frame)] for name in absent])
            if "text" in absent:
                frame = frame.with_columns(pl.col("text").fill_null(""))
            if self.join:
                frame = self.join.apply(batch._replace(frame=frame))
            if self.options.swap_coordinates:
                frame = frame.with_columns(lat="lon", lon="lat")
            if self.options.place_box_km is not None and BOX_ROLES[0] in frame.columns:
                frame = points.with_box_centres(frame, self.options.place_box_km)
            yield batch._replace(frame=frame)

    def _checked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Check one file's points as soon as there are enough of them, or no more."""
        seen, pending = np.empty((0, 2)), self._check_points
        for batch in batches:
            if pending:
                given = batch.frame["lat", "lon"].drop_nulls()
                some = given.gather_every(len(given) // 1000 + 1).to_numpy()
                seen = np.vstack([seen, some[some.any(axis=1)]])
                if len(seen) >= points.SAMPLE or (len(seen) and batch.source.ended):
                    self._judge(seen, batch)
                    pending = False
            yield batch
        if pending:
            self._judge(seen, batch)

    def _judge(self, seen: Floats, batch: Batch) -> None:
        names = [batch.layout.roles[role] for role in POINT_ROLES if role in batch.layout.roles]
        columns = ", ".join(names) or f"from {self.options.join}"
        points.check_points(seen, batch.source.name, columns, self.options)
