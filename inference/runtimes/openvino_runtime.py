"""OpenVINO, the fastest runtime on x86 CPUs."""

from contextlib import suppress
from functools import partial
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

    def run(self, graph: str, *inputs: Any) -> list[Any]:
        infer = partial(self.requests[graph].infer, share_inputs=True)
        if graph == "embed":
            return [np.concatenate([infer(crop[None])[0] for crop in inputs[0]])]
        return list(infer(inputs).to_tuple())


def load(bundle: Bundle, info: RuntimeInfo, cache: Path) -> Runtime:
    # OpenVINO keys its cache by the graph, which does not hold the weights.
    return OpenVinoRuntime(bundle, info, cache / f"openvino-{bundle.manifest.fingerprint}")
