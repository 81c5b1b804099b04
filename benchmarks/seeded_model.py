"""Seeded weights and inputs for an ONNX file, so that two engines can run the same numbers."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

Array = npt.NDArray[Any]


def _readers(graph: onnx.GraphProto) -> dict[str, tuple[onnx.NodeProto, int]]:
    """The first node that reads each value, and at which input, looking through Identity."""
    readers: dict[str, tuple[onnx.NodeProto, int]] = {}
    for node in reversed(graph.node):
        for index, name in enumerate(node.input):
            passed_on = node.op_type == "Identity" and node.output[0] in readers
            readers[name] = readers[node.output[0]] if passed_on else (node, index)
    return readers


def _draw(rng: np.random.Generator, shape: tuple[int, ...], op: str, index: int) -> Array:
    """Values that keep activations near unit scale, so that every layer bears on the output."""
    noise = rng.standard_normal(shape, dtype=np.float32)
    if op == "Conv" and index == 1:
        return noise * math.sqrt(1.5 / math.prod(shape[1:]))
    if op in ("MatMul", "Gemm") and index == 1:
        return noise / math.sqrt(max(shape))
    if op == "Mul" or (op.endswith("Normalization") and index in (1, 4)):
        return 1 + np.clip(noise, -3, 3) / 10
    return noise / 10


def with_seeded_weights(model_path: Path, folder: Path) -> Path:
    """Copies a model whose external weights are missing into `folder`, and writes them there."""
    model = onnx.load(model_path, load_external_data=False)
    readers = _readers(model.graph)
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for tensor in model.graph.initializer:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        where = {entry.key: entry.value for entry in tensor.external_data}
        node, index = readers[tensor.name]
        data_path = folder / where["location"]
        data_path.touch()
        with data_path.open("r+b") as file:
            file.seek(int(where.get("offset", "0")))
            file.write(_draw(rng, tuple(tensor.dims), node.op_type, index).tobytes())
    copy = folder / model_path.name
    copy.write_bytes(model_path.read_bytes())
    return copy


def seeded_inputs(model_path: Path, dims: dict[str, int]) -> dict[str, Array]:
    """Normal floats, token ids below 1000, and masks whose last row ends in padding."""
    model = onnx.load(model_path, load_external_data=False)
    rng = np.random.default_rng(1)
    inputs: dict[str, Array] = {}
    for value in model.graph.input:
        tensor_type = value.type.tensor_type
        shape = [dim.dim_value or dims[dim.dim_param] for dim in tensor_type.shape.dim]
        if tensor_type.elem_type == onnx.TensorProto.FLOAT:
            inputs[value.name] = rng.standard_normal(shape, dtype=np.float32)
        elif "mask" in value.name:
            inputs[value.name] = np.ones(shape, np.int64)
            inputs[value.name][-1, shape[-1] * 3 // 4 :] = 0
        else:
            inputs[value.name] = rng.integers(0, 2 if "type" in value.name else 1000, shape)
    return inputs
