"""Following and lazy decoding, with a detector that finds blocks of pure colour."""

import io
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw

from inference.media.decoding import Decoder
from inference.media.video import VideoFile
from inference.pipeline.following import Follower
from inference.pipeline.people import People
from inference.scheduling.prefetch import prefetched
from tests.support.media import recording

SIZE, RATE = (640, 384), 10
RED, GREEN = (230, 0, 0), (0, 230, 0)


class Blocks:
    def __init__(self):
        self.work = Counter()

    def detect(self, image, once=False):
        self.work["pixels"] += image.width * image.height
        pixels = np.asarray(image, int)
        masks = (2 * pixels[..., n] - pixels.sum(2) > 120 for n in (0, 1))
        boxes = [Image.fromarray(mask).getbbox() for mask in masks if mask.any()]
        boxes = np.array(boxes, np.float32).reshape(-1, 4)
        return People(boxes, np.ones(len(boxes), np.float32), boxes[:, :0])

    def describe(self, image, boxes):
        self.work["embeddings"] += len(boxes)
        means = [np.asarray(image.crop(box)).mean((0, 1)) for box in boxes]
        return np.array(means, np.float32).reshape(-1, 3)


def picture(*people, clock=None, height=80):
    image = Image.new("RGB", SIZE, "grey")
    for colour, x, y in people:
        image.paste(colour, (round(x), y, round(x) + height * 3 // 8, y + height))
    if clock is not None:
        ImageDraw.Draw(image).text((560, 8), f"{clock:02}", "white", font_size=20)
    return image


@pytest.fixture
def follow(bundle, monkeypatch):
    """Gives the people of the kept frames, the boxes at each sample, and the work that was done."""

    def run(images, longest_still=600, thorough=False, **encoding):
        model, decode, kept, boxes = Blocks(), Decoder.decode, {}, {}

        def counted(*arguments):
            model.work["frames"] += len(frames := decode(*arguments))
            return frames

        follower = Follower(model, bundle.manifest.preprocessing, 2, longest_still, thorough)
        content = recording(
            images, **{"container": "mp4", "rate": RATE, "g": "20", "bf": "0"} | encoding
        )
        with monkeypatch.context() as patch, VideoFile(io.BytesIO(content)) as file:
            patch.setattr(Decoder, "decode", counted)
            for offset, shot, is_sample, follows_gap in file.frames(2, None, follower):
                if is_sample:
                    if people := follower.sample(offset, shot, follows_gap):
                        kept[offset] = people
                    boxes[offset] = follower.boxes
        assert [*boxes] == [n / 2 for n in range(len(images) * 2 // RATE)]
        assert file.unread == []
        return kept, boxes, model.work

    return run


def test_a_walker_is_followed_for_a_fraction_of_the_work(follow):
    images = [picture((RED, 20 + 5 * n, 200)) for n in range(100)]
    (kept, boxes, work), (every, _, full) = follow(images), follow(images, thorough=True)
    assert all(abs(box[0] - 20 - 50 * offset) < 8 for offset, (box,) in boxes.items())
    assert (len(kept), work["embeddings"], len(every)) == (3, 3, 20)
    assert work["pixels"] < full["pixels"] / 8


@pytest.mark.parametrize("height", [24, 80])
def test_somebody_who_shows_in_one_sample_is_found(follow, height):
    def scene(n):
        return picture((RED, 20 + 5 * n, 250), *[(GREEN, 500, 40)] * (n == 25), height=height)

    kept, _, _ = follow([scene(n) for n in range(50)])
    assert len(kept[2.5].boxes) == 2
    assert kept[2.5].boxes[:, 0].max() == pytest.approx(500, abs=2)
    assert len(kept[min(offset for offset in kept if offset > 2.5)].boxes) == 1


def test_two_who_cross_never_get_each_others_embedding(follow):
    images = [picture((RED, 200 + 4 * n, 200), (GREEN, 400 - 4 * n, 215)) for n in range(60)]
    for offset, people in follow(images)[0].items():
        for box, (red, green, _) in zip(people.boxes, people.embeddings, strict=True):
            assert (box[1] < 208) == (red > green), offset


@pytest.mark.parametrize("encoding", [{}, {"bf": "3"}])
def test_still_stretches_are_not_decoded_and_a_visit_within_one_is_seen(follow, encoding):
    def scene(n):
        return picture((RED, 20, 200), *[(GREEN, 300, 40)] * (203 <= n < 214))

    kept, _, work = follow([scene(n) for n in range(400)], sc_threshold="0", **encoding)
    assert {offset: len(people.boxes) for offset, people in kept.items()} == {
        0: 1,
        20.5: 2,
        21.5: 1,
    }
    assert work["frames"] < 150


@pytest.mark.parametrize(
    "encoding",
    [
        {"bf": "3", "x264-params": "open-gop=1"},
        {"codec": "libx265", "x265-params": "log-level=none:bframes=3"},
        {"codec": "libx265", "x265-params": "log-level=none:open-gop=0"},
        {"container": "mpegts"},
    ],
)
def test_passing_over_frames_loses_no_sample_and_is_no_damage(follow, encoding):
    images = [picture(*[(GREEN, 300, 40)] * (60 <= n < 70)) for n in range(100)]
    kept, _, _ = follow(images, **encoding)
    assert {offset: len(people.boxes) for offset, people in kept.items()} == {0: 0, 6: 1, 7: 0}


def test_a_clock_in_the_picture_costs_little(follow):
    kept, _, work = follow([picture(clock=n // RATE) for n in range(300)])
    assert [*kept] == [0]
    assert work["pixels"] < 4 * SIZE[0] * SIZE[1]
    assert work["frames"] < 200


def test_noise_is_no_change_and_a_still_frame_stands_for_a_limited_time(follow):
    random, still = np.random.default_rng(0), np.asarray(picture((RED, 20, 200)))
    noisy = [(still + random.normal(0, 3, still.shape)).clip(0, 255) for _ in range(3)]
    images = [Image.fromarray(pixels.astype(np.uint8)) for pixels in noisy] * 10
    kept, _, work = follow(images, longest_still=1)
    assert ([*kept], work["pixels"]) == ([0, 1.5], 2 * SIZE[0] * SIZE[1])


def test_prefetching_gives_an_error_in_its_turn_and_stops_when_left():
    with prefetched((1 / n for n in (1, 2, 0)), 1) as items:
        assert [next(items), next(items)] == [1, 0.5]
        with pytest.raises(ZeroDivisionError):
            next(items)
    source = iter(range(100))
    with prefetched(source, 1) as items:
        next(items)
    assert next(source) < 6
