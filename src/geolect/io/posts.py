"""Any number of files as one stream of posts."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from typing import Any

import polars as pl

from geolect.io.columns import BOX_ROLES, CONTEXT_COLUMNS, POINT_ROLES, POST_COLUMNS, Layout
from geolect.io.inputs import Input, Sources, find_inputs
from geolect.io.join import Join
from geolect.io.options import ReadOptions
from geolect.io.points import with_box_centres, with_checked_points
from geolect.io.report import RowReport, counted, listed
from geolect.io.source import CELLS, LINE, NotPostsError
from geolect.io.tables import CARRIED, FileBatch, carried_as, read_file
from geolect.io.times import TIME
from geolect.io.values import as_text
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

SCHEMA = pl.Schema(
    zip(POST_COLUMNS, (pl.String, pl.String, TIME, pl.String, pl.Float64, pl.Float64), strict=True)
)


def read(sources: Sources, **options: Any) -> pl.DataFrame:
    """Read posts from files or folders in any supported format, standard input (`-`) or a frame.

    Returns every post, in order, even one with no text or no point. The columns are `id` and
    `author` (strings), `time` (UTC), `text`, `lat` and `lon` (degrees), then any named in `keep`.
    What the input lacks is null, but a missing text is "". Last come `profile_location`, `lang`,
    `author_handle`, `mentions` and `reply_to`, only where the input has them. `options` are those
    of `geolect.io.ReadOptions`, such as `text_column="body"` or `keep=["district"]`.
    """
    return read_posts(sources, ReadOptions(**options))


def read_posts(sources: Sources, options: ReadOptions, extra: Sequence[str] = ()) -> pl.DataFrame:
    """The posts that `read` gives, with the `extra` columns."""
    scan = Scan(sources, options, whole=True, extra=extra)
    return stacked([scan.posts(batch.frame) for batch in scan])


def read_whole(
    sources: Sources, options: ReadOptions, extra: Sequence[str] = ()
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every input row as it is, and row for row the posts with the `extra` columns.

    A table keeps all its columns, with their names and values. Other input gives those of `read`.
    """
    scan = Scan(sources, options, whole=True, extra=extra, keeps_cells=True)
    tables, posts = [], []
    for frame, _, _ in scan:
        posts.append(scan.posts(frame))
        tables.append(frame[CELLS].struct.unnest() if CELLS in frame.columns else posts[-1])
    return stacked(tables), stacked(posts)


def stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Tables end to end, with the columns of all. One whose types disagree becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for column in (column for table in tables for column in table if column.count()):
        types.setdefault(column.name, set()).add(column.dtype)

    def agreed(column: pl.Series) -> pl.Series:
        found = types.setdefault(column.name, {column.dtype})
        if len(found) > 1:
            return as_text(column)
        if column.count():
            return column
        return pl.Series(column.name, dtype=next(iter(found))).clear(len(column))

    return pl.concat([pl.DataFrame({c.name: agreed(c) for c in t}) for t in tables], how="diagonal")


def read_batches(
    sources: Sources,
    options: ReadOptions,
    *,
    check_points: bool = False,
    optional: Sequence[str] = (),
) -> "PostBatches":
    """The posts that `read` gives, in batches of bounded size, as soon as they arrive.

    Swapped or projected coordinates are refused only with `check_points`. The `optional` columns
    are carried where a file has them.
    """
    return PostBatches(Scan(sources, options, check_points=check_points, optional=optional))


class PostBatches(Iterator[pl.DataFrame]):
    """Batches of posts with one schema. There is at least one, and only a lone one is empty."""

    def __init__(self, scan: "Scan") -> None:
        self._scan, batches = scan, iter(scan)
        for first in batches:
            if len(first.frame):
                break
        self._first = first
        self._batches = chain([first], (batch for batch in batches if len(batch.frame)))

    def __next__(self) -> pl.DataFrame:
        frame, source, _ = next(self._batches)
        source.note("Kept {rows} with an empty text", frame[LINE].filter(frame["text"] == ""))
        return self._scan.posts(frame)

    def has(self, role: str) -> bool:
        """Whether any of the files has a column for `role`, such as "id" or "lang"."""
        if role in CONTEXT_COLUMNS:
            return role in self._scan.posts(self._first.frame).columns
        layout = self._first.layout
        return role in layout.roles | layout.carried or role in self._scan.columns_of_others

    @property
    def kept(self) -> list[str]:
        """The columns that `keep` stands for."""
        options = self._scan.options
        names = self._first.layout.expanded(options.keep)
        if "*" in options.keep:
            names += self._scan.posts(self._first.frame).columns[len(SCHEMA) :]
        return [name for name in dict.fromkeys(names) if name != "*"]


