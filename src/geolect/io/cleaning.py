"""The cleaning of Ozdikis, Ramampiaro and Nørvåg's LocKDE paper (section 5.1)."""

from collections.abc import Iterator

import polars as pl

from geolect.io.columns import CLEANING_ROLES
from geolect.io.report import counted
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

MAX_CONTACTS = 1_000
MAX_POSTS_A_DAY = 2

_CHECK_IN_APP = r"(?i)foursquare|\bswarm\b"
_CHECK_IN_TEXT = r"(?s)\b(4sq\.com|swarmapp\.com|foursquare\.com)/|(^I['’]m at |\(@ ).*https?://"


def inputs(frame: pl.DataFrame) -> Iterator[pl.Expr]:
    """The columns that `clean` needs besides a post's, from a batch's roles. Null where unknown."""
    for role in CLEANING_ROLES:
        column = pl.lit(frame.get_column(role, default=None))
        yield column.cast(pl.String if role == "app" else pl.Float64).alias(f"#{role}")


def clean(posts: pl.DataFrame) -> pl.DataFrame:
    """Apply the four rules in turn, and log what each removed or why it could not apply.

    `posts` also has the columns of `inputs`, which the result does not.
    """
    known = {name for name in posts.columns if posts[name].null_count() < len(posts)}
    author, has_author = pl.col("author"), pl.col("author").is_not_null()

    # Two people may well write the same words. Where authors are unknown, a point stands in.
    whose = pl.coalesce(author, pl.format("{},{}", "lat", "lon"))
    duplicate = ~pl.struct("text", whose).is_first_distinct()
    check_in = pl.col("text").str.contains(_CHECK_IN_TEXT)
    check_in |= pl.col("#app").str.contains(_CHECK_IN_APP)
    contacts = pl.max_horizontal("#friends", "#followers")
    popular = pl.when(has_author).then(contacts.max().over(author)).otherwise(contacts)
    # A few posts on one afternoon make no robot, so a rate is taken over a week at least.
    span = (pl.col("time").max() - pl.col("time").min()).dt.total_seconds() / 86_400
    days = pl.max_horizontal(span.over(author), span.clip(1, 7))
    prolific = has_author & (pl.len().over(author) > MAX_POSTS_A_DAY * days)

    rules = {
        "exact duplicates": (duplicate, None),
        "check-ins": (check_in, None),
        f"accounts with over {MAX_CONTACTS:,} friends or followers": (
            popular > MAX_CONTACTS,
            None if known & {"#friends", "#followers"} else "such counts",
        ),
        f"accounts with over {MAX_POSTS_A_DAY} posts a day": (
            prolific,
            " or ".join(f"{name}s" for name in ("author", "time") if name not in known),
        ),
    }
    for rule, (is_removed, lacking) in rules.items():
        if lacking:
            log.warning("Cleaning, %s: not applied, as the input has no %s", rule, lacking)
            continue
        before, posts = len(posts), posts.filter(~is_removed.fill_null(False))
        log.info("Cleaning, %s: removed %s", rule, counted(before - len(posts), "post"))
    if not posts["lat"].count():
        raise GeolectError("cleaning removed every post. Leave out --clean")
    return posts.drop(f"#{role}" for role in CLEANING_ROLES)
