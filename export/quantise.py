"""An fp32 graph as an int8 one, for CPUs. Its weights stay in the one fp16 file.

The graph only says where to quantise and by what scale; the runtime quantises the weights as it
loads them. Only the large matrix products are quantised, so boxes and scores keep their precision.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
MIN_WEIGHTS = 4096  # but a scene's backbone has maps so large that its smallest kernels count too
# The first layers read pixels, and rounding their edge filters costs more than all others together.
FLOAT_LAYERS = ("backbone.conv1", "crops.backbone.tokenise")
WEIGHT_LEVELS = 63  # seven bits: without VNNI, sums of eight-bit products saturate
TAIL = 2e-6  # the share of a convolution's inputs that may be clipped at each end
SMOOTHING = 0.5  # how much of a channel's excess moves from the activations to the weights


def _weight_names(graph: onnx.GraphProto) -> dict[str, str]:
    """For each tensor that is a stored weight, cast or transposed: the weight's name."""
    names = {t.name: t.name for t in graph.initializer if t.external_data}
    for node in graph.node:
        if node.op_type in ("Cast", "Transpose") and node.input[0] in names:
            names[node.output[0]] = names[node.input[0]]
    return names


def _layers(graph: onnx.GraphProto, weights: Mapping[str, Array]) -> dict[str, Array]:
    """The nodes to quantise, by name, with their weights."""
    names = _weight_names(graph)
    return {
        node.name: weights[name].astype(np.float32)
        for node in graph.node
        if node.op_type in ("Conv", "MatMul") and (name := names.get(node.input[1]))
        if (weights[name].size >= MIN_WEIGHTS or name.startswith("backbone."))
        and not name.startswith(FLOAT_LAYERS)
        and "predict" not in name
    }


@dataclass
class Seen:
    """The values of one layer's input, with an entry for each call."""

    channel_axis: int
    rank: int = 0
    ends: list[Array] = field(default_factory=list)
    lows: list[Array] = field(default_factory=list)  # these three by channel
    highs: list[Array] = field(default_factory=list)
    means: list[Array] = field(default_factory=list)

    def add(self, tensor: Array) -> None:
        self.rank = tensor.ndim
        ends = (tail := int(tensor.size * TAIL)), -1 - tail
        self.ends.append(np.partition(tensor, ends, axis=None)[list(ends)])
        others = tuple(np.delete(np.arange(tensor.ndim), self.channel_axis))
        self.lows.append(tensor.min(others))
        self.highs.append(tensor.max(others))
        self.means.append(tensor.mean(others))

    @property
    def is_unsigned(self) -> bool:
        return bool(np.min(self.ends) >= 0)


class Observer:
    """Runs an fp32 graph and keeps the range of each tensor that will be quantised."""

    def __init__(self, path: Path, weights: Mapping[str, Array]) -> None:
        self.model = onnx.load(path, load_external_data=False)
        self.layers = _layers(self.model.graph, weights)
        self.seen = {
            node.input[0]: Seen(1 if node.op_type == "Conv" else -1)
            for node in self.model.graph.node
            if node.name in self.layers
        }
        tapped = onnx.load(path)
        tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.seen)
        self.session = onnxruntime.InferenceSession(
            tapped.SerializeToString(), providers=["CPUExecutionProvider"]
        )

    @property
    def has_run(self) -> bool:
        return all(seen.ends for seen in self.seen.values())

    def run(self, *inputs: Array) -> list[Any]:
        names = (value.name for value in self.model.graph.input)
        outputs: list[Any] = self.session.run(None, dict(zip(names, inputs, strict=True)))
        count = len(self.model.graph.output)
        for seen, tensor in zip(self.seen.values(), outputs[count:], strict=True):
            seen.add(tensor)
        return outputs[:count]

    def quantised(self) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        writer = _Writer(model.graph)
        rounded: dict[str, str] = {}
        for node in model.graph.node:
            source, weight = node.input[0] if node.input else "", self.layers.get(node.name)
            outputs = list(node.output)
            # A ReLU's other readers take the rounded tensor too, so that ResNet's shortcuts stay
            # in int8. A transformer's residual stream keeps its precision. So does the input of a
            # Resize, whose result OpenVINO would add to the pyramid's next level wrongly.
            for place, name in enumerate(node.input if node.op_type != "Resize" else ()):
                if name in rounded and (weight is not None or self.seen[name].is_unsigned):
                    node.input[place] = rounded[name]
            if weight is None:
                writer.nodes.append(node)
            elif node.op_type == "Conv":
                writer.convolution(node, weight, self.seen[source])
            else:
                writer.product(node, weight, self.seen[source])
            for name in outputs:
                if name in self.seen and self.seen[name].channel_axis == 1:
                    rounded[name] = writer.activations(name, np.array(self.seen[name].ends))
        del model.graph.node[:]
        model.graph.node.extend(writer.nodes)
        return model


