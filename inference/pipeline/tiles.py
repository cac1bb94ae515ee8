"""Second looks at a scene: in tiles for people who came out too small, from afar for too large."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from inference.pipeline.nms import Nms
from inference.pipeline.people import Floats, People

Window = tuple[int, int, int, int]
# Lengths are in pixels of the network's input.
OVERLAP = 128  # anybody smaller lies whole in some tile
EDGE = 2
FEWEST_PEOPLE = 3  # so that a stray detection in an empty scene costs nothing more
SMALL_PERSON = 44
MOST_ZOOM = 4
# A speck is a proposal too small to judge. In a scene that was shrunk further than SPECK_SCALE,
# it may be somebody large enough to search for.
SPECK, MOST_SPECKS, SPECK_SCALE = 30, 12, 0.45
SPECK_ZOOM, SPECK_TILE = 3, (96, 160)
LARGE_PERSON, FROM_AFAR = 400, 224  # the second is the scene's long side


def sizes_of(boxes: Floats) -> Floats:
    sizes: Floats = (boxes[:, 2:] - boxes[:, :2]).max(1)
    return sizes


def are_small(people: People, scale: float) -> bool:
    heights = (people.boxes[:, 3] - people.boxes[:, 1]) * scale
    return len(heights) >= FEWEST_PEOPLE and float(np.median(heights)) < SMALL_PERSON


def may_be_filled(size: tuple[int, int], people: People, scale: float) -> bool:
    """Whether it could be a portrait of somebody too large for a look at that scale."""
    is_upright, is_empty = size[1] >= size[0], len(people.boxes) < FEWEST_PEOPLE
    return size[1] * scale > LARGE_PERSON and (is_upright or is_empty)


def joined(parts: Sequence[People], nms: Nms, overlap: float) -> People:
    """Whoever is in several parts, once."""
    everybody = People(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.embeddings for part in parts]),
    )
    return everybody[nms(everybody.boxes, everybody.scores, overlap)]


@dataclass(frozen=True)
class Tiling:
    size: tuple[int, int]  # the scene's width and height
    scale: float
    windows: list[Window]  # all of one size, so that they batch
    largest: float  # in the scene's pixels: whoever is larger is left to the look before

    @classmethod
    def all_over(cls, size: tuple[int, int], scale: float, side: int) -> "Tiling":
        """`side` is the most that a scaled tile may measure."""
        overlap = min(OVERLAP, side / 2) / scale

        def spans(length: int) -> list[tuple[int, int]]:
            count = max(1, math.ceil((length - overlap) / (side / scale - overlap)))
            span = min(length, int((length + (count - 1) * overlap) / count))
            starts = np.linspace(0, length - span, count).round().astype(int).tolist()
            return [(start, start + span) for start in starts]

        windows = [(x1, y1, x2, y2) for (x1, x2), (y1, y2) in product(*map(spans, size))]
        return cls(size, scale, windows, 0.75 * overlap)

    @classmethod
    def around(cls, size: tuple[int, int], first_scale: float, specks: Floats) -> "Tiling":
        scale = min(1.0, SPECK_ZOOM * first_scale)
        sides = np.minimum(np.divide(SPECK_TILE, scale).astype(int), size)
        corners = ((specks[:, :2] + specks[:, 2:] - sides) / 2).clip(0, size - sides).astype(int)
        windows = np.hstack([corners, corners + sides]).tolist()
        return cls(size, scale, [*map(tuple, windows)], SPECK / first_scale)

    def merge(self, before: People, tiles: Sequence[People], nms: Nms, overlap: float) -> People:
        """Those whom a tile saw whole, and from the look before those whom none could."""
        room = (before.boxes[:, None] - np.array(self.windows)) * (1, 1, -1, -1)
        is_seen = (room >= 0).all(2).any(1) & (sizes_of(before.boxes) < self.largest)
        parts = [before[~is_seen]]
        for window, people in zip(self.windows, tiles, strict=True):
            boxes = people.boxes + np.array(window[:2] * 2, np.float32)
            inner = np.array(window) != (0, 0, *self.size)
            cut = (inner & (np.abs(boxes - window) * self.scale < EDGE)).any(1)
            parts.append(People(boxes, people.scores, people.embeddings)[~cut])
        return joined(parts, nms, overlap)
