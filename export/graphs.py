"""HAMW's steps as ONNX graphs whose weights stay in the safetensors file."""

import json
import logging
import struct
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.export import Dim

from inference.bundle import GRAPHS
from model.graphs import Graph
from model.network import HAMW

OPSET, IR_VERSION = 18, 9


class _WeightsAsInputs(nn.Module):
    """The exporter folds and copies weights, but leaves inputs alone."""

    def __init__(self, graph: Graph, names: list[str], dtype: torch.dtype) -> None:
        super().__init__()
        self.hidden, self.names, self.dtype = [graph], names, dtype

    def forward(self, inputs: list[Tensor], weights: list[Tensor]) -> Any:
        state = {f"network.{n}": w.to(self.dtype) for n, w in zip(self.names, weights, strict=True)}
        return torch.func.functional_call(self.hidden[0], state, tuple(inputs))


def _example(network: HAMW, name: str, dtype: torch.dtype) -> tuple[list[Tensor], list[Any]]:
    """Inputs to trace with, and which of their axes may vary."""
    batch, rows, columns = Dim("batch"), Dim("rows", min=2), Dim("columns", min=2)
    if name == "embed":
        return [torch.zeros(2, *network.config.crop_size, 3, dtype=torch.uint8)], [{0: batch}]
    if name == "propose":
        stride = network.backbone.strides[-1]
        images = torch.zeros(2, 5 * stride, 7 * stride, 3, dtype=torch.uint8)
        return [images], [{0: batch, 1: stride * rows, 2: stride * columns}]
    channels = network.stages[int(name[-1]) - 1].project.out_channels
    inputs = [torch.zeros(2, 7, 5, channels, dtype=dtype), torch.ones(2, 3, 4)]
    return inputs, [{0: batch, 1: columns, 2: rows}, {0: batch, 1: Dim("rois")}]


def _places(weights: Path) -> dict[str, tuple[int, int]]:
    """Where each tensor's bytes lie in a safetensors file: offset and length."""
    with weights.open("rb") as file:
        (size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(size))
    spans = {name: entry["data_offsets"] for name, entry in header.items() if name[0] != "_"}
    return {name: (8 + size + start, end - start) for name, (start, end) in spans.items()}


def _point_at_file(model: onnx.ModelProto, weights: Path) -> None:
    """Turn the inputs that are weights into initializers that the weights file holds."""
    graph, places = model.graph, _places(weights)
    used = {name for node in graph.node for name in node.input}
    for value in [value for value in graph.input if value.name in places]:
        graph.input.remove(value)
        if value.name in used:
            kind = value.type.tensor_type
            tensor = graph.initializer.add(name=value.name, data_type=kind.elem_type)
            tensor.dims.extend(axis.dim_value for axis in kind.shape.dim)
            tensor.data_location = TensorProto.EXTERNAL
            offset, length = places[value.name]
            for key, text in {"location": weights.name, "offset": offset, "length": length}.items():
                tensor.external_data.add(key=key, value=str(text))


def export_graph(network: HAMW, weights: Path, name: str, dtype: torch.dtype) -> onnx.ModelProto:
    """`weights` is the file that `network` was loaded from."""
    parts = {"propose": ("backbone", "rpn", "stage"), "embed": "crops" if network.crops else ""}
    boxes_only = name.startswith("stage") and network.crops
    stored = {
        key: tensor
        for key, tensor in sorted(load_file(weights).items())
        if key.startswith(parts.get(name, name)) and tensor.is_floating_point()
    }
    inputs, axes = _example(network, name, dtype)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _WeightsAsInputs(Graph(network, name), list(stored), dtype).eval(),
            (inputs, list(stored.values())),
            input_names=[*GRAPHS[name][0], *stored],
            output_names=GRAPHS[name][1][: 2 if boxes_only else None],
            dynamic_shapes=(axes, [None] * len(stored)),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    model.ir_version = IR_VERSION
    _point_at_file(model, weights)
    graph = model.graph
    del graph.value_info[:]
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del item.metadata_props[:]  # stack traces, with the paths of the exporting machine
    return model


def nms_graph() -> onnx.ModelProto:
    """Greedy NMS, which runs on the host between the other graphs."""
    value, floats = helper.make_tensor_value_info, TensorProto.FLOAT
    graph = helper.make_graph(
        [helper.make_node("NonMaxSuppression", ["boxes", "scores", "limit", "overlap"], ["kept"])],
        "nms",
        [
            value("boxes", floats, [1, "count", 4]),
            value("scores", floats, [1, 1, "count"]),
            value("limit", TensorProto.INT64, [1]),
            value("overlap", floats, [1]),
        ],
        [value("kept", TensorProto.INT64, ["kept_count", 3])],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
