"""One contract for every runtime. `pytest -m gpu` runs the part that needs an NVIDIA GPU."""

import weakref

import numpy as np
import pytest
import torch

from inference.media.images import boxes_of
from inference.pipeline.cascade import Pipeline
from inference.pipeline.people import overlaps
from inference.runtimes import RUNTIMES, RuntimeChoice, cuda, nvidia, open_runtimes
from inference.runtimes.base import DeviceFull, RuntimeInfo, RuntimeUnavailable
from inference.runtimes.cuda import BucketedRuntime

CHOICES = [
    pytest.param(
        RuntimeChoice(name, device, precision),
        id=f"{name}-{device}-{precision}",
        marks=[pytest.mark.gpu] * (device == "cuda"),
    )
    for device, runtimes in RUNTIMES.items()
    for name, precisions in runtimes.items()
    for precision in precisions
]
LEAST_COSINE = {"fp32": 0.999, "fp16": 0.995, "int8": 0.97}


@pytest.fixture(scope="module", params=CHOICES)
def pipeline(request, bundle):
    return Pipeline(bundle, open_runtimes(bundle, request.param)[0])


@pytest.fixture(scope="module")
def scenes(frames):
    return [frames[0].crop((160, 100, 720, 420)), frames[1].crop((160, 100, 720, 420))]


@pytest.fixture(scope="module")
def reference(bundle, scenes):
    """PyTorch in fp32, one scene at a time: the people, their crops and the crops' embeddings."""
    pipeline = Pipeline(bundle, open_runtimes(bundle, RuntimeChoice("torch", "cpu"))[0])
    found = [pipeline.detect([pipeline.prepare(scene)])[0] for scene in scenes]
    crops = [pipeline.cut(scenes[0], box) for box in boxes_of(found[0].boxes)]
    return found, crops, pipeline.embed(crops)


def test_a_batch_of_real_frames_gives_the_people_that_pytorch_finds(pipeline, scenes, reference):
    exact = pipeline.runtime.info.precision == "fp32"
    found = pipeline.detect([pipeline.prepare(scene) for scene in scenes])
    for people, expected in zip(found, reference[0], strict=True):
        close = overlaps(expected.boxes, people.boxes)
        assert len(people.boxes) == len(expected.boxes) >= 5
        assert close.max(1).min() > (0.99 if exact else 0.75)
        if exact:
            assert np.allclose(people.scores[close.argmax(1)], expected.scores, atol=0.005)


def test_crops_get_the_embeddings_that_pytorch_gives(pipeline, reference):
    _, crops, expected = reference
    cosines = (pipeline.embed(crops) * expected).sum(1)
    assert cosines.min() >= LEAST_COSINE[pipeline.runtime.info.precision]


def test_outputs_outlast_later_calls(pipeline, reference):
    first, second = (np.resize(crop, (1, 256, 128, 3)) for crop in reference[1][:2])
    run, boxes = pipeline.runtime.run, np.array([[[0, 0, 128, 256]]], np.float32)
    scores, _, maps, *_ = run("propose", first)
    kept, refined = scores.copy(), run("stage1", maps, boxes)[1]
    run("propose", second)
    assert np.array_equal(scores, kept)
    assert np.array_equal(run("stage1", maps, boxes)[1], refined)


@pytest.mark.parametrize("choice", [RuntimeChoice(device="cuda"), RuntimeChoice("tensorrt")])
def test_a_gpu_that_was_asked_for_is_never_replaced_by_the_cpu(bundle, choice, monkeypatch):
    monkeypatch.setattr(nvidia, "LIBRARY", "libabsent.so")
    with pytest.raises(RuntimeUnavailable, match=r"no NVIDIA driver.*hamw doctor"):
        open_runtimes(bundle, choice)


def test_a_full_device_is_tried_again_and_then_recovers():
    failures = 3

    def launch(inputs):
        nonlocal failures
        if (failures := failures - 1) >= 0:
            raise torch.OutOfMemoryError
        return [inputs[0] + 1]

    runtime = BucketedRuntime(
        RuntimeInfo("torch", "cpu", "fp32"), torch.device("cpu"), lambda _: launch
    )
    with pytest.raises(DeviceFull):
        runtime.run("embed", np.zeros((5, 2)))
    assert runtime.run("embed", np.zeros((5, 2)))[0].tolist() == [[1, 1]] * 5  # not the bucket's 6


def test_what_a_shape_holds_is_freed_when_other_shapes_have_pushed_it_out(monkeypatch):
    class Context:
        def __call__(self, inputs):
            return inputs

    def launcher(graph):
        alive.add(context := Context())
        return context

    alive = weakref.WeakSet()
    monkeypatch.setattr(cuda, "MOST_GRAPHS", 4)
    runtime = BucketedRuntime(RuntimeInfo("torch", "cpu", "fp32"), torch.device("cpu"), launcher)
    for width in range(1, 20):
        runtime.run("embed", np.zeros((1, width)))
    assert len(alive) == 4
