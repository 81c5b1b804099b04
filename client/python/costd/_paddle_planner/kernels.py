"""The kernels behind one op of a Paddle program, as the estimator knows them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Shape = tuple[int, ...]

_DTYPES = {"float16": "f16", "fp16": "f16", "bfloat16": "bf16", "bf16": "bf16"}
_DTYPES |= {"float64": "f64", "fp64": "f64"}
_BYTES = {"f16": 2, "bf16": 2, "f64": 8, "int64": 8, "int16": 2, "uint8": 1, "int8": 1, "bool": 1}

# They only rename memory, or work on the host.
_NO_KERNEL = {"reshape2", "squeeze2", "unsqueeze2", "flatten_contiguous_range", "shape"}
_NO_KERNEL |= {"is_empty", "lod_reset", "read_from_array", "write_to_array"}
_PRODUCTS = {"matmul", "matmul_v2", "mul"}
_LOOKUPS = {"lookup_table_v2", "c_embedding", "gather", "slice"}
# Each is one kernel of that kind over its largest tensor.
_ROW_OPS = {
    "softmax": "Softmax",
    "fused_softmax_mask_upper_triangle": "Softmax",
    "softmax_with_cross_entropy": "LogSoftmax",
    "layer_norm": "LayerNormalization",
    "reduce_sum": "ReduceSum",
    "reduce_mean": "ReduceMean",
    "top_k": "ReduceMax",
    "gelu": "Gelu",
    "transpose2": "Reorder",
}
_ROW_GRADIENTS = {"Softmax": "SoftmaxGrad", "LogSoftmax": "LogSoftmaxGrad"}
_ROW_GRADIENTS |= {"LayerNormalization": "LayerNormGrad", "Reorder": "Reorder"}


class Kernel(NamedTuple):
    op: str
    dtype: str
    inputs: str
    attrs: str = ""


@dataclass(frozen=True)
class Op:
    type: str
    dtype: str
    inputs: Mapping[str, Sequence[Shape]]
    outputs: Mapping[str, Sequence[Shape]]
    attrs: Mapping[str, Any]


def dtype_name(dtype: object) -> str:
    """Paddle's have printed as "paddle.float16", "VarType.FP16" and "DataType.FLOAT16"."""
    name = str(dtype).rpartition(".")[2].lower()
    return _DTYPES.get(name, name)


def bytes_of(dtype: object, shape: Shape) -> int:
    return _BYTES.get(dtype_name(dtype), 4) * math.prod(shape)


def _text(*shapes: Sequence[int]) -> str:
    return ";".join("x".join(map(str, shape)) or "1" for shape in shapes)


def _operands(op: Op) -> tuple[Shape, Shape]:
    x, y = op.inputs["X"][0], op.inputs["Y"][0]
    if op.type.removesuffix("_grad") == "mul":
        rows, depth = op.attrs.get("x_num_col_dims", 1), op.attrs.get("y_num_col_dims", 1)
        x = (math.prod(x[:rows]), math.prod(x[rows:]))
        return x, (math.prod(y[:depth]), math.prod(y[depth:]))
    x, y = (1, *x) if len(x) == 1 else x, (*y, 1) if len(y) == 1 else y
    if op.attrs.get("trans_x") or op.attrs.get("transpose_X"):
        x = (*x[:-2], x[-1], x[-2])
    if op.attrs.get("trans_y") or op.attrs.get("transpose_Y"):
        y = (*y[:-2], y[-1], y[-2])
    return x, y


def _products(op: Op) -> list[Kernel]:
    x, y = _operands(op)
    batch = max(math.prod(x[:-2]), math.prod(y[:-2]))
    # Paddle may give one operand as a rank holds it, and the other whole.
    rows, depth, columns = x[-2], min(x[-1], y[-2]), y[-1]
    if len(y) == 2:
        rows, batch = rows * batch, 1
    sizes = [(rows, depth, columns)]
    if op.type.endswith("_grad"):
        both = {"X@GRAD": (rows, columns, depth), "Y@GRAD": (depth, rows, columns)}
        sizes = [size for slot, size in both.items() if not op.outputs or op.outputs.get(slot)]
    lead = (batch,) if batch > 1 else ()
    return [Kernel("MatMul", op.dtype, _text((*lead, m, k), (*lead, k, n))) for m, k, n in sizes]


def kernels_of(op: Op) -> list[Kernel] | None:
    """None for an op whose work its shapes do not tell."""
    forward = op.type.removesuffix("_grad")
    backward = forward != op.type
    if forward in _NO_KERNEL:
        return []
    if forward in _PRODUCTS:
        return _products(op)
    read = [shape for slot, each in op.inputs.items() if slot != "XShape" for shape in each]
    written = [shape for slot, each in op.outputs.items() if slot != "XShape" for shape in each]
    if forward in _LOOKUPS and not backward and written:
        read = written
    if forward.startswith(("beam_search", "argsort")) or not read + written:
        return None
    largest = max(read + written, key=math.prod)
    if math.prod(largest) == 0:
        return []
    kind = _ROW_OPS.get(forward, "")
    if backward and kind in _ROW_GRADIENTS:
        kind = _ROW_GRADIENTS[kind]
        return [Kernel(kind, op.dtype, _text(*[largest] * (1 if kind == "Reorder" else 2)))]
    if kind and not backward:
        return [Kernel(kind, op.dtype, _text(largest), "axes=-1" if "Reduce" in kind else "")]
    # Any other reads and writes each of its tensors once, as a sum of two does its three.
    elements = sum(map(math.prod, read + (written or [largest])))
    third = (max(elements // 3, 1),)
    return [Kernel("Add", op.dtype, _text(third, third))]
