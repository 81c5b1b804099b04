"""Checks costd's CUDA back end on this machine's first GPU, and writes a report.

The exit status is 0 if every check passes, 1 if one does not, and 3 if there is no GPU.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from gpu_programs import HERE, CheckError, Programs, reply_of

MOST_SECONDS = 570
SHARDS = min(os.cpu_count() or 1, 12)
PRODUCTS = [
    (4096, 4096, 4096, "bf16"),
    (1024, 768, 3072, "f16"),
    (2048, 2048, 2048, "tf32"),
    (2048, 2048, 2048, "f32"),
]
MODELS = [
    (model, batch, dtype)
    for model, batches in (("resnet50", (1, 32)), ("bert", (1, 32)))
    for batch in batches
    for dtype in ("f32", "bf16")
]
SEQUENCE = 128

# Whether it passed, and what was found.
Finding = tuple[bool, str]
Checks = Iterator[tuple[str, Callable[[], Finding]]]


def once(action: Callable[[], Any]) -> Callable[[], Any]:
    """Keeps its result, or its failure, which would only take as long again."""
    outcome: Future[Any] = Future()

    def result() -> Any:
        if not outcome.done():
            try:
                outcome.set_result(action())
            except CheckError as error:
                outcome.set_exception(error)
        return outcome.result()

    return result


def conformance(programs: Programs) -> Checks:
    def run_shard(shard: int) -> Finding:
        variables = {"GTEST_TOTAL_SHARDS": str(SHARDS), "GTEST_SHARD_INDEX": str(shard)}
        command = [programs.folder / "bin/gpu_tests", "--gtest_brief=1"]
        result = programs.run(command, programs.libraries | variables, seconds=240)
        lines = (result.stdout + result.stderr).splitlines()
        if result.returncode != 0:
            return False, " ".join(lines)[-3000:]
        return True, next(line for line in lines if "PASSED" in line).split("] ")[1]

    # Nearly all the time goes to cuDNN's compiler, on the host.
    with ThreadPoolExecutor(SHARDS) as pool:
        for shard, run in enumerate([pool.submit(run_shard, each) for each in range(SHARDS)]):
            yield f"ops and small models against the CPU, part {shard + 1}", run.result


def model_flags(programs: Programs, model: str, batch: int, dtype: str) -> list[object]:
    flags: list[object] = [f"--dim=batch={batch}", f"--dtype={dtype}"]
    if model != "bert":
        return [model, *flags]
    return [programs.write("bert.json", {"model_type": "bert"}), f"--dim=seq={SEQUENCE}", *flags]


def op_sum(report: Any) -> float:
    return float(sum(op["time_us"]["value"] for op in report["ops"]))


def profiler(programs: Programs) -> Checks:
    trace = programs.folder / "trace.json"
    flags = model_flags(programs, "resnet50", 32, "f16")
    report = once(lambda: programs.measure(*flags, "--trace", trace))

    def traced() -> Finding:
        ops, gpu = report()["ops"], report()["gpu"]
        named = sum(bool(op["gpu"]["kernels"]) for op in ops)
        found = f"{named} of {len(ops)} ops have kernels; {'; '.join(report()['notices'])}"
        return named == len(ops) and gpu["replayed"] and "clock_mhz" in gpu, found

    def adds_up() -> Finding:
        ratio = report()["op_sum_ratio"]
        return 0.8 <= ratio <= 1.05, f"{ratio:.3f}"

    def one_clock() -> Finding:
        report()
        events = json.loads(trace.read_text())["traceEvents"]
        starts, ends = ([e["ts"] for e in events if e["ph"] == phase] for phase in "sf")
        delays = [end - start for start, end in zip(starts, ends, strict=True)]
        return -20 <= min(delays) <= 1000, f"the soonest kernel starts after {min(delays):.1f} us"

    def memory() -> Finding:
        held, planned = int(report()["memory"]["device_peak_bytes"]), int(report()["peak_bytes"])
        return held <= planned + 2**30, f"{held / 1e6:.0f} MB, of which {planned / 1e6:.0f} planned"

    def events() -> Finding:
        other = programs.measure(*flags, COSTD_NO_CUPTI="1")
        ratio = op_sum(other) / op_sum(report())
        return other["gpu"]["timer"] == "GPU_TIMER_EVENTS" and 0.8 <= ratio <= 1.3, f"{ratio:.3f}"

    def cold() -> Finding:
        product = programs.product(1, 2048, 2048, "f16")
        ratio = op_sum(programs.measure(product, "--cold")) / op_sum(programs.measure(product))
        return ratio > 1.02, f"{ratio:.2f} times as long"

    def recovers() -> Finding:
        inputs = [{"name": "a", "shape": [600_000, 1]}, {"name": "b", "shape": [600_000]}]
        nodes = [
            {"op": "Add", "inputs": ["a", "b"], "outputs": ["all"]},
            {"op": "ReduceMax", "inputs": ["all"], "outputs": ["y"]},
        ]
        huge = programs.write("huge.json", {"inputs": inputs, "nodes": nodes, "outputs": ["y"]})
        refused = programs.costctl("measure", huge, "--device=gpu")
        programs.measure("demo", "--train")
        return refused.returncode == 2 and "GPU's memory" in refused.stderr, refused.stderr.strip()

    def trains(model: str) -> Finding:
        step = programs.measure(*model_flags(programs, model, 8, "f16"), "--train")
        finite = not any("NaN" in notice for notice in step["notices"])
        return finite and step["gpu"]["replayed"], f"{step['time_us']['value'] / 1000:.2f} ms"

    yield "CUPTI, a CUDA graph and NVML all work", traced
    yield "ops add up to 0.8 to 1.05 of the total", adds_up
    yield "the host and the device share a clock", one_clock
    yield "the GPU holds at most 1 GiB beyond the plan", memory
    yield "events give 0.8 to 1.3 of CUPTI's sum", events
    yield "a product that fits in L2 is slower when cold", cold
    yield "a lack of memory fails one job", recovers
    for model in ("resnet50", "bert"):
        yield f"a training step of {model} stays finite", partial(trains, model)


def pytorch(programs: Programs) -> Checks:
    @once
    def theirs() -> Any:
        wanted = json.dumps({"products": PRODUCTS, "models": MODELS, "sequence": SEQUENCE})
        return reply_of(programs.run([sys.executable, HERE / "gpu_torch.py", wanted], {}, 180))

    def product(index: int) -> Finding:
        peer = theirs()["products"][index]
        sizes = PRODUCTS[index]
        (op,) = programs.measure(programs.product(*sizes), f"--dtype={sizes[3]}")["ops"]
        ours = op["time_us"]["value"]
        kernels = f"{op['gpu']['kernels']} and {peer['kernels']}"
        found = f"{ours / peer['us']:.3f}: {ours:.1f} us and {peer['us']:.1f}; {kernels}"
        return abs(ours / peer["us"] - 1) <= 0.02, found

    def model(index: int) -> Finding:
        peer = theirs()["models"][index]
        report = programs.measure(*model_flags(programs, *MODELS[index]))
        ours, eager = report["time_us"]["value"], report["gpu"]["eager_us"]["value"]
        return ours <= peer, f"{ours / peer:.2f}: {ours:.0f} us ({eager:.0f} eager) and {peer:.0f}"

    for index, (rows, depth, columns, dtype) in enumerate(PRODUCTS):
        name = f"{rows}x{depth}x{columns} in {dtype} is within 2% of its profiler"
        yield name, partial(product, index)
    for index, (name, batch, dtype) in enumerate(MODELS):
        yield f"{name} at batch {batch} in {dtype} is no slower than eager", partial(model, index)


def main() -> int:
    parts = {part.__name__: part for part in (conformance, profiler, pytorch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-check.md"))
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    start = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        arguments.report.open("w") as report,
        arguments.report.with_suffix(".jsonl").open("w") as log,
    ):

        def say(line: str) -> None:
            print(line, flush=True)
            print(line, file=report, flush=True)

        programs = Programs(Path(folder), MOST_SECONDS, log)
        doctor = programs.costctl("doctor")
        say(f"# GPU check\n\n```\n{doctor.stdout}{doctor.stderr}```")
        if "gpu:0" not in doctor.stdout:
            say("\nThere is no GPU to check.")
            return 3
        failures = 0
        for part in arguments.only or parts:
            say(f"\n## {part}\n\n| check | result | found |\n|---|---|---|")
            for name, check in parts[part](programs):
                try:
                    passed, found = check()
                except CheckError as error:
                    passed, found = False, str(error)
                failures += not passed
                cell = " ".join(found.replace("|", "/").replace("`", "'").split())
                say(f"| {name} | {'pass' if passed else 'FAIL'} | `{cell}` |")
        say(f"\n{failures} failed, in {time.monotonic() - start:.0f} s.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
