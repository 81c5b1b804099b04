"""The node tests that ship with ONNX. Each passes, or is refused for a documented reason."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases

from harness import ROOT, onnx_runtime, save

SUPPORTED_OPS = set(
    re.findall(r"^\| ([A-Z]\w+) \|", (ROOT / "docs/ops.md").read_text(), re.MULTILINE)
)
DTYPES = {np.dtype(code) for code in "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1".split()}  # noqa: SIM905
BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)

# The limits that docs/ops.md states: by op, what the refusal says.
LIMITS = {
    "Attention": "it has 7 inputs|it has 4 outputs|attribute '(left|right)_window_size'",
    "BatchNormalization": "it has 3 outputs",
    "Dropout": "training mode is not supported",
    "Einsum": "a repeated index is not supported|MatMul is not supported in (f64|i)",
    "MaxPool": "it has 2 outputs",
    "Resize": "tf_crop_and_resize' is not supported",
    "ScatterElements": "reduction 'mean' is not supported",
    "ScatterND": "reduction 'mean' is not supported",
}
# This case counts what ceil_mode adds as padding. PyTorch and ONNX Runtime don't, and nor do we.
CHECKED_AGAINST_ONNX_RUNTIME = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_in_scope(case):
    values = [as_array(value) for side in case.data_sets[0] for value in side]
    return (
        all(node.op_type in SUPPORTED_OPS and not node.domain for node in case.model.graph.node)
        and all(value.type.HasField("tensor_type") for value in case.model.graph.input)
        and all(getattr(value, "dtype", object) in {*DTYPES, BFLOAT16} for value in values)
    )


with warnings.catch_warnings(action="ignore"):
    CASES = [case for case in node_cases.collect_testcases(None) if is_in_scope(case)]


def test_every_op_has_a_case():
    tested = {node.op_type for case in CASES for node in case.model.graph.node}
    # ONNX's cases for sequences take them as inputs or outputs; test_graph_forms.py has ours.
    assert {op for op in SUPPORTED_OPS - tested if "Sequence" not in op} == set()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, costctl, tmp_path):
    graph = case.model.graph
    inputs, expected = (
        [np.asarray(as_array(value)) for value in side] for side in case.data_sets[0]
    )
    feed = {value.name: array for value, array in zip(graph.input, inputs, strict=True)}
    model = save(case.model, tmp_path / "model.onnx")
    if case.name in CHECKED_AGAINST_ONNX_RUNTIME:
        expected = onnx_runtime(model, feed)
    result = costctl(
        "run", model, "--output-dir", tmp_path, *costctl.input_flags(feed), status=None
    )
    if result.returncode != 0:
        limits = [LIMITS[node.op_type] for node in graph.node if node.op_type in LIMITS]
        assert result.returncode == 2, result.stderr
        assert any(re.search(limit, result.stderr) for limit in limits), result.stderr
        return

    for index, theirs in enumerate(expected):
        ours = np.load(tmp_path / f"output_{index}.npy")
        ours = ours.view(BFLOAT16) if ours.dtype.kind == "V" else ours
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind in "iub":
            np.testing.assert_array_equal(ours, theirs)
            continue
        # The expected halves were rounded at every step, and ours once.
        rtol = max(case.rtol, {BFLOAT16: 2**-6, np.dtype("f2"): 2**-9}.get(theirs.dtype, 0))
        np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), rtol, case.atol)
