"""Rows of different lengths, held as flat arrays with offsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import kernel
from geolect.runtime.records import check_array, check_offsets, stored


def offsets_of(lengths: Ints) -> Ints:
    """Where each row starts, then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def positions_of(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, end to end."""
    offsets = offsets_of(lengths)
    positions: Ints = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
    return positions


@stored("ragged")
@dataclass(frozen=True, eq=False)
class Ragged:
    """Row `i` is `ids[offsets[i]:offsets[i + 1]]`. Ids are int32 and offsets int64."""

    offsets: Ints
    ids: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def check(self) -> None:
        check_array("a list of ids", self.ids, np.integer, (None,))
        check_offsets("the offsets of ids", self.offsets, None, len(self.ids))

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each id."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    def take(self, rows: Ints) -> "Ragged":
        """The given rows, in the given order."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Ragged(offsets_of(lengths), self.ids[positions_of(self.offsets[rows], lengths)])

    def where(self, kept: Bools) -> "Ragged":
        """The same rows with only the ids marked in `kept`."""
        return Ragged(offsets_of(kept.view(np.uint8))[self.offsets], self.ids[kept])

    def strings(self, rows: Ints) -> list[str]:
        """The given rows, where the ids are bytes of UTF-8."""
        taken = self.take(rows)
        content = taken.ids.tobytes()
        return [content[start:end].decode() for start, end in pairwise(taken.offsets.tolist())]

    def between(self, edge: int) -> "Ragged":
        """Each row with `edge` before and after it."""
        offsets = self.offsets + 2 * np.arange(len(self) + 1)
        ids, is_inner = np.full(offsets[-1], edge, self.ids.dtype), np.ones(offsets[-1], np.bool_)
        is_inner[offsets[:-1]] = is_inner[offsets[1:] - 1] = False
        ids[is_inner] = self.ids
        return Ragged(offsets, ids)

    def translated(self, new_ids: Ints) -> "Ragged":
        """Each id replaced by `new_ids[id]`, or dropped where that is negative."""
        ids = new_ids.take(self.ids).astype(np.int32, copy=False)
        return Ragged(self.offsets, ids).where(ids >= 0)

    def counts(self, width: int, *, binary: bool = False) -> "Counts":
        """How often each row holds each id, or with `binary` whether it does."""
        repeated = Counts(self.offsets, self.ids, np.ones(len(self.ids), np.float32), width)
        counts = repeated.summed()
        if binary:
            counts.values[:] = 1
        return counts

    @staticmethod
    def singly(ids: Ints) -> "Ragged":
        """A row for each id."""
        return Ragged(np.arange(len(ids) + 1), ids)

    @staticmethod
    def grouping(groups: Ints, count: int) -> "Ragged":
        """Row `g` lists the positions at which `groups` equals `g`."""
        members = np.argsort(groups, kind="stable").astype(np.int32)
        return Ragged(offsets_of(np.bincount(groups, minlength=count)), members)

    @staticmethod
    def concatenate(parts: Sequence["Ragged"]) -> "Ragged":
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        return Ragged(offsets, np.concatenate([part.ids for part in parts]))


class Rows(NamedTuple):
    """The arrays of a `Counts`, as a kernel takes them."""

    offsets: Ints
    ids: Ints
    values: Floats


@stored("sparse_rows")
@dataclass(frozen=True, eq=False)
class Counts:
    """A sparse matrix of rows by features, in CSR form, whose ids are not sorted within a row.

    It stands in for SciPy's, whose import would add a fifth of a second to every command.
    """

    offsets: Ints
    ids: Ints
    values: Floats
    width: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def check(self) -> None:
        self.pattern.check()
        check_array("a sparse matrix's columns", self.ids, np.integer, (None,), 0, self.width - 1)
        check_array("a sparse matrix", self.values, np.floating, self.ids.shape, 0)

    @classmethod
    def empty(cls, rows: int) -> "Counts":
        """Rows that hold nothing."""
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), 0)

    @property
    def arrays(self) -> Rows:
        return Rows(self.offsets, self.ids, self.values)

    @property
    def pattern(self) -> Ragged:
        return Ragged(self.offsets, self.ids)

    @property
    def row_numbers(self) -> Ints:
        return np.arange(len(self), dtype=np.int32)

    def __getitem__(self, rows: slice) -> "Counts":
        offsets = self.offsets[rows.start : rows.stop + 1]
        span = slice(offsets[0], offsets[-1])
        return Counts(offsets - offsets[0], self.ids[span], self.values[span], self.width)

    def gathered(self, members: Ragged, weights: Floats | None = None) -> "Counts":
        """Row `i` is the sum of the rows that `members` lists for it, each times its weight."""
        if weights is None:
            weights = np.ones(len(members.ids), np.float32)
        sizes = offsets_of(self.offsets[members.ids + 1] - self.offsets[members.ids])
        room = int(np.minimum(np.diff(sizes[members.offsets]), self.width).sum())
        offsets = np.zeros(len(members) + 1, np.int64)
        ids, values = np.empty(room, np.int32), np.empty(room, np.float32)
        summands = Rows(members.offsets, members.ids, weights)
        _gather(self.arrays, summands, np.zeros(self.width, np.int64), Rows(offsets, ids, values))
        return Counts(offsets, ids[: offsets[-1]], values[: offsets[-1]], self.width)

    def summed(self) -> "Counts":
        """With one entry for the ids that a row repeats."""
        return self.take(self.row_numbers)

    def take(self, rows: Ints) -> "Counts":
        """The given rows, in the given order."""
        return self.gathered(Ragged.singly(rows.astype(np.int32)))

    def where(self, kept: Bools) -> "Counts":
        """The same rows with only the entries marked in `kept`."""
        pattern = self.pattern.where(kept)
        return Counts(pattern.offsets, pattern.ids, self.values[kept], self.width)

    def presence(self) -> "Counts":
        """Ones in place of the counts."""
        return Counts(self.offsets, self.ids, np.ones_like(self.values), self.width)

    def scaled(self, factors: Floats) -> "Counts":
        """Each row times its factor."""
        values = np.multiply(self.values, factors.repeat(self.pattern.lengths), dtype=np.float32)
        return Counts(self.offsets, self.ids, values, self.width)

    def pooled(self, groups: Ints, count: int) -> "Counts":
        """Row `g` is the sum of the rows whose group is `g`."""
        if count == len(self) and (groups == np.arange(count)).all():
            return self
        return self.gathered(Ragged.grouping(groups, count))

    def in_order(self) -> "Counts":
        """With each row's ids sorted, so that sums along it do not depend on how it was pooled."""
        order = np.argsort(self.pattern.rows.astype(np.int64) << 32 | self.ids)
        return Counts(self.offsets, self.ids[order], self.values[order], self.width)

    def transposed(self) -> "Counts":
        """Features by rows, each feature's rows in rising order."""
        flipped = self.to_scipy().tocsc()
        offsets, ids = flipped.indptr.astype(np.int64), flipped.indices.astype(np.int32, copy=False)
        return Counts(offsets, ids, flipped.data, len(self))

    def to_scipy(self) -> Any:
        """The same matrix as a `scipy.sparse.csr_array`, which may share these arrays."""
        from scipy.sparse import csr_array

        offsets = self.offsets.astype(np.int32) if len(self.ids) < 2**31 else self.offsets
        return csr_array((self.values, self.ids, offsets), shape=(len(self), self.width))

    @staticmethod
    def concatenate(parts: Sequence["Counts"]) -> "Counts":
        pattern = Ragged.concatenate([part.pattern for part in parts])
        values = np.concatenate([part.values for part in parts])
        return Counts(pattern.offsets, pattern.ids, values, parts[0].width)


@kernel
def _gather(given: Rows, summands: Rows, written_at: Ints, sums: Rows) -> None:
    (offsets, ids, values), (member_offsets, members, weights) = given, summands
    new_offsets, new_ids, new_values = sums
    written = 0
    for row in range(len(member_offsets) - 1):
        row_start = written
        for member in range(member_offsets[row], member_offsets[row + 1]):
            for entry in range(offsets[members[member]], offsets[members[member] + 1]):
                feature, value = ids[entry], values[entry] * weights[member]
                if written_at[feature] > row_start:  # positions count from 1, so that 0 is "never"
                    new_values[written_at[feature] - 1] += value
                else:
                    new_ids[written], new_values[written] = feature, value
                    written += 1
                    written_at[feature] = written
        new_offsets[row + 1] = written
