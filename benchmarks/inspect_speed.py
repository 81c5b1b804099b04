"""Times `costctl inspect`, whole process included, on chains of growing length and given models.

Usage: inspect_speed.py [MODEL...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from capped import COSTCTL, TIMEOUT_SECONDS

CHAIN_LENGTHS = (25_000, 100_000, 400_000)
ROUNDS = 7


def write_chain(length: int, path: Path) -> Path:
    """Dense layers, each a product, a bias of its own, an activation and a residual."""
    nodes, weights = [], [numpy_helper.from_array(np.ones((8, 8), "f4"), "w")]
    for layer in range(length // 4):
        at = 4 * layer
        weights.append(numpy_helper.from_array(np.ones(8, "f4"), f"b{layer}"))
        steps = {"MatMul": ["w"], "Add": [f"b{layer}"], "Relu": [], "Sub": [f"v{at}"]}
        for index, (op, others) in enumerate(steps.items(), at):
            name = f"/net/block.{layer // 100}/layer.{layer}/{op}"
            nodes.append(helper.make_node(op, [f"v{index}", *others], [f"v{index + 1}"], name))
    first, last = (
        helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, [1, 8]) for i in (0, length)
    )
    model = helper.make_model(helper.make_graph(nodes, "chain", [first], [last], weights))
    path.write_bytes(model.SerializeToString())
    return path


def milliseconds(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(
        command,
        check=True,
        timeout=TIMEOUT_SECONDS,
        capture_output=True,
    )
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        costctl: list[str | Path] = [COSTCTL, "--db", Path(folder, "store.db")]
        models = [Path(name) for name in sys.argv[1:]]
        models += [write_chain(n, Path(folder, f"chain_{n}.onnx")) for n in CHAIN_LENGTHS]
        commands = {"start-up alone": [*costctl, "inspect", "demo"]}
        for model in models:
            commands[model.name] = [*costctl, "inspect", model]
            commands[f"{model.name} --json"] = [*costctl, "inspect", model, "--json"]
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                times[name].append(milliseconds(command))
    print(f"Median and range of {ROUNDS} interleaved runs, in ms")
    for name, taken in times.items():
        print(f"{name:32} {statistics.median(taken):7.0f}  ({min(taken):.0f} to {max(taken):.0f})")


if __name__ == "__main__":
    main()
