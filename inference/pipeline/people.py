"""What the pipeline finds in a scene."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class People:
    """The people of one scene, best score first. Boxes are in pixels of the original."""

    boxes: Floats
    scores: Floats
    embeddings: Floats

    def __getitem__(self, rows: NDArray[Any]) -> "People":
        return People(self.boxes[rows], self.scores[rows], self.embeddings[rows])


@dataclass(frozen=True)
class Detected(People):
    specks: Floats  # boxes that may hold somebody too small for this look, the likeliest first


def overlaps(first: ArrayLike, second: ArrayLike) -> NDArray[Any]:
    """IoU of every pair: (N, M)."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    areas = (a[..., 2:] - a[..., :2]).prod(2) + (b[..., 2:] - b[..., :2]).prod(2)
    ratio: NDArray[Any] = shared.prod(2) / (areas - shared.prod(2))
    return ratio