class _Writer:
    """Collects the nodes of the int8 graph. Each method returns the name of what it made."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self.nodes: list[onnx.NodeProto] = []

    def _apply(self, operator: str, name: str, *constants: Any, **attributes: Any) -> str:
        output = f"{name}.{operator}{len(self.nodes)}"
        names = [f"{output}.{place}" for place in range(len(constants))]
        self.graph.initializer.extend(map(numpy_helper.from_array, constants, names))
        self.nodes.append(helper.make_node(operator, [name, *names], [output], **attributes))
        return output

    def _rounded(self, name: str, scale: Any, zero: Any, **axis: int) -> str:
        constants = np.asarray(scale, np.float32), np.asarray(zero)
        codes = self._apply("QuantizeLinear", name, *constants, **axis)
        return self._apply("DequantizeLinear", codes, *constants, **axis)

    def activations(self, name: str, ends: Array) -> str:
        """`ends` has the lowest and the highest value of each call."""
        low, high = min(np.quantile(ends[:, 0], 0.1), 0), max(np.quantile(ends[:, 1], 0.9), 1e-6)
        scale = (high - low) / 255
        return self._rounded(name, scale, np.uint8(round(-low / scale)))

    def _weights(self, name: str, weight: Array) -> tuple[str, Array]:
        """Also returns what rounding takes from each weight."""
        steps = np.maximum(np.abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True), 1e-8)
        steps = steps / WEIGHT_LEVELS
        rounded = self._rounded(name, steps.ravel(), np.zeros(len(steps), np.int8), axis=0)
        return rounded, weight - np.round(weight / steps) * steps

    def convolution(self, node: onnx.NodeProto, kernel: Array, seen: Seen) -> None:
        node.input[1], lost = self._weights(node.input[1], kernel)
        if kernel.shape[1] == len(seen.means[0]):
            # Rounding shifts each channel's mean output; its bias takes the shift back.
            shift = np.float32(lost.sum((2, 3)) @ np.mean(seen.means, 0))
            node.input[2] = self._apply("Add", node.input[2], shift)
        self.nodes.append(node)

    def product(self, node: onnx.NodeProto, weight: Array, seen: Seen) -> None:
        """A transformer's few large channels would leave the others no levels, so they shrink and
        their weights grow (SmoothQuant, Xiao et al. 2023)."""
        lows, highs = np.array(seen.lows), np.array(seen.highs)
        peaks = np.quantile(np.maximum(-lows, highs), 0.9, 0).clip(1e-3)
        largest = np.abs(weight).max(0).clip(1e-4)
        factors = (peaks**SMOOTHING / largest ** (1 - SMOOTHING)).astype(np.float32)
        ends = np.stack([(lows / factors).min(1), (highs / factors).max(1)], 1)
        tokens = self._apply("Mul", node.input[0], 1 / factors)
        grown = self._apply("Mul", self._apply("Transpose", node.input[1]), factors)
        grown = self._apply("Unsqueeze", grown, np.array([2, 3]))
        kernel, lost = self._weights(grown, weight * factors)
        shift = np.float32(lost @ (np.mean(seen.means, 0) / factors))

        # It becomes a 1x1 convolution, which OpenVINO runs twice as fast on a CPU without VNNI.
        for _ in range(seen.rank, 4):
            tokens = self._apply("Unsqueeze", tokens, np.array([0]))
        pixels = self.activations(self._apply("Transpose", tokens, perm=(0, 3, 1, 2)), ends)
        pixels = self._apply("Conv", pixels, shift)
        self.nodes[-1].input.insert(1, kernel)
        tokens = self._apply("Transpose", pixels, perm=(0, 2, 3, 1))
        for _ in range(seen.rank, 4):
            tokens = self._apply("Squeeze", tokens, np.array([0]))
        self.nodes[-1].output[0] = node.output[0]
