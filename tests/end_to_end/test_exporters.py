"""What both of PyTorch's exporters write for CNNs, segmentation nets and transformers."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail as RuntimeFailure
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph

from harness import assert_close, onnx_runtime, reference_kernels

FOLDER = os.environ.get("COSTD_EXPORTED_MODELS")
INPUTS = sorted(Path(FOLDER).glob("*.npz")) if FOLDER else []

pytestmark = pytest.mark.skipif(
    not FOLDER, reason="needs PyTorch's exports; scripts/check-all makes them"
)


def test_both_exporters_wrote_most_families():
    for exporter in ("script17", "dynamo"):
        assert sum(path.stem.endswith(exporter) for path in INPUTS) >= 20


@pytest.mark.parametrize("inputs_path", INPUTS, ids=lambda path: path.stem)
def test_agrees_with_onnx_runtime_and_is_measured(inputs_path, costctl):
    model, inputs = inputs_path.with_suffix(".onnx"), dict(np.load(inputs_path))
    try:
        expected = onnx_runtime(model, inputs)
    except InvalidGraph as error:
        pytest.skip(f"ONNX Runtime cannot load this export: {error}")
    except RuntimeFailure:
        # The exporter itself can write a broken graph. That must not pass for a good one.
        assert "it must be" in costctl.error("measure", model, *costctl.input_flags(inputs))
        return
    assert_close(costctl.run(model, inputs), expected)

    shapes = [f"--shape={name}={'x'.join(map(str, a.shape))}" for name, a in inputs.items()]
    report = costctl.measure(model, *shapes)
    assert reference_kernels(report) == []
    assert not any("NaN" in notice for notice in report["notices"])
    assert costctl.inspect(model, *shapes)["macs"] == int(report["macs"])