class Scan:
    """One pass over the inputs. What it has to report is logged when the pass ends."""

    def __init__(
        self,
        sources: Sources,
        options: ReadOptions,
        *,
        check_points: bool = True,
        whole: bool = False,
        extra: Sequence[str] = (),
        optional: Sequence[str] = (),
        roles: Sequence[str] = (),
        keeps_cells: bool = False,
    ) -> None:
        """`extra` and `optional` columns are carried, and further `roles` are looked for."""
        self.inputs, self.options, self.report = find_inputs(sources), options, RowReport()
        self._check_points, self._whole = check_points, whole
        self._keeps_cells = keeps_cells
        self._further: list[str] | None = None
        self.has_folder = any(given.folder for given in self.inputs)
        self._guesses_text = not self.has_folder
        self._roles = [*POST_COLUMNS, "full_text", "title", "point", *BOX_ROLES, *roles]
        self._roles += [*CONTEXT_COLUMNS, "replied_author"]
        carried = dict.fromkeys([*options.keep, *extra, *optional])
        self._optional = [name for name in optional if name not in [*options.keep, *extra]]
        found_anyway = {*SCHEMA, *set(CONTEXT_COLUMNS).intersection(self._optional)}
        self._carried = [name for name in carried if name not in found_anyway]
        self.join = Join(options, self._carried, self.report) if options.join else None

    def __iter__(self) -> Iterator[FileBatch]:
        used: list[str] = []
        passed_over: list[str] = []
        for given in self.inputs:
            with closing(self._file(given)) as batches:
                try:
                    first = next(batches)
                except NotPostsError as error:
                    if not given.folder:
                        raise
                    reason = str(error).removeprefix(given.name).split(". ")[0]
                    passed_over.append(given.name + reason)
                    if len(passed_over) < len(self.inputs):
                        continue
                    if self._guesses_text:
                        refusal = f"{given.folder} holds no file of posts. {error}"
                        raise GeolectError(refusal) from None
                    # Beside files of posts, one with a `description` is of something else.
                    # Where there are none, it is worth a second pass.
                    self._guesses_text = True
                    yield from self
                    return
                used.append(given.name)
                found = chain([first], batches)
                yield from with_checked_points(found) if self._check_points else found
        if self.has_folder:
            log.info("Read %s: %s", counted(len(used), "file"), listed(used, 30, 1000))
        if passed_over:
            files = counted(len(passed_over), "file")
            log.warning("Passed over %s: %s", files, listed(passed_over, 30, 1000))
        if self.join:
            self.join.finish()
        self.report.tell()

    def posts(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The columns that callers see. A stream keeps those of its files' first rows."""
        if self._whole or self._further is None:
            found = [*frame.columns, *(() if self._whole else self.columns_of_others)]
            further = [name for name in dict.fromkeys(found) if name.startswith(CARRIED)]
            self._further = further + [
                name for name in CONTEXT_COLUMNS if name in found and carried_as(name) not in found
            ]
        columns = {name: frame[name] for name in SCHEMA}
        for name in self._further:
            column = frame.get_column(name, default=pl.Series(dtype=pl.String).clear(len(frame)))
            # Parquet keeps its types, which the next file may not share.
            columns[name.removeprefix(CARRIED)] = as_text(column) if self.inputs[1:] else column
        return pl.DataFrame(columns)

    @cached_property
    def columns_of_others(self) -> list[str]:
        """What the batches of the files after the first have. A pipe cannot be tried."""
        found: list[str] = []
        for given in self.inputs[1:]:
            if given.is_pipe:
                found += POST_COLUMNS
                continue
            layout = self._layout(given)
            batches = read_file(given, layout, RowReport())
            with closing(batches), suppress(NotPostsError):
                found += (name for name in next(batches).frame.columns if name in self._roles)
                found += map(carried_as, self._carried_by(layout))
        return list(dict.fromkeys(found))

    def _carried_by(self, layout: Layout) -> list[str]:
        names = [*layout.expanded(self._carried), *(self.join.columns if self.join else ())]
        return [name for name in dict.fromkeys(names) if name not in SCHEMA and name != "*"]

    def _layout(self, given: Input) -> Layout:
        carried, optional = self._carried, self._optional
        if self.join:
            carried = [*carried, self.join.posts_key]
            optional = [*optional, self.join.posts_key, *self.join.columns]
            optional += POINT_ROLES if self.join.has_points else ()
        return Layout(
            given.name,
            self.options,
            self._roles,
            carried,
            optional,
            keeps_cells=self._keeps_cells,
            guesses_text=self._guesses_text,
        )

    def _file(self, given: Input) -> Generator[FileBatch]:
        """A file's batches with every column in place, and their points as the options ask."""
        layout, blank = self._layout(given), SCHEMA.to_frame()
        for batch in read_file(given, layout, self.report, whole=self._whole):
            absent = [name for name in SCHEMA if name not in batch.frame.columns]
            if len(blank) < len(batch.frame):  # batches share their empty columns
                blank = blank.clear(len(batch.frame))
            frame = batch.frame.hstack([blank[name][: len(batch.frame)] for name in absent])
            if "text" in absent:
                frame = frame.with_columns(pl.col("text").fill_null(""))
            if self.join:
                frame = self.join.apply(batch._replace(frame=frame))
            frame = self._with_carried(frame, layout, blank["id"][: len(frame)])
            if self.options.swap_coordinates:
                frame = frame.with_columns(lat="lon", lon="lat")
            if self.options.place_box_km is not None and BOX_ROLES[0] in frame.columns:
                frame = with_box_centres(frame, self.options.place_box_km)
            yield batch._replace(frame=frame)

    def _with_carried(self, frame: pl.DataFrame, layout: Layout, blank: pl.Series) -> pl.DataFrame:
        """Just the carried columns that were asked for, in order. A role may stand in for one."""
        columns = {c.name: c for c in frame if not c.name.startswith(CARRIED)}
        for name in self._carried_by(layout):
            stand_in = columns.get(name, blank) if name in CONTEXT_COLUMNS else blank
            columns[carried_as(name)] = frame.get_column(carried_as(name), default=stand_in)
        return pl.DataFrame(columns)
