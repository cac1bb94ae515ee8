"""Pixels to people: the cascade, driven from the host.

Between stages the host drops weak and overlapping boxes. So a scene costs what its people cost,
an empty one stops after the proposals, and no crowd meets a cap.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from inference.bundle import Bundle
from inference.media.images import Box
from inference.pipeline.nms import Nms
from inference.pipeline.people import Detected, Floats, People
from inference.pipeline.preparation import (
    Pixels,
    PreparedScene,
    fitting_scale,
    prepare_crop,
    prepare_scene,
)
from inference.pipeline.tiles import MOST_SPECKS, SPECK, SPECK_SCALE, sizes_of
from inference.runtimes.base import Runtime, buckets

SMALLEST_BOX = 2  # pixels of the network's input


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

    def prepare(self, image: Image.Image, scale: float | None = None) -> PreparedScene:
        settings = self.manifest.preprocessing
        with self._timed("resize"):
            return prepare_scene(
                image,
                scale or fitting_scale(image, settings),
                settings,
                max(self.capacity.grid, settings.stride),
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

    def detect(self, scenes: Sequence[PreparedScene]) -> list[Detected]:
        """Find the people in scenes of one shape. Only a one-step model embeds them too."""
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
        specks = [self._specks(people, scene) for people, scene in zip(found, scenes, strict=True)]
        for stage, (floor, overlap) in enumerate(
            zip(cascade.stage_floors, cascade.stage_nms, strict=True)
        ):
            refined = self._refine(stage, maps[stage], found)
            found = [
                self._select(p, scene, floor, overlap)
                for p, scene in zip(refined, scenes, strict=True)
            ]
        return [
            Detected(**vars(self._finish(people, scene)), specks=boxes / scene.scale)
            for people, scene, boxes in zip(found, scenes, specks, strict=True)
        ]

    def _specks(self, proposals: People, scene: PreparedScene) -> Floats:
        if scene.scale[0] >= SPECK_SCALE:
            return proposals.boxes[:0]
        small = proposals[sizes_of(proposals.boxes) < SPECK]
        return small.boxes[self.nms(small.boxes, small.scores, 0.1, MOST_SPECKS)]

    def warm_up(self) -> None:
        """Run the usual shapes once, so that no request waits for kernels or CUDA graphs."""
        capacity, blank = self.capacity, Image.new("RGB", (1920, 1080))
        if self.runtime.info.device != "cpu":
            for count in buckets(capacity.scenes):
                _, _, *maps = self._run("propose", np.stack([self.prepare(blank).pixels] * count))
                for rois in buckets(min(capacity.rois // count, 64)):
                    for stage, stage_maps in enumerate(maps, 1):
                        self._run(
                            f"stage{stage}", stage_maps, np.zeros((count, rois, 4), np.float32)
                        )
        for count in buckets(capacity.crops):
            self.embed([self.cut(blank, (0, 0, 64, 128))] * count)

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
            own = scores[row, :count]
            if self.cascade.average_scores:
                own = (own + (stage + 1) * people.scores) / (stage + 2)
            refined.append(People(boxes[row, :count], own, embeddings))
        return refined

    def _select(
        self,
        people: People,
        scene: PreparedScene,
        floor: float,
        overlap: float,
        limit: int | None = None,
    ) -> People:
        with self._timed("nms"):
            rows = np.flatnonzero(people.scores >= floor)
            boxes = people.boxes[rows].clip(0, scene.bounds)
            large = (boxes[:, 2:] - boxes[:, :2]).min(1) >= SMALLEST_BOX
            rows, boxes = rows[large], boxes[large]
            kept = self.nms(boxes, people.scores[rows], overlap, limit)
            return People(boxes[kept], people.scores[rows[kept]], people.embeddings[rows[kept]])

    def _finish(self, people: People, scene: PreparedScene) -> People:
        boxes = np.minimum(people.boxes / scene.scale, np.array(scene.size * 2, np.float32))
        if self.cascade.second_look:
            return People(boxes, people.scores, boxes[:, :0])
        joined = people.embeddings.reshape(len(boxes), self.manifest.dimensions)
        return People(boxes, people.scores, joined / np.linalg.norm(joined, axis=1, keepdims=True))
