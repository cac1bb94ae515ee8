"""Scenes for the gallery that no model has looked at."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np

from gallery.records import NewScene, Source, scene_digest
from service.settings import Settings
from service.stores import open_gallery

DIMENSIONS = 512
START = datetime(2027, 1, 4, 12, tzinfo=UTC)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def vectors(seed, count):
    return unit(np.random.default_rng(seed).normal(size=(count, DIMENSIONS)))


def at(seconds):
    return None if seconds is None else START + timedelta(seconds=seconds)


def pixels(number):
    return f"the pixels of scene {number};".encode() * 20


def scene(number, people=2, seconds=None, embeddings=None, boxes=None, **source):
    embeddings = vectors(number, people) if embeddings is None else embeddings
    boxes = boxes or [(100.0 * n, 0.0, 100.0 * n + 40, 100.0) for n in range(len(embeddings))]
    source, time = Source(**source), at(seconds)
    digest, scores = scene_digest(pixels(number), source, time), [0.9] * len(boxes)
    return NewScene(
        digest,
        f"scene-{number}.jpg",
        source,
        time,
        (640, 480),
        pixels(number),
        boxes,
        scores,
        embeddings,
    )


@contextmanager
def opened(model="model", **settings):
    manifest = SimpleNamespace(dimensions=DIMENSIONS, fingerprint=model)
    with open_gallery(Settings(device="cpu", **settings), manifest) as gallery:
        yield gallery


def stored_files(gallery):
    files = gallery.storage.files
    return [
        path for path, entry in files.system.find(files.root, detail=True).items() if entry["size"]
    ]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
