"""The planner against public training runs and collective timings, and how long a search takes."""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
import time
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import costd
from accuracy_gpu import read_rows
from capped import COSTCTL, TIMEOUT_SECONDS
from costd.results import ParallelPlan
from scores import percent
from training_runs import Run, published_runs, write_runs

TESTS = {
    "group": "Each group left out",
    "group_observed": "The same, after 3 observations of its source's other groups",
    "source": "Each source left out",
    "source_observed": "The same, after 3 observations of its source's other groups",
}
LLAMA_70B = {"model_type": "llama", "hidden_size": 8192, "num_hidden_layers": 80}
LLAMA_70B |= {"num_attention_heads": 64, "num_key_value_heads": 8, "intermediate_size": 28672}
LLAMA_70B |= {"vocab_size": 128256, "max_position_embeddings": 8192}


@dataclass(frozen=True)
class Prediction:
    run: Run
    time_us: costd.Interval
    # Absent where memory was not reckoned.
    plan: ParallelPlan | None = None


def held_out(runs: list[Run], folder: Path) -> dict[str, list[Prediction]]:
    lines, times = folder / "runs.jsonl", folder / "held_out.csv"
    write_runs(runs, lines)
    command = [Path(COSTCTL).with_name("fit_frameworks"), lines, folder / "empty.db", times]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS)
    ends = ("value", "low", "high")
    return {
        test: [
            Prediction(run, costd.Interval(**{end: float(row[f"{test}_{end}"]) for end in ends}))
            for run, row in zip(runs, read_rows(times), strict=True)
        ]
        for test in TESTS
    }


def planned(run: Run, folder: Path) -> Prediction:
    config = folder / "config.json"
    config.write_text(json.dumps(run.config))
    plan = costd.plan(
        config,
        run.cluster,
        int(run.row["global_batch"]),
        only=run.only,
        engine=run.engine,
        engine_version=run.row.get("version"),
        dtype=run.row["dtype"],
        dims={"seq": int(run.row["seq"])},
    ).plans[0]
    return Prediction(run, plan.time_us, plan)


def memory_cells(predictions: list[Prediction]) -> list[str]:
    plans = [(each.plan, each.run.row) for each in predictions if each.plan]
    errors = [
        abs(plan.allocated_bytes / 2**30 / float(row["peak_gib"]) - 1)
        for plan, row in plans
        if row.get("peak_kind") == "allocated"
    ]
    too_big = str(sum(not plan.fits for plan, _ in plans)) if plans else "-"
    return [too_big, percent(statistics.median(errors)) if errors else "-"]


def scored(title: str, predictions: list[Prediction]) -> str:
    groups = defaultdict(list)
    for each in predictions:
        groups[each.run.source, each.run.row["group"]].append(each)
    regrets = [
        min(group, key=lambda each: each.time_us.value).run.time_us
        / min(each.run.time_us for each in group)
        - 1
        for group in groups.values()
        if len(group) > 1
    ]
    error = statistics.fmean(abs(e.time_us.value / e.run.time_us - 1) for e in predictions)
    held = statistics.fmean(e.time_us.low <= e.run.time_us <= e.time_us.high for e in predictions)
    ranks = [percent(statistics.fmean(regrets)), percent(max(regrets))] if regrets else ["-", "-"]
    cells = [title, str(len(predictions)), percent(error), percent(held), *ranks]
    return f"| {' | '.join(cells + memory_cells(predictions))} |"


def print_table(title: str, predictions: list[Prediction]) -> None:
    print(f"\n{title}\n")
    print("| runs | count | mean error | held | first plan behind | at worst | too big | memory |")
    for source in sorted({each.run.source for each in predictions}):
        print(scored(source, [each for each in predictions if each.run.source == source]))
    print(scored("all", predictions), flush=True)


def time_searches(data: Path, folder: Path) -> None:
    llama = folder / "llama.json"
    llama.write_text(json.dumps(LLAMA_70B))
    for config, gpus, batch in (
        (llama, 1024, 2048),
        (llama, 1024, 3072),
        (data / "configs/DeepSeek-V3.json", 2048, 15360),
        (data / "configs/DeepSeek-V3.json", 2048, 16384),
    ):
        command = [str(COSTCTL), "--db", f"{folder}/search.db", "--json", "plan", str(config)]
        command += [
            "--dim=seq=4096",
            "--device=h100-sxm",
            f"--gpus={gpus}",
            f"--global-batch={batch}",
        ]
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            done = subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT_SECONDS)
            seconds.append(time.perf_counter() - start)
        searched = json.loads(done.stdout)["searched"]
        print(
            f"{config.stem} on {gpus} GPUs, batch {batch}: {searched} plans in "
            f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
        )


def score_collectives(title: str, path: Path) -> None:
    cluster = {"device": "a100-sxm-40gb", "nodes": 1, "devices_per_node": 8}
    errors, held = [], []
    with path.open(newline="") as file:
        for row in list(csv.DictReader(file))[::7]:
            size, ranks, measured = int(row["bytes"]), int(row["ranks"]), float(row["time_us"])
            cost = costd.estimate_collective("all_reduce", size, cluster, ranks=ranks).time_us
            errors.append(abs(cost.value / measured - 1))
            held.append(cost.low <= measured <= cost.high)
    print(
        f"All-reduce in an A100 node, {title}: mean error {percent(statistics.fmean(errors))}, "
        f"interval held {percent(statistics.fmean(held))} of {len(held)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data / "data"
    warnings.simplefilter("ignore", costd.CostdWarning)
    runs = published_runs(data.parent)
    with tempfile.TemporaryDirectory() as name, costd.connect(db=Path(name, "store.db")):
        folder = Path(name)
        time_searches(data, folder)
        for test, predictions in held_out(runs, folder).items():
            print_table(TESTS[test], predictions)
        print_table("As shipped", [planned(run, folder) for run in runs])
        costd.import_records(*(data / "gpu_ops").glob("*.csv"))
        print_table("With public op records", [planned(run, folder) for run in runs])
        score_collectives("by formula", data / "nccl/allreduce_a100.csv")
        costd.import_records(data / "nccl/old_all_reduce_a100_1x8.log")
        score_collectives("with another site's log of 8 ranks", data / "nccl/allreduce_a100.csv")


if __name__ == "__main__":
    main()
