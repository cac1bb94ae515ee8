"""OpenVINO, the fastest runtime on x86 CPUs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from inference.bundle import GRAPHS, Bundle
from inference.runtimes.base import Runtime, RuntimeInfo


class OpenVinoRuntime:
    def __init__(self, bundle: Bundle, info: RuntimeInfo, cache: Path) -> None:
        self.info = info
        core = openvino.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # box arithmetic is too coarse in bf16
            "INFERENCE_NUM_THREADS": info.threads,
            "ENABLE_CPU_PINNING": False,
        }
        with suppress(OSError):  # on a read-only disk, every start compiles
            cache.mkdir(parents=True, exist_ok=True)
            settings["CACHE_DIR"] = str(cache)
        graphs: dict[str, Any] = {name: bundle.graph(name, info.precision) for name in GRAPHS}
        # With a fixed shape, a transformer's tokens are not copied to and from each product.
        graphs["embed"] = core.read_model(graphs["embed"])
        graphs["embed"].reshape([1, *bundle.manifest.preprocessing.crop_size, 3])
        self.requests = {
            name: core.compile_model(graph, "CPU", settings).create_infer_request()
            for name, graph in graphs.items()
        }
        # A crop is too small to share well between cores, so several crops each get their own.
        embedder = self.requests["embed"].get_compiled_model()
        if (streams := info.capacity.crops) > 1:
            settings["NUM_STREAMS"] = streams
            embedder = core.compile_model(graphs["embed"], "CPU", settings)
        self.lanes = [embedder.create_infer_request() for _ in range(streams)]

    def run(self, graph: str, *inputs: Any) -> list[Any]:
        if graph != "embed" or len(inputs[0]) == 1:
            return list(self.requests[graph].infer(inputs, share_inputs=True).to_tuple())
        crops, vectors = inputs[0], []
        for first in range(0, len(crops), len(self.lanes)):
            work = list(zip(self.lanes, crops[first:], strict=False))
            for lane, crop in work:
                lane.start_async(crop[None])
            for lane, _ in work:
                lane.wait()
                vectors.append(lane.get_output_tensor().data.copy())
        return [np.concatenate(vectors)]


def load(bundle: Bundle, info: RuntimeInfo, cache: Path) -> Runtime:
    # OpenVINO keys its cache by the graph, which does not hold the weights.
    return OpenVinoRuntime(bundle, info, cache / f"openvino-{bundle.manifest.fingerprint}")
