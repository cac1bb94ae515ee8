"""Pixels to people: the cascade, driven from the host.

Between stages the host drops weak and overlapping boxes. So a scene costs what its people cost,
an empty one stops after the proposals, and no crowd meets a cap.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inference.bundle import NMS_FILE, Bundle, Preprocessing
from inference.images import Box
from inference.runtimes.base import Runtime, buckets
from inference.runtimes.onnxruntime_runtime import open_session

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]
BILINEAR = Image.Resampling.BILINEAR
SMALLEST_SCENE, SMALLEST_BOX = 32, 2  # pixels of the network's input


@dataclass(frozen=True)
class People:
    """The people of one scene, best score first. Boxes are in pixels of the original."""

    boxes: Floats
    scores: Floats
    embeddings: Floats

    def __getitem__(self, rows: NDArray[Any]) -> "People":
        return People(self.boxes[rows], self.scores[rows], self.embeddings[rows])


@dataclass(frozen=True)
class Scene:
    """A scene made ready for the network."""

    size: tuple[int, int]  # of the original
    pixels: Pixels  # resized and padded
    scale: Floats  # (4,): from the original's coordinates to those of `pixels`

    @property
    def bounds(self) -> Floats:
        return self.scale * np.array(self.size * 2, np.float32)


def fitting_scale(image: Image.Image, settings: Preprocessing) -> float:
    short, long = settings.scene_size
    scale = min(short / min(image.size), long / max(image.size))
    return scale if settings.enlarge else min(scale, 1.0)


def prepare_scene(image: Image.Image, scale: float, settings: Preprocessing, grid: int) -> Scene:
    width, height = (max(1, round(side * scale)) for side in image.size)
    shape = [max(side + -side % grid, SMALLEST_SCENE) for side in (height, width)]
    pixels = np.full((*shape, 3), settings.padding, np.uint8)
    pixels[:height, :width] = np.asarray(image.resize((width, height), BILINEAR, reducing_gap=1.0))
    ratios = np.array([width / image.width, height / image.height] * 2, np.float32)
    return Scene(image.size, pixels, ratios)


def prepare_crop(image: Image.Image, box: Box | None, settings: Preprocessing) -> Pixels:
    return np.asarray(image.resize(settings.crop_size[::-1], BILINEAR, box))


class Nms:
    def __init__(self, bundle: Bundle) -> None:
        self.session = open_session(bundle.folder / NMS_FILE, threads=1)

    def __call__(
        self, boxes: Floats, scores: Floats, overlap: float, limit: int | None = None
    ) -> NDArray[np.int64]:
        """The indices of the boxes that no better box overlaps by more than `overlap`."""
        if not len(boxes):
            return np.empty(0, np.int64)
        inputs = {
            "boxes": boxes[None],
            "scores": scores[None, None],
            "limit": np.array([limit or len(boxes)], np.int64),
            "overlap": np.array([overlap], np.float32),
        }
        kept: NDArray[np.int64] = self.session.run(None, inputs)[0][:, 2]
        return kept


class Pipeline:
    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self.manifest, self.runtime = bundle.manifest, runtime
        self.cascade, self.capacity = bundle.manifest.cascade, runtime.info.capacity
        self.nms = Nms(bundle)
        self.seconds: Counter[str] = Counter()  # spent in each step so far

    @contextmanager
    def _timed(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] += time.perf_counter() - start  # type: ignore[assignment]

    def _run(self, graph: str, *inputs: Any) -> list[Any]:
        with self._timed(graph):
            return self.runtime.run(graph, *inputs)

    def prepare(self, image: Image.Image, scale: float | None = None) -> Scene:
        settings = self.manifest.preprocessing
        with self._timed("resize"):
            return prepare_scene(
                image, scale or fitting_scale(image, settings), settings, self.capacity.grid
            )

    def cut(self, image: Image.Image, box: Box | None = None) -> Pixels:
        with self._timed("cut"):
            return prepare_crop(image, box, self.manifest.preprocessing)

    def embed(self, crops: Sequence[Pixels]) -> Floats:
        size = self.capacity.crops
        parts = [
            self._run("embed", np.stack(crops[i : i + size]))[0] for i in range(0, len(crops), size)
        ]
        return np.concatenate([np.empty((0, self.manifest.dimensions), np.float32), *parts])

    def detect(self, scenes: Sequence[Scene]) -> list[People]:
        """Find the people in scenes of one shape. Their embeddings are the one-step ones."""
        cascade = self.cascade
        scores, boxes, *maps = self._run("propose", np.stack([scene.pixels for scene in scenes]))
        found = [
            self._select(
                People(b, s, b[:, :0]),
                scene,
                cascade.proposal_floor,
                cascade.proposal_nms,
                cascade.proposal_limit,
            )
            for scene, s, b in zip(scenes, scores, boxes, strict=True)
        ]
        for stage, (floor, overlap) in enumerate(
            zip(cascade.stage_floors, cascade.stage_nms, strict=True)
        ):
            refined = self._refine(stage, maps[stage], found)
            found = [
                self._select(p, scene, floor, overlap)
                for p, scene in zip(refined, scenes, strict=True)
            ]
        return [self._finish(people, scene) for people, scene in zip(found, scenes, strict=True)]

    def warm_up(self) -> None:
        """Run the usual shapes once, so that no request waits for kernels or CUDA graphs."""
        capacity, blank = self.capacity, Image.new("RGB", (1920, 1080))
        for count in buckets(capacity.crops):
            self.embed([self.cut(blank, (0, 0, 64, 128))] * count)
        if self.runtime.info.device != "cpu":
            for count in buckets(capacity.scenes):
                _, _, *maps = self._run("propose", np.stack([self.prepare(blank).pixels] * count))
                for rois in buckets(min(capacity.rois // count, 64)):
                    for stage, stage_maps in enumerate(maps, 1):
                        self._run(
                            f"stage{stage}", stage_maps, np.zeros((count, rois, 4), np.float32)
                        )
        self.seconds.clear()

    def describe(self, image: Image.Image, boxes: Sequence[Box]) -> Floats:
        """The one-step embeddings of people whose boxes are known."""
        scene = self.prepare(image)
        _, _, *maps = self._run("propose", scene.pixels[None])
        scaled = np.array(boxes, np.float32) * scene.scale
        people = People(scaled, scaled[:, 0], scaled[:, :0])
        for stage in (1, 2):
            people = replace(self._refine(stage, maps[stage], [people])[0], boxes=scaled)
        return self._finish(people, scene).embeddings

    def _refine(self, stage: int, maps: Any, found: list[People]) -> list[People]:
        most = max(len(people.boxes) for people in found)
        if not most:
            return found
        boxes = np.zeros((len(found), most, 4), np.float32)
        for slots, people in zip(boxes, found, strict=True):
            slots[: len(people.boxes)] = people.boxes
        size = max(1, self.capacity.rois // len(found))
        parts = [
            self._run(f"stage{stage + 1}", maps, boxes[:, i : i + size])
            for i in range(0, most, size)
        ]
        scores, boxes, *new = (np.concatenate(outputs, 1) for outputs in zip(*parts, strict=True))
        refined = []
        for row, people in enumerate(found):
            count = len(people.boxes)
            embeddings = np.hstack([people.embeddings, *(part[row, :count] for part in new)])
            refined.append(People(boxes[row, :count], scores[row, :count], embeddings))
        return refined

    def _select(
        self, people: People, scene: Scene, floor: float, overlap: float, limit: int | None = None
    ) -> People:
        with self._timed("nms"):
            rows = np.flatnonzero(people.scores >= floor)
            boxes = people.boxes[rows].clip(0, scene.bounds)
            large = (boxes[:, 2:] - boxes[:, :2]).min(1) >= SMALLEST_BOX
            rows, boxes = rows[large], boxes[large]
            kept = self.nms(boxes, people.scores[rows], overlap, limit)
            return People(boxes[kept], people.scores[rows[kept]], people.embeddings[rows[kept]])

    def _finish(self, people: People, scene: Scene) -> People:
        boxes = np.minimum(people.boxes / scene.scale, np.array(scene.size * 2, np.float32))
        joined = people.embeddings.reshape(len(boxes), self.manifest.dimensions)
        return People(boxes, people.scores, joined / np.linalg.norm(joined, axis=1, keepdims=True))
