"""OpenVINO, the fastest runtime on x86 CPUs."""

from pathlib import Path
from typing import Any

import openvino

from inference.bundle import GRAPHS, Bundle
from inference.runtimes.base import Runtime, RuntimeInfo


class OpenVinoRuntime:
    def __init__(self, bundle: Bundle, info: RuntimeInfo) -> None:
        self.info = info
        core = openvino.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # box arithmetic is too coarse in bf16
            "INFERENCE_NUM_THREADS": info.threads,
            "ENABLE_CPU_PINNING": False,
        }
        self.requests = {
            name: core.compile_model(
                core.read_model(bundle.graph(name, info.precision)), "CPU", settings
            ).create_infer_request()
            for name in GRAPHS
        }

    def run(self, graph: str, *inputs: Any) -> list[Any]:
        return list(self.requests[graph].infer(inputs, share_inputs=True).to_tuple())


def load(bundle: Bundle, info: RuntimeInfo, cache: Path) -> Runtime:
    return OpenVinoRuntime(bundle, info)
