"""hamw through HTTP at several scene sizes, the fast peer and the baseline, in one run.

The peer is Intel's pedestrian-detection-adas-0002 with person-reidentification-retail-0277, from
JPEG bytes to embeddings in this process: it pays for no HTTP and stores nothing.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import typer
from PIL import Image

from benchmarks.common import scratch_server
from benchmarks.footage import accuracy, index
from inference.media.images import boxes_of, decode
from inference.pipeline.people import Floats, People
from service import samples
from service.bench.baseline import seconds_a_scene
from service.client import Client
from training.datasets import mot
from training.datasets.records import LabelledScene, Query, open_image
from training.evaluation.scoring import Figures, detection, judge, rank, summarise

DETECTOR = "pedestrian-detection-adas-0002/FP16-INT8/pedestrian-detection-adas-0002.xml"
EMBEDDER = "person-reidentification-retail-0277/FP16/person-reidentification-retail-0277.xml"
LEAST_SCORE = 0.3


class Peer:
    def __init__(self, folder: Path) -> None:
        import openvino  # only after `inference`, which keeps its telemetry out

        self.detector, self.embedder = (
            openvino.Core().compile_model(folder / name, "CPU") for name in (DETECTOR, EMBEDDER)
        )

    @staticmethod
    def _run(model: Any, image: Image.Image, box: Any = None) -> Any:
        *_, height, width = model.input().shape
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box, 1.0))
        return model(pixels.transpose(2, 0, 1)[None, ::-1].astype(np.float32))[0]

    def embed(self, image: Image.Image, box: Any = None) -> Floats:
        vector = self._run(self.embedder, image, box).ravel()
        return vector / np.linalg.norm(vector)

    def find(self, content: bytes) -> People:
        return self.find_in(decode(content).image)

    def find_in(self, image: Image.Image) -> People:
        rows = self._run(self.detector, image).reshape(-1, 7)
        rows = rows[(rows[:, 0] >= 0) & (rows[:, 2] >= LEAST_SCORE)]
        boxes = rows[:, 3:].clip(0, 1) * np.float32(image.size * 2)
        vectors = np.array([self.embed(image, box) for box in boxes_of(boxes)])
        return People(boxes, rows[:, 2], vectors.reshape(len(boxes), 256))

    def accuracy(self, scenes: Sequence[LabelledScene], queries: Sequence[Query]) -> Figures:
        found = {scene.path: self.find(scene.path.read_bytes()) for scene in scenes}
        boxes, rankings = {path: people.boxes for path, people in found.items()}, []
        for query in queries:
            vector = self.embed(open_image(query.crop.path).crop(query.crop.box))
            scores = {path: people.embeddings @ vector for path, people in found.items()}
            rankings.append(rank(*judge(query, boxes, scores)))
        return summarise(rankings) | detection(
            scenes, boxes, {path: people.scores for path, people in found.items()}
        )


def in_turns(calls: dict[str, Callable[[bytes], object]], files: list[bytes]) -> dict[str, float]:
    """Median milliseconds. Taking turns on each file evens out a host whose speed drifts."""
    times = defaultdict(list)
    for content in files:
        for name, call in calls.items():
            start = time.perf_counter()
            call(content)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: round(float(np.median(spent)), 1) for name, spent in times.items()}


def _post(client: Client, path: str, field: str, content: bytes) -> None:
    client.http.post(path, files={field: content}).raise_for_status()


def main(models: Path, sequence: Path, sizes: str = "480,640,960,1152") -> None:
    """`models` holds Intel's two folders. `sequence` is in MOTChallenge's layout."""
    scenes, queries = mot.load_test(sequence)
    peer, clients = Peer(models), {}
    figures = {"peer": peer.accuracy(scenes, queries)}
    with ExitStack() as stack:
        for size in sizes.split(","):
            with patch.dict(os.environ, HAMW_SCENE_SIZE=size):
                clients[size] = client = stack.enter_context(scratch_server())[0]
            figures[size] = accuracy(client, index(client, scenes), scenes, queries)

        adding = {size: partial(_post, c, "/gallery", "images") for size, c in clients.items()}
        added = in_turns({"peer": peer.find, **adding}, [s.path.read_bytes() for s in scenes])
        stored = np.concatenate([peer.find(s.path.read_bytes()).embeddings for s in scenes] * 2)
        searching = {size: partial(_post, c, "/search", "image") for size, c in clients.items()}
        searched = in_turns(
            {"peer": lambda crop: np.argsort(stored @ peer.embed(decode(crop).image)), **searching},
            [samples.QUERY.read_bytes()] * 50,
        )
    baseline = 1000 * seconds_a_scene("cpu")
    print(f"baseline: {baseline:.0f} ms")
    for name, row in figures.items():
        print(
            f"{name}: mAP {row['mAP']}, top-1 {row['top-1']}, recall {row['recall']}; "
            f"a scene {added[name]} ms, {added['peer'] / added[name]:.2f} times the peer and "
            f"{baseline / added[name]:.1f} times the baseline; a search {searched[name]} ms"
        )


if __name__ == "__main__":
    typer.run(main)
