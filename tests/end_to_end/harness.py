"""Drives the real binaries, and builds small ONNX models for them."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("COSTD_BIN", ROOT / "build/bin"))
SIMULATOR = BIN.parent / "lib/libsimulated_gpu.so"
GPU = ("--device", "gpu")
# Enough samples to exercise everything. No test depends on how long something takes.
QUICK = ("--budget", "0.02")
# It runs until something stops it.
ENDLESS = ("resnet50", "--budget", "600", "--dim", "batch=16")


def with_numbers(reply, key=""):
    """Protobuf's JSON has 64-bit integers as text."""
    if isinstance(reply, dict):
        return {name: with_numbers(value, name) for name, value in reply.items()}
    if isinstance(reply, list):
        return [with_numbers(value, key) for value in reply]
    counts = r"macs|flops|shape|executions|imported|.*bytes|.*_count"
    return int(reply) if re.fullmatch(counts, key) else reply


class Costctl:
    """costctl, with a store or a server, and a folder to work in."""

    def __init__(self, folder, *target):
        self.folder = folder
        self.db = folder / "store.db"
        self.target = target or ("--db", self.db)

    def command(self, *args):
        return [str(arg) for arg in (BIN / "costctl", *self.target, *args)]

    def __call__(self, *args, status=0, **options):
        result = subprocess.run(
            self.command(*args), capture_output=True, text=True, timeout=900, **options
        )
        assert status in (None, result.returncode), result.stderr
        return result

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def measure(self, model, *flags):
        return self.json("measure", model, *QUICK, *flags)

    def inspect(self, model, *flags):
        """The reply, with its counts and sizes as numbers."""
        return with_numbers(self.json("inspect", model, *flags))

    def exported(self, *flags, columns=("op", "inputs", "time_us")):
        rows = csv.DictReader(io.StringIO(self("export", *flags).stdout))
        return [tuple(row[column] for column in columns) for row in rows]

    def error(self, *args, status=2):
        """The message of a command that must fail, and print no result."""
        result = self(*args, status=status)
        assert result.stdout == ""
        return result.stderr

    def input_flags(self, inputs):
        flags = []
        for index, (name, array) in enumerate(inputs.items()):
            np.save(self.folder / f"input_{index}.npy", array)
            flags += ["--input", f"{name}={self.folder}/input_{index}.npy"]
        return flags

    def run(self, model, inputs, *flags):
        out = self.folder / "out"
        reply = self.json("run", model, "--output-dir", out, *self.input_flags(inputs), *flags)
        return [np.load(out / f"output_{index}.npy") for index in range(len(reply["outputs"]))]


class Daemon:
    """costd, started and ready."""

    def __init__(self, folder, listen=None, *flags):
        self.log = folder / "costd.log"
        command = [BIN / "costd", "--db", folder / "served.db", *flags]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--listen", listen or "127.0.0.1:0"], stderr=log
            )
        self.db = folder / "served.db"
        self.address = wait_for(self._address)
        self.costctl = Costctl(folder, "--server", self.address)

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r'listening on ([^"\n]*).*\n', self.log.read_text())
        return found and found[1]

    def worker(self):
        return wait_for(lambda: children_of(self.process.pid))[0]

    def stop(self, with_signal=signal.SIGTERM):
        self.process.send_signal(with_signal)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert "Sanitizer" not in self.log.read_text(), self.log.read_text()


def start_costd(folder, *flags, **options):
    """For a costd that must refuse to start."""
    command = [BIN / "costd", "--db", folder / "other.db", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def records_csv(path, count, first=1, device="t4"):
    """Products of `first` rows and more, each of which takes 100 us."""
    rows = (f"{device},pytorch,MatMul,f32,{first + i}x64;64x64,,100\n" for i in range(count))
    path.write_text("device,engine,op,dtype,inputs,attrs,time_us\n" + "".join(rows))
    return path


def json_file(path, **content):
    path.write_text(json.dumps(content))
    return path


def cluster_file(folder, nodes=2, **changes):
    content = {"device": "a100-sxm-80gb", "nodes": nodes, "devices_per_node": 8}
    content |= {"intra_node_gb_per_s": 300, "inter_node_gb_per_s": 25}
    return json_file(folder / "cluster.json", **content | changes)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def children_of(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{pid}\n" in status.read_text():
                found.append(int(status.parent.name))
        except OSError:
            continue
    return found


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def node(op, inputs, output="y", **attributes):
    """Inputs and outputs are names joined by commas."""
    return helper.make_node(op, inputs.split(","), output.split(","), **attributes)


def make_model(nodes, inputs, weights=None, outputs=("y",), opset=20):
    """`inputs` maps a name to a shape of f32, or to an example array."""

    def declare(name, spec):
        if isinstance(spec, np.ndarray):
            dtype = helper.np_dtype_to_tensor_dtype(spec.dtype)
            return helper.make_tensor_value_info(name, dtype, spec.shape)
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, spec)

    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, spec) for name, spec in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(a), name) for name, a in (weights or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def subgraph(nodes, inputs="", outputs="t", weights=None):
    """A branch or a body. Inputs and outputs are names joined by commas."""

    def declare(names):
        return [helper.make_empty_tensor_value_info(name) for name in names.split(",") if name]

    tensors = [numpy_helper.from_array(np.asarray(a), name) for name, a in (weights or {}).items()]
    return helper.make_graph(nodes, "block", declare(inputs), declare(outputs), tensors)


def save(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def onnx_runtime(path, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def assert_close(actual, expected, tolerance=1e-4):
    """Each output is within `tolerance` of its own scale."""
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind == "f":
            assert np.isfinite(theirs).all()
            scale = float(np.abs(theirs).max(initial=0))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(ours, theirs)


def reference_kernels(report):
    """The convolutions and matrix products that ran on one of oneDNN's untuned kernels."""
    return [op for op in report["ops"] if int(op["macs"]) > 0 and "ref" in op["impl"]]
