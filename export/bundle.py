"""`hamw export`: from the folder of a training run to a bundle."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx
import torch
from safetensors.numpy import load_file

from export.graphs import export_graph, nms_graph
from export.parity import check_parity, int8_faults
from export.quantise import Observer
from inference.bundle import (
    FORMAT,
    GRAPHS,
    MANIFEST_FILE,
    NMS_FILE,
    Bundle,
    Calibration,
    Cascade,
    Manifest,
    Precision,
    Preprocessing,
)
from inference.media.images import decode
from inference.pipeline.cascade import Pipeline
from inference.runtimes.base import RuntimeInfo
from model import CALIBRATION_FILE, SAMPLES_FOLDER, WEIGHTS_FILE
from model.backbones import PIXEL_MEAN
from model.network import DIMENSIONS, HAMW
from model.weights import load_network

DTYPES: dict[Precision, torch.dtype] = {"fp32": torch.float32, "fp16": torch.float16}


def describe(weights: Path, network: HAMW) -> Manifest:
    config, calibration = network.config, weights.with_name(CALIBRATION_FILE)
    return Manifest(
        format=FORMAT,
        fingerprint=hashlib.sha256(weights.read_bytes()).hexdigest()[:16],
        weights=WEIGHTS_FILE,
        dimensions=DIMENSIONS,
        precisions=list(DTYPES),
        preprocessing=Preprocessing(
            scene_size=config.scene_size,
            enlarge=config.enlarge,
            closer_look=config.closer_look,
            stride=network.backbone.strides[-1],
            map_stride=network.backbone.strides[0],
            padding=int(PIXEL_MEAN),
            crop_size=config.crop_size,
        ),
        cascade=Cascade.model_validate(asdict(config)),
        calibration=Calibration.model_validate_json(calibration.read_bytes())
        if calibration.exists()
        else None,
    )


def _write(model: onnx.ModelProto, path: Path) -> None:
    path.write_bytes(model.SerializeToString())


class _ObservedRuntime:
    info = RuntimeInfo("observer", "cpu", "fp32")

    def __init__(self, bundle: Bundle) -> None:
        weights = load_file(bundle.weights)
        self.observers = {name: Observer(bundle.graph(name, "fp32"), weights) for name in GRAPHS}
        self.calls: dict[str, tuple[Sequence[Any], Any]] = {}  # each graph's strongest answer

    def run(self, graph: str, *inputs: Any) -> list[Any]:
        outputs = self.observers[graph].run(*inputs)
        if graph not in self.calls or outputs[0].max() > self.calls[graph][1].max():
            self.calls[graph] = inputs, outputs[0]
        return outputs


def add_int8(bundle: Bundle, samples: Path, report: Callable[[str], object]) -> None:
    """Quantise, by the ranges that the samples give. They must have people in them."""
    runtime = _ObservedRuntime(bundle)
    pipeline = Pipeline(bundle, runtime)
    for path in sorted(samples.iterdir()):
        image = decode(path.read_bytes()).image
        if path.name.startswith("crop"):
            pipeline.embed([pipeline.cut(image)])
        else:
            pipeline.detect([pipeline.prepare(image)])
    if all(observer.has_run for observer in runtime.observers.values()):
        bundle.manifest.precisions.append("int8")
        for name, observer in runtime.observers.items():
            _write(observer.quantised(), bundle.graph(name, "int8"))
        if faults := int8_faults(bundle, runtime.calls):
            bundle.manifest.precisions.remove("int8")
            report(f"int8 spoils {', '.join(faults)}, so a CPU will serve this model in fp32")


def export(source: Path, out: Path, report: Callable[[str], object] = print) -> Bundle:
    """`source` is a run's folder or a weights file. `out` is a bundle only once it is checked."""
    weights = source / WEIGHTS_FILE if source.is_dir() else source
    if not weights.is_file():
        raise ValueError(f"{weights} does not exist: has the training run finished?")
    if (out / MANIFEST_FILE).exists() or (out / WEIGHTS_FILE).exists():
        raise ValueError(f"{out} holds a model already: choose a new --out")
    network = load_network(weights)
    bundle = Bundle(out, describe(weights, network))
    out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(weights, bundle.weights)
    try:
        _write(nms_graph(), out / NMS_FILE)
        for precision, dtype in DTYPES.items():
            for name in GRAPHS:
                report(f"exporting {name} in {precision}")
                _write(
                    export_graph(network, bundle.weights, name, dtype),
                    bundle.graph(name, precision),
                )
        report(f"ONNX against PyTorch: lowest cosine {check_parity(bundle):.6f}")
        if (samples := weights.with_name(SAMPLES_FOLDER)).is_dir():
            report("quantising")
            add_int8(bundle, samples, report)
    except BaseException:
        bundle.weights.unlink()
        raise
    bundle.save()
    return bundle
