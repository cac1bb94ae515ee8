import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from inference.media.images import decode
from inference.pipeline.people import overlaps
from service.bench.scenes import LAWN, mosaic
from tests.support.media import BLUE_JACKET, holds
from tests.support.street import BLUE, GROUND
from training.datasets import mot


@pytest.mark.parametrize("size", [(1, 1), (5000, 3), (3, 5000), (17, 33)])
def test_any_shape_is_a_scene(engine, size):
    people = engine.bulk.find(Image.new("RGB", size, "white"))
    assert (people.boxes.shape, people.embeddings.shape) == ((0, 4), (0, 512))


def test_a_scene_with_nobody(engine, frames):
    assert len(engine.bulk.find(frames[0].crop(LAWN)).boxes) == 0


@pytest.mark.parametrize("scale", [0.5, 1, 6])
def test_boxes_are_in_pixels_of_the_original(engine, frames, scale):
    image = frames[0].resize((int(768 * scale), int(576 * scale)))
    assert sum(holds(box / scale, BLUE_JACKET[0]) for box in engine.bulk.detect(image).boxes) == 1


@pytest.mark.parametrize("part", [(590, 266, 686, 404), (608, 270, 665, 346)])
def test_a_person_who_fills_the_picture_is_found_whole_or_from_the_waist_up(engine, frames, part):
    (box,) = engine.bulk.detect(frames[0].crop(part).resize((1200, 1600))).boxes
    assert box[3] - box[1] > 1200


@pytest.mark.parametrize(("height", "x"), [(60, 2500), (80, 0), (120, 3790)])
def test_a_lone_small_person_in_a_4k_frame_is_found(engine, height, x):
    image, width = Image.new("RGB", (3840, 2160), GROUND), height * BLUE.width // BLUE.height
    image.paste(BLUE.resize((width, height)), (x, 700))
    (box,) = engine.bulk.detect(image).boxes
    assert overlaps(box, (x, 700, x + width, 700 + height)) >= 0.5


def test_a_crowd_of_150_loses_nobody_to_a_cap(engine, footage):
    scenes = sorted(mot.load_test(footage / "PETS09-S2L1")[0], key=lambda s: -len(s.people))[:25]
    images = [decode(scene.path.read_bytes()).image for scene in scenes]
    truths = [np.array([person.box for person in scene.people]) for scene in scenes]

    def found(image, boxes):
        return overlaps(boxes, engine.bulk.detect(image).boxes).max(1, initial=0) >= 0.5

    alone = np.concatenate(list(map(found, images, truths)))
    moved = [boxes + [n % 5 * 768, n // 5 * 576] * 2 for n, boxes in enumerate(truths)]
    together = found(mosaic(images, 5, 5), np.concatenate(moved))
    assert len(together) >= 150
    assert together.mean() >= alone.mean() - 0.05


def test_serving_loads_neither_torch_nor_telemetry():
    code = """
import sys
from service import components, server, settings
components.open_engine(settings.Settings(device="cpu")).close()
print([name for name in ("torch", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
