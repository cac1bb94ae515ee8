"""An fp32 graph as an int8 one, for CPUs. Its weights stay in the one fp16 file.

The graph only says where to quantise and by what scale; the runtime quantises the weights as it
loads them. Only the large matrix products are quantised, so boxes and scores keep their precision.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

MIN_WEIGHTS = 4096
FLOAT_LAYERS = "backbone.conv1"  # rounding its edge filters costs more than all others together
WEIGHT_LEVELS = 63  # seven bits: without VNNI, sums of eight-bit products saturate
TAIL = 2e-6  # the share of activations that may be clipped at each end


def _weight_names(graph: onnx.GraphProto) -> dict[str, str]:
    """For each tensor that is a stored weight, cast or transposed: the weight's name."""
    names = {t.name: t.name for t in graph.initializer if t.external_data}
    for node in graph.node:
        if node.op_type in ("Cast", "Transpose") and node.input[0] in names:
            names[node.output[0]] = names[node.input[0]]
    return names


def _layers(graph: onnx.GraphProto, weights: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The nodes to quantise, by name, with their weights."""
    names = _weight_names(graph)
    return {
        node.name: weights[name]
        for node in graph.node
        if node.op_type in ("Conv", "MatMul") and (name := names.get(node.input[1]))
        if weights[name].size >= MIN_WEIGHTS
        and not name.startswith(FLOAT_LAYERS)
        and "predict" not in name
    }


class Observer:
    """Runs an fp32 graph and keeps the range of each tensor that will be quantised."""

    def __init__(self, path: Path, weights: Mapping[str, NDArray[Any]]) -> None:
        self.model = onnx.load(path, load_external_data=False)
        self.layers = _layers(self.model.graph, weights)
        inputs = (node.input[0] for node in self.model.graph.node if node.name in self.layers)
        self.ranges: dict[str, list[NDArray[Any]]] = {name: [] for name in inputs}
        self.means: dict[str, list[NDArray[Any]]] = {name: [] for name in self.ranges}
        tapped = onnx.load(path)
        tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.ranges)
        self.session = onnxruntime.InferenceSession(
            tapped.SerializeToString(), providers=["CPUExecutionProvider"]
        )

    def run(self, *inputs: NDArray[Any]) -> list[Any]:
        names = (value.name for value in self.model.graph.input)
        outputs: list[Any] = self.session.run(None, dict(zip(names, inputs, strict=True)))
        count = len(self.model.graph.output)
        for name, tensor in zip(self.ranges, outputs[count:], strict=True):
            ends = (tail := int(tensor.size * TAIL)), -1 - tail
            self.ranges[name].append(np.partition(tensor, ends, axis=None)[list(ends)])
            self.means[name].append(tensor.swapaxes(0, 1).reshape(tensor.shape[1], -1).mean(1))
        return outputs[:count]

    def quantised(self) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        graph, nodes = model.graph, []

        def rounded(name: str, scale: Any, zero: Any, **axis: Any) -> str:
            parameters = [f"{name}.scale", f"{name}.zero"]
            values = np.asarray(scale, np.float32), np.asarray(zero)
            graph.initializer.extend(map(numpy_helper.from_array, values, parameters))
            nodes.append(
                helper.make_node("QuantizeLinear", [name, *parameters], [f"{name}.q"], **axis)
            )
            nodes.append(
                helper.make_node(
                    "DequantizeLinear", [f"{name}.q", *parameters], [f"{name}.dq"], **axis
                )
            )
            return f"{name}.dq"

        replaced: dict[str, str] = {}
        for node in graph.node:
            source = node.input[0] if node.input else ""
            # A ReLU's other readers take the rounded tensor too, so that ResNet's shortcuts stay
            # in int8. The transformer's residual stream keeps its precision.
            for place, name in enumerate(node.input):
                if name in replaced and (node.name in self.layers or self._is_unsigned(name)):
                    node.input[place] = replaced[name]
            if (weight := self.layers.get(node.name)) is not None:
                peaks = np.abs(weight.astype(np.float32)).reshape(len(weight), -1).max(1)
                scale, zero = np.maximum(peaks, 1e-8) / WEIGHT_LEVELS, np.zeros(len(peaks), np.int8)
                node.input[1] = rounded(
                    node.input[1], scale, zero, axis=int(node.op_type == "MatMul")
                )
                if node.op_type == "Conv" and weight.shape[1] == len(self.means[source][0]):
                    # Rounding shifts each channel's mean output; its bias takes the shift back.
                    name, shift = (
                        f"{node.name}.bias",
                        _mean_shift(weight, scale, self.means[source]),
                    )
                    graph.initializer.append(numpy_helper.from_array(shift, f"{name}.shift"))
                    nodes.append(helper.make_node("Add", [node.input[2], f"{name}.shift"], [name]))
                    node.input[2] = name
            nodes.append(node)
            for name in set(node.output) & self.ranges.keys():
                replaced[name] = rounded(name, *_activation_scale(self.ranges[name]))
        del graph.node[:]
        graph.node.extend(nodes)
        return model

    def _is_unsigned(self, name: str) -> bool:
        return bool(np.min(self.ranges[name]) >= 0)


def _mean_shift(
    kernel: NDArray[Any], scale: NDArray[Any], means: list[NDArray[Any]]
) -> NDArray[np.float32]:
    exact, step = kernel.astype(np.float32), scale.reshape(-1, 1, 1, 1)
    lost = exact - np.round(exact / step) * step
    return np.asarray(lost.sum((2, 3)) @ np.mean(means, 0), np.float32)


def _activation_scale(ranges: Iterable[NDArray[Any]]) -> tuple[float, np.uint8]:
    ends = np.array(list(ranges))
    peak = max(float(np.quantile(np.abs(ends).max(1), 0.9)), 1e-6)
    return (peak / 255, np.uint8(0)) if ends.min() >= 0 else (peak / 127, np.uint8(128))
