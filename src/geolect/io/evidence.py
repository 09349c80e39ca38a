"""Which columns of posts, besides the text, are read as evidence."""

from collections.abc import Sequence

import polars as pl

from geolect.core.posts import USUAL_EVIDENCE
from geolect.io.columns import POST_COLUMNS
from geolect.io.values import as_trimmed
from geolect.runtime.errors import GeolectError


def check_evidence(names: Sequence[str]) -> None:
    """Refuse the columns that have another role: they name people, or give the answer away."""
    if taken := set(names) & {*POST_COLUMNS, "label"}:
        raise GeolectError(f"a post's {min(taken)} cannot be evidence: name another column")


def evidence_in(posts: pl.DataFrame, also: Sequence[str] = ()) -> list[str]:
    """The columns besides the text to learn from: the usual ones that have values, and `also`."""
    check_evidence(also)
    if missing := [name for name in also if name not in posts.columns]:
        raise GeolectError(f"the posts have no column {missing[0]!r} to take as evidence")
    chosen: dict[str, pl.Series] = {}
    for name in [*filter(posts.columns.__contains__, USUAL_EVIDENCE), *also]:
        # A user may name the very column that was read as `profile_location` anyway.
        values = as_trimmed(posts[name])
        if values.count() and not any(map(values.equals, chosen.values())):
            chosen[name] = values
    return list(chosen)
