"""The check that a bundle's graphs compute what PyTorch does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from inference.bundle import Bundle
from inference.runtimes import RuntimeChoice, open_runtimes
from inference.runtimes.base import Runtime

MIN_COSINE = 0.999
MOST_INT8_ERROR = 0.3  # of the length of a graph's scores or embeddings


def _outputs(runtime: Runtime, bundle: Bundle) -> list[np.ndarray]:
    """Every graph's outputs, at shapes other than those it was traced with."""
    random = np.random.default_rng(0)
    crops = random.integers(0, 256, (3, *bundle.manifest.preprocessing.crop_size, 3), np.uint8)
    boxes = np.array([[[4, 8, 60, 150], [70, 100, 128, 256]]], np.float32)
    scene = random.integers(0, 256, (1, 256, 128, 3), np.uint8)
    scores, refined, *maps = runtime.run("propose", scene)
    outputs = [scores, refined, *runtime.run("embed", crops)]
    for stage, stage_maps in enumerate(maps, 1):
        outputs += runtime.run(f"stage{stage}", stage_maps, boxes)
    return outputs


def check_parity(bundle: Bundle) -> float:
    """The lowest cosine between an ONNX output and PyTorch's. Too low a one is an error."""
    reference, exported = (
        _outputs(open_runtimes(bundle, choice)[0], bundle)
        for choice in (RuntimeChoice("torch", "cpu"), RuntimeChoice("onnxruntime", "cpu", "fp32"))
    )
    lowest = np.min(
        [
            np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
            for a, b in zip(reference, exported, strict=True)
        ]
    )
    if not lowest >= MIN_COSINE:
        raise ValueError(f"the ONNX graphs disagree with PyTorch: cosine {lowest:.4f}")
    return float(lowest)


def int8_faults(bundle: Bundle, calls: Mapping[str, tuple[Sequence[Any], Any]]) -> list[str]:
    """The graphs that int8 spoils. `calls` has inputs of each, and its first output in fp32."""
    with TemporaryDirectory() as cache:
        (runtime,) = open_runtimes(bundle, RuntimeChoice("openvino", "cpu", cache=Path(cache)))
        errors = {
            name: np.linalg.norm(runtime.run(name, *inputs)[0] - right) / np.linalg.norm(right)
            for name, (inputs, right) in calls.items()
        }
    return [name for name, error in errors.items() if not error <= MOST_INT8_ERROR]
