"""Reads the op of one of Paddle's cost objects, in any of the forms that releases give it."""

from collections.abc import Mapping, Sequence
from typing import Any

from costd._paddle_planner.kernels import Op, Shape, dtype_name

Slots = dict[str, list[tuple[object, Shape]]]


def _tensor(entry: Any) -> tuple[object, Shape]:
    """An entry is a shape, or a dtype and a shape. A size that is unknown counts as 1."""
    is_pair = len(entry) == 2 and isinstance(entry[1], Sequence)
    dtype, shape = entry if is_pair else (None, entry)
    return dtype, tuple(int(size) if size >= 0 else 1 for size in shape)


def _slots(given: Mapping[str, Sequence[Any]] | None) -> Slots:
    return {slot: [_tensor(entry) for entry in entries] for slot, entries in (given or {}).items()}


def _slots_of_operator(operator: Any, names: Sequence[str], variables_of: Any) -> Slots:
    find = operator.block._var_recursive
    variables = {slot: [find(name) for name in variables_of(slot)] for slot in names}
    return _slots({slot: [(v.dtype, v.shape) for v in each] for slot, each in variables.items()})


def tensors_of(cost: Any) -> tuple[Slots, Slots]:
    """Its inputs and its outputs."""
    if cost.op_desc:
        return _slots(cost.op_desc.get("inputs")), _slots(cost.op_desc.get("outputs"))
    if (op := cost.op) is None:
        return {}, {}
    inputs = _slots_of_operator(op, op.input_names, op.input)
    return inputs, _slots_of_operator(op, op.output_names, op.output)


def op_of(cost: Any) -> Op:
    inputs, outputs = tensors_of(cost)
    desc = cost.op_desc or {}
    attrs = desc.get("attrs") or (cost.op.all_attrs if cost.op is not None else {})
    # The desc's own dtype is that of its last output, which may be a mask or a statistic.
    tensors = [
        each for slots in (outputs, inputs) for entries in slots.values() for each in entries
    ]
    dtypes = {dtype_name(dtype) for dtype, _ in [*tensors, (desc.get("dtype"), ())]}
    shapes = [
        {slot: [shape for _, shape in entries] for slot, entries in slots.items()}
        for slots in (inputs, outputs)
    ]
    return Op(
        type=desc.get("op") or (cost.op.type if cost.op is not None else cost.OP_TYPE),
        dtype=next((each for each in ("f16", "bf16", "f64") if each in dtypes), "f32"),
        inputs=shapes[0],
        outputs=shapes[1],
        attrs=attrs() if callable(attrs) else attrs,
    )
