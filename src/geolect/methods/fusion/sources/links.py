"""Who mentions or replies to whom, from the file at hand. Links never enter a model.

Friends are authors of whom one mentions the other. Acquaintances are linked to the same account,
unless many are. Each author keeps only their strongest links, so a famous account costs no more
than its rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from geolect.geo.places import Spots
from geolect.methods.fusion.sources.by_author import AuthorPoints
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.ragged import Counts, offsets_of

COLUMN = "<links>"
_CROWD = 10  # an account that more are linked to says little of where they are
_MOST_LINKS = 24
_MENTION = r"(?:^|[^\w@])(?:@|/?u/)(\w+(?:[.-]\w+)*(?:@\w+(?:[.-]\w+)+)?)"


@dataclass(frozen=True, eq=False)
class Links:
    """SciPy matrices of authors by authors, with the strength of each link."""

    friends: Any
    acquaintances: Any

    @classmethod
    def of(cls, table: pl.DataFrame, authors: Ints, count: int) -> "Links":
        """From posts as they are read, and each one's author as a number below `count`."""
        writers, accounts = _mentions(table, authors, count)
        size = max(count, int(accounts.max(initial=0)) + 1)
        mentions = csr_array((np.ones(len(writers), np.float32), (writers, accounts)), (size, size))
        mentions.data = 1 + np.log(mentions.data) / 2
        both_ways = mentions + mentions.T
        linked = np.diff(both_ways.indptr)

        is_mutual = (mentions > 0).multiply(mentions.T > 0)
        damping = diags_array(np.minimum(1, _CROWD / np.maximum(linked, 1)))
        friends = (both_ways + is_mutual) @ damping / 2

        shares = np.where(linked <= _CROWD, 1 / np.maximum(linked - 1, 1), 0)
        through = (both_ways[:count] > 0).astype(np.float32)[:, np.flatnonzero(shares)]
        acquaintances = through @ diags_array(shares[shares > 0]) @ through.T
        acquaintances -= diags_array(acquaintances.diagonal())
        acquaintances.eliminate_zeros()
        return cls(friends.tocsr()[:count, :count], acquaintances.tocsr())

    @property
    def is_linked(self) -> Bools:
        linked: Bools = np.diff(self.friends.indptr) + np.diff(self.acquaintances.indptr) > 0
        return linked

    def sources(self, homes: Floats, guesses: Spots, sureness: Floats) -> list[AuthorPoints]:
        """From each author's known home or NaN, and for the others where their texts place them."""
        is_known = ~np.isnan(homes[:, 0])
        known, everyone = Spots.at(np.nan_to_num(homes)), self.friends + self.acquaintances / 2
        each = [
            ("<friends' points>", known, _strongest(self.friends, is_known)),
            ("<acquaintances' points>", known, _strongest(self.acquaintances, is_known)),
            ("<friends' texts>", guesses, _strongest(everyone, np.where(is_known, 0, sureness))),
        ]
        return [AuthorPoints(name, COLUMN, points, weights) for name, points, weights in each]


def _mentions(table: pl.DataFrame, authors: Ints, count: int) -> tuple[Ints, Ints]:
    """A writer and an account for each mention or reply. Accounts that wrote nothing follow the
    authors."""
    absent = {name: pl.lit(None, pl.String) for name in ("author_handle", "mentions", "reply_to")}
    posts = table.with_columns(**{name: v for name, v in absent.items() if name not in table})
    posts = posts.with_columns(writer=authors).filter(pl.col("author").str.contains(r"\S"))

    def plain(name: str) -> pl.Expr:
        return pl.col(name).str.strip_chars().str.strip_chars_start("@").str.to_lowercase()

    names = [posts.select("writer", account=plain(name)) for name in ("author", "author_handle")]
    known = pl.concat(names).drop_nulls().unique("account", keep="first", maintain_order=True)
    in_text = pl.col("text").str.extract_all(_MENTION).list.eval(pl.element().str.extract(_MENTION))
    in_column = pl.col("mentions").str.extract_all(r"[^\s,;]+")
    # A reader's list is of ids, which would count the text's handles a second time.
    named = posts.select("writer", account=pl.coalesce(in_column, in_text)).explode("account")
    named = named.drop_nulls().with_columns(plain("account"))
    named = named.join(known.rename({"writer": "target"}), "account", "left", maintain_order="left")
    outsider = count - 1 + pl.when(pl.col("target").is_null()).then("account").rank("dense")

    written = (
        posts.select(reply_to="id", target="writer").drop_nulls().unique("reply_to", keep="first")
    )
    replies = posts.select("writer", "reply_to").join(written, "reply_to", maintain_order="left")
    pairs = pl.concat(
        [named.select("writer", pl.coalesce("target", outsider)), replies.drop("reply_to")],
        how="vertical_relaxed",
    ).filter(pl.col("writer") != pl.col("target"))
    return pairs["writer"].to_numpy(), pairs["target"].to_numpy()


def _strongest(links: Any, worth: Floats | Bools) -> Counts:
    """Each author's strongest links, after each is multiplied by what its other end is worth."""
    weighted = (links @ diags_array(worth.astype(np.float32))).tocoo()
    rows, ends, weights = weighted.row, weighted.col, weighted.data.astype(np.float32)
    order = np.lexsort((ends, -weights, rows))
    order = order[weights[order] > 1e-3]
    ranks = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    kept = order[ranks < _MOST_LINKS]
    offsets = offsets_of(np.bincount(rows[kept], minlength=len(worth)))
    return Counts(offsets, ends[kept].astype(np.int32), weights[kept], len(worth))
