"""What a measurement says of the machine: its roofline, its neighbours and its caches."""

import contextlib
import json
import os
import sqlite3
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import QUICK, make_model, node, save


@pytest.fixture
def convolution(tmp_path):
    """A product's worth of arithmetic, a large copy and a tiny op."""
    floats = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["x", "w"], ["y"], "conv", pads=[1, 1, 1, 1]),
            helper.make_node("Neg", ["big"], ["negated"], "big"),
            helper.make_node("Neg", ["small"], ["tiny"], "small"),
        ],
        "graph",
        [
            helper.make_tensor_value_info("x", floats, [1, 32, 56, 56]),
            helper.make_tensor_value_info("big", floats, [1 << 20]),
            helper.make_tensor_value_info("small", floats, [1]),
        ],
        [helper.make_tensor_value_info(name, floats, None) for name in ["y", "negated", "tiny"]],
        [numpy_helper.from_array(np.full((32, 32, 3, 3), 0.01, np.float32), "w")],
    )
    path = tmp_path / "convolution.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def ops_of(report):
    return {op["name"]: op for op in report["ops"]}


def measure_until_kept(costctl, model, table):
    """What is found on a busy machine is not kept, and tests run side by side."""
    for _ in range(30):
        report = costctl.measure(model, "--threads=1")
        with contextlib.closing(sqlite3.connect(costctl.db)) as store:
            if store.execute(f"SELECT count(*) FROM {table}").fetchone()[0]:
                return report
    pytest.skip("the machine was never quiet")


def test_each_op_has_a_share_of_the_roofline_and_a_bottleneck(costctl, convolution):
    report = costctl.measure(convolution, "--threads=1")
    conv, big, small = (ops_of(report)[name] for name in ["conv", "big", "small"])
    assert (conv["bottleneck"], big["bottleneck"], small["bottleneck"]) == (
        "BOTTLENECK_COMPUTE",
        "BOTTLENECK_MEMORY",
        "BOTTLENECK_OVERHEAD",
    )
    at_peak_us = int(conv["flops"]) / report["roofline"]["f32_gflops"] / 1000
    assert conv["roofline_share"] == pytest.approx(at_peak_us / conv["time_us"]["value"], rel=1e-3)
    assert "bound by" in costctl("show", report["id"]).stdout


def store_peak(costctl, gflops):
    """Protobuf takes the last value of a field, and the peak is the first field, a double."""
    with contextlib.closing(sqlite3.connect(costctl.db)) as store, store:
        (roofline,) = store.execute("SELECT roofline FROM rooflines").fetchone()
        store.execute(
            "UPDATE rooflines SET roofline = ?", [roofline + struct.pack("<Bd", 9, gflops)]
        )


def test_the_roofline_is_kept_until_the_machine_beats_it(costctl, convolution):
    first = measure_until_kept(costctl, convolution, "rooflines")["roofline"]
    store_peak(costctl, 1e6)
    assert costctl.measure("demo", "--threads=1")["roofline"] == first | {"f32_gflops": 1e6}
    store_peak(costctl, 0.001)
    assert costctl.measure("demo", "--threads=1")["roofline"]["f32_gflops"] > 0.01


def measure_with_choice(costctl, model, variant):
    with contextlib.closing(sqlite3.connect(costctl.db)) as store, store:
        store.execute("UPDATE kernel_choices SET variant = ?", [variant])
    return costctl.measure(model, "--threads=1")


def test_the_stored_choice_of_kernel_is_the_one_that_runs(costctl, convolution):
    model = onnx.load(convolution)
    model.graph.node[1].CopyFrom(helper.make_node("Add", ["big", "ballast"], ["negated"], "big"))
    ballast = np.arange(2 << 20, dtype=np.float32).reshape(2, -1)
    model.graph.initializer.append(numpy_helper.from_array(ballast, "ballast"))
    onnx.save(model, convolution)
    measure_until_kept(costctl, convolution, "kernel_choices")
    for variant in ["tiled", "winograd2", "winograd4"]:
        report = measure_with_choice(costctl, convolution, variant)
        assert ops_of(report)["conv"]["impl"].startswith(variant + ":")


def test_no_choice_of_kernel_moves_the_weights_by_much(costctl, convolution):
    estimated = int(costctl.json("estimate", convolution, "--threads=1")["memory"]["weight_bytes"])
    measure_until_kept(costctl, convolution, "kernel_choices")
    for variant in ["tiled", "winograd2", "winograd4"]:
        report = measure_with_choice(costctl, convolution, variant)
        assert int(report["memory"]["weight_bytes"]) == pytest.approx(estimated, rel=0.02)


def test_no_choice_of_kernel_costs_a_residual_its_place(costctl, tmp_path):
    nodes = [node("Relu", "r", "kept"), node("MatMul", "x,w", "h"), node("Add", "h,kept")]
    shapes = {"x": [4096, 32], "r": [4096, 64]}
    model = save(make_model(nodes, shapes, {"w": np.ones((32, 64), "f4")}), tmp_path / "m.onnx")
    estimated = int(costctl.json("estimate", model, "--threads=1")["peak_bytes"])
    measure_until_kept(costctl, model, "kernel_choices")
    report = measure_with_choice(costctl, model, "onednn")
    assert report["ops"][-1]["impl"].startswith("tiled:")
    assert int(report["peak_bytes"]) == estimated


def test_cold_times_are_kept_apart_from_warm_ones(costctl):
    cold = costctl.measure("demo", "--cold")
    assert cold["runs_per_sample"] == 1
    assert "has not been measured" in costctl.error("show", "demo")
    warm = costctl.measure("demo")
    assert cold["device"] == warm["device"] + ", cold caches"
    assert costctl.json("show", "demo", "--cold")["id"] == cold["id"]


def test_a_neighbour_on_the_same_core_is_noticed(costctl):
    if not Path("/proc/self/schedstat").exists():
        pytest.skip("this kernel does not count waiting")
    core = min(os.sched_getaffinity(0))

    def pin():
        os.sched_setaffinity(0, {core})

    with subprocess.Popen([sys.executable, "-c", "while True: pass"], preexec_fn=pin) as neighbour:
        try:
            result = costctl("measure", "resnet50", *QUICK, "--json", preexec_fn=pin)
        finally:
            neighbour.kill()
    report = json.loads(result.stdout)
    assert report["conditions"]["disturbed"]
    assert report["conditions"]["waiting_share"] > 0.2
    assert any("the machine was busy" in notice for notice in report["notices"])
    assert report["time_us"]["low"] < 0.7 * report["time_us"]["value"]
