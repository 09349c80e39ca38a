"""Finding a Spark DataFrame's columns as the command line finds a file's."""

from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import StructType

from geolect.core.posts import USUAL_EVIDENCE
from geolect.io.columns import Layout, find_column
from geolect.io.options import ReadOptions
from geolect.io.report import listed
from geolect.io.source import NotPostsError
from geolect.runtime.errors import GeolectError


class Columns:
    """The columns of `posts` by role, such as text or author, whatever their names hold.

    named: for each role that is wanted, the caller's name for its column, or None to find it.
        The usual evidence, such as a profile's location, is always looked for.
    """

    def __init__(self, posts: DataFrame, named: Mapping[str, str | None]) -> None:
        # Spark reads a dot in a name as a path, so the columns go by their positions.
        self.table = posts.toDF(*(f"c{at}" for at in range(len(posts.columns))))
        self._by_name: dict[str, Column] = {}
        for field, name in zip(posts.schema, self.table.columns, strict=True):
            for path, column in _leaves(field.name, self.table[name], field.dataType):
                self._by_name.setdefault(path, column)

        given = {role: self._spelling(name, role) for role, name in named.items() if name}
        options = ReadOptions(**{f"{role}_column": name for role, name in given.items()})  # type: ignore[arg-type]
        layout = Layout("the DataFrame", options, [*named, *USUAL_EVIDENCE], ())
        try:
            layout.choose(self._by_name)
        except NotPostsError:
            raise self._lacks("text column", "text") from None
        self.names = layout.roles

    def strings(self, role: str) -> Column:
        """A role's column as valid UTF-8, or nulls if the posts have none."""
        column = self._by_name[self.names[role]] if role in self.names else functions.lit(None)
        return _as_strings(column)

    def numbers(self, role: str) -> Column:
        """A role's column, which must be there, with null for whatever is no number."""
        self.require(role)
        return self._by_name[self.names[role]].try_cast("double")

    def named(self, name: str, parameter: str) -> Column:
        """The column that the caller gave as `parameter`, as `strings` gives a role's."""
        return _as_strings(self._by_name[self._spelling(name, parameter)])

    def evidence(self, names: Sequence[str]) -> dict[str, Column]:
        """Those of the `names` that are a role that was found, or else a column's name."""
        found = {name: self.names.get(name) or find_column(name, self._by_name) for name in names}
        return {name: _as_strings(self._by_name[own]) for name, own in found.items() if own}

    def require(self, role: str) -> None:
        if role not in self.names:
            raise self._lacks(f"{role} column", role)

    def _spelling(self, name: str, parameter: str) -> str:
        found = find_column(name, self._by_name)
        if found is None:
            raise self._lacks(f"column {name!r}", parameter)
        return found

    def _lacks(self, what: str, parameter: str) -> GeolectError:
        return GeolectError(
            f"there is no {what}: name the right one with {parameter}=. "
            f"The columns are {listed(list(self._by_name))}"
        )


def _leaves(path: str, column: Column, kind: object) -> Iterator[tuple[str, Column]]:
    """A column, or the fields of a struct under dotted paths such as `user.id`."""
    if not isinstance(kind, StructType):
        yield path, column
        return
    for field in kind:
        yield from _leaves(f"{path}.{field.name}", column.getField(field.name), field.dataType)


def _as_strings(column: Column) -> Column:
    return functions.make_valid_utf8(column.cast("string"))
