"""The pipeline for many threads at once: they resize and cut, and queues feed the devices."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from inference.bundle import Bundle
from inference.media.images import Box, boxes_of
from inference.pipeline import tiles
from inference.pipeline.cascade import Pipeline
from inference.pipeline.people import Detected, Floats, People
from inference.pipeline.preparation import Pixels, PreparedScene, fitting_scale
from inference.pipeline.tiles import Tiling
from inference.runtimes.base import Runtime
from inference.scheduling.batching import BatchQueue
from inference.scheduling.priority import PriorityLock, SharedRuntime

GPU_PATIENCE = 0.0005  # seconds that bulk work waits for company
GPU_WORKERS = 2  # one runs NMS on the host while the other has the device


def _embed_groups(pipeline: Pipeline, groups: list[list[Pixels]]) -> list[Floats]:
    embeddings = pipeline.embed([crop for group in groups for crop in group])
    return np.split(embeddings, np.cumsum([len(group) for group in groups])[:-1])


def _describe_each(
    pipeline: Pipeline, jobs: list[tuple[Image.Image, Sequence[Box]]]
) -> list[Floats]:
    return [pipeline.describe(*job) for job in jobs]


class ModelQueues:
    """Work of one priority, spread over every device."""

    def __init__(self, pipelines: list[Pipeline], patience: float) -> None:
        self.pipelines, self.host = pipelines, pipelines[0]
        size = self.host.capacity.scenes
        self.scenes: BatchQueue[PreparedScene, Detected] = BatchQueue(
            [p.detect for p in pipelines], size, patience
        )
        self.crops = BatchQueue([partial(_embed_groups, p) for p in pipelines], size, patience)
        self.boxes = BatchQueue([partial(_describe_each, p) for p in pipelines], 1, 0)

    def detect(self, image: Image.Image, once: bool = False) -> People:
        """`once` is for a picture in which everybody is known to have a good size."""
        settings = self.host.manifest.preprocessing
        scale = fitting_scale(image, settings)
        first = self._submit(image, scale).result()
        people: People = first
        if once or not settings.closer_look:
            return people
        if tiles.may_be_filled(image.size, people, scale):
            afar = self._submit(image, tiles.FROM_AFAR / max(image.size)).result()
            large = afar[tiles.sizes_of(afar.boxes) * scale > tiles.LARGE_PERSON]
            people = tiles.joined([people, large], self.host.nms, self.host.cascade.stage_nms[-1])
        if len(first.specks) and not tiles.are_small(people, scale):
            return self._look_closer(image, people, Tiling.around(image.size, scale, first.specks))
        closest = min(1.0, scale * tiles.MOST_ZOOM)
        while scale < 0.8 * closest and tiles.are_small(people, scale):
            scale = min(2 * scale, closest)
            tiling = Tiling.all_over(image.size, scale, min(settings.scene_size))
            people = self._look_closer(image, people, tiling)
        return people

    def _look_closer(self, image: Image.Image, people: People, tiling: Tiling) -> People:
        looks = [self._submit(image.crop(window), tiling.scale) for window in tiling.windows]
        found = [look.result() for look in looks]
        return tiling.merge(people, found, self.host.nms, self.host.cascade.stage_nms[-1])

    def _submit(self, image: Image.Image, scale: float) -> Future[Detected]:
        scene = self.host.prepare(image, scale)
        return self.scenes.submit(scene, scene.pixels.shape)

    def find(self, image: Image.Image) -> People:
        """Detect and embed."""
        people = self.detect(image)
        if not self.host.cascade.second_look:
            return people
        return replace(people, embeddings=self.embed(image, boxes_of(people.boxes)))

    def embed(self, image: Image.Image, boxes: Sequence[Box | None]) -> Floats:
        """Through the crop path. None stands for the whole image."""
        return self.crops.submit([self.host.cut(image, box) for box in boxes]).result()

    def describe(self, image: Image.Image, boxes: Sequence[Box]) -> Floats:
        """Embed people whose boxes are known, as `find` would have."""
        if self.host.cascade.second_look or not boxes:
            return self.embed(image, boxes)
        return self.boxes.submit((image, boxes)).result()

    def close(self) -> None:
        for queue in (self.scenes, self.crops, self.boxes):
            queue.close()


class Engine:
    """`urgent` is for somebody's search and goes ahead of `bulk`, which is for indexing."""

    def __init__(self, bundle: Bundle, runtimes: Sequence[Runtime]) -> None:
        self.manifest, self.runtimes = bundle.manifest, [runtime.info for runtime in runtimes]
        devices = [(runtime, PriorityLock()) for runtime in runtimes]

        def pipelines(urgent: bool) -> list[Pipeline]:
            return [Pipeline(bundle, SharedRuntime(*device, urgent)) for device in devices]

        on_gpu = self.runtimes[0].device != "cpu"
        self.urgent = ModelQueues(pipelines(True), 0)
        self.bulk = ModelQueues(
            pipelines(False) * (GPU_WORKERS if on_gpu else 1), GPU_PATIENCE * on_gpu
        )
        # Callers that keep every device busy: a batch on it, one on the host, one being decoded.
        self.parallel = len(runtimes) * self.bulk.host.capacity.scenes * (3 if on_gpu else 2)

    @property
    def seconds(self) -> Counter[str]:
        """Time spent in each step so far, waiting for the device included."""
        pipelines = {*self.urgent.pipelines, *self.bulk.pipelines}
        return sum((Counter(dict(pipeline.seconds)) for pipeline in pipelines), Counter())

    def close(self) -> None:
        self.urgent.close()
        self.bulk.close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
