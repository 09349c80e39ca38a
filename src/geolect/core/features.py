"""What a model has found in posts, in a form that adds up over an author's posts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from geolect.core.posts import TEXT
from geolect.runtime.arrays import Bools, Ints
from geolect.text.ragged import Counts


@dataclass(frozen=True, eq=False)
class Features:
    """Counts by the name of their source. Each has a row for each post, or for each author."""

    parts: dict[str, Counts]

    def __len__(self) -> int:
        return len(next(iter(self.parts.values())))

    @property
    def text(self) -> Counts:
        return self.parts[TEXT]

    @property
    def entries(self) -> int:
        return sum(len(counts.ids) for counts in self.parts.values())

    def __getitem__(self, rows: slice) -> "Features":
        return self.map(lambda counts: counts[rows])

    def map(self, change: Callable[[Counts], Counts]) -> "Features":
        return Features({name: change(counts) for name, counts in self.parts.items()})

    def only(self, rows: Mapping[str, Bools]) -> "Features":
        """With the named sources' other rows left empty."""
        emptied = {
            name: self.parts[name].where(is_kept.repeat(self.parts[name].pattern.lengths))
            for name, is_kept in rows.items()
        }
        return Features(self.parts | emptied)

    def pooled(self, groups: Ints, count: int) -> "Features":
        """Row `g` is the sum of the rows whose group is `g`."""
        return self.map(lambda counts: counts.pooled(groups, count))

    @staticmethod
    def concatenate(each: Sequence["Features"]) -> "Features":
        names = each[0].parts
        return Features({n: Counts.concatenate([one.parts[n] for one in each]) for n in names})
