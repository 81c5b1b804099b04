"""What Paddle writes, in both formats, against what its own predictor gives."""

import os
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, reference_kernels

FOLDER = os.environ.get("COSTD_PADDLE_MODELS")
RECORDS = sorted(Path(FOLDER).glob("*.npz")) if FOLDER else []

pytestmark = pytest.mark.skipif(
    not FOLDER, reason="needs Paddle's exports; scripts/check-all makes them"
)


def load(path):
    record = np.load(path)
    inputs = {key[3:]: record[key] for key in record if key.startswith("in_")}
    return str(record["model"]), inputs, [record[key] for key in record if key.startswith("out_")]


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_agrees_with_the_predictor_and_is_measured(path, costctl):
    model, inputs, expected = load(path)
    assert_close(costctl.run(model, inputs), expected)
    report = costctl.measure(model, *costctl.input_flags(inputs))
    assert reference_kernels(report) == []


@pytest.mark.parametrize(
    "path", [p for p in RECORDS if p.stem.endswith("_json")], ids=lambda path: path.stem
)
def test_both_formats_count_the_same(path, costctl):
    counts = []
    for record in (path, path.with_stem(path.stem.replace("_json", "_pdmodel"))):
        model, inputs, _ = load(record)
        counted = costctl.json("inspect", model, *costctl.input_flags(inputs))
        counts.append([counted[key] for key in ("bound", "macs", "param_count")])
    assert counts[0] == counts[1]
    assert counts[0][0] == "BOUND_EXACT"
