"""What the gallery asks of a vector index."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gallery.records import Vectors

Ids = NDArray[np.int64]
NO_TIME = int(np.iinfo(np.int64).min)
EARLIEST, LATEST = NO_TIME + 1, int(np.iinfo(np.int64).max)


class Entries(NamedTuple):
    """People, in the order of their ids."""

    ids: Ids
    vectors: Vectors
    sources: Ids
    times: Ids  # microseconds, or NO_TIME

    def rows(self, part: slice) -> "Entries":
        return Entries(self.ids[part], self.vectors[part], self.sources[part], self.times[part])


@dataclass(frozen=True)
class Selection:
    """A filter in numbers alone, so that no client's text reaches an index."""

    sources: Ids | None = None
    times: tuple[int, int] | None = None  # both ends inclusive


class Candidates(NamedTuple):
    ids: Ids  # roughly best first; the catalogue scores them exactly
    searched: int  # how many people the selection holds


class VectorIndex(Protocol):
    @property
    def name(self) -> str:
        """What is in use right now."""

    def add(self, entries: Entries) -> None:
        """New ids are higher than all before. Adding somebody again does not double them."""

    def remove(self, ids: Ids) -> None: ...

    def search(self, query: Vectors, count: int, selection: Selection) -> Candidates:
        """`count` candidates, or all that the selection holds if those are fewer."""

    def maintain(self) -> None:
        """Do slow upkeep, such as training. Searches and changes go on meanwhile."""
