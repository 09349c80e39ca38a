"""What the methods that choose a cell of a grid share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.settings import limits
from geolect.geo.grid import Grid, study_area
from geolect.geo.sphere import Bounds
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.runtime.records import require

MAX_GRID = 500


@dataclass(kw_only=True, eq=False, repr=False)
class GridGeolocator(ProbabilisticGeolocator):
    """A method whose places are all the cells of a grid, and whose answer is a cell's centre.

    grid: cells along each side; fewer are used where a cell would be finer than 100 m.
    bounds: the grid's box as south, west, north, east. By default it holds all posts but strays.
    """

    search_space: ClassVar[dict[str, tuple[Any, ...] | list[Any]]] = {"grid": (10, 200, "log")}

    grid: Annotated[int, limits(1, MAX_GRID)] = 100
    bounds: Sequence[float] | str | None = None

    grid_: Grid = field(init=False)

    @abstractmethod
    def _fit_cells(self, corpus: Corpus, cells: Ints) -> None:
        """Learn from the documents inside the grid, given each one's cell."""

    def cell_of(self, points: Floats) -> Ints:
        """Each point's cell, which is its position in `places_`, or -1 outside the grid."""
        return self.grid_.cell_of(points)

    def _fit(self, corpus: Corpus) -> None:
        public = corpus.public_points
        box = study_area(public) if self.bounds is None else Bounds.parse(self.bounds)
        self.grid_ = grid = Grid.over(box, self.grid)
        if len(grid) < self.grid**2:
            log.info("The grid is %d by %d, so that no cell is under 100 m.", *grid.shape)

        inside = np.flatnonzero(box.contains(public if self.bounds is None else corpus.points))
        named = ",".join(map(str, box))
        # From here on no true point is seen. Given bounds may cut through a post's square.
        corpus = replace(corpus, points=grid.moved_inside(public))
        if not len(inside):
            raise GeolectError(f"no post lies within the bounds {named} (SOUTH,WEST,NORTH,EAST)")
        if len(inside) < len(corpus):
            log.warning(
                "Left out %d of %d %s that lie outside the grid. To widen it, change bounds=%s",
                *(len(corpus) - len(inside), len(corpus)),
                *("authors" if self.by_author else "posts", named),
            )
            corpus = corpus.take(inside)
        self.places_ = grid.places(corpus.points)
        self._fit_cells(corpus, grid.cell_of(corpus.points))

    def _check_learned(self) -> None:
        super()._check_learned()
        require(len(self.places_) == len(self.grid_), "the places are not the grid's cells")
        in_order = self.grid_.cell_of(self.places_.points) == np.arange(len(self.grid_))
        require(in_order.all(), "a place lies outside its cell")

    def _check_occupied(self, cells: Ints) -> None:
        """Require the cells that hold a training post, in any order."""
        occupied = np.flatnonzero(self.places_.prior)
        require(np.array_equal(np.sort(cells), occupied), "the cells are not the occupied ones")
