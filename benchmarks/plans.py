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
from accuracy_gpu import Row, read_rows
from capped import COSTCTL, TIMEOUT_SECONDS
from scores import percent

SIZES = ("dp", "tp", "pp", "micro_batch", "interleave", "zero", "sequence_parallel")
BANDWIDTHS = ("intra_node_gb_per_s", "inter_node_gb_per_s")
LLAMA_70B = {"model_type": "llama", "hidden_size": 8192, "num_hidden_layers": 80}
LLAMA_70B |= {"num_attention_heads": 64, "num_key_value_heads": 8, "intermediate_size": 28672}
LLAMA_70B |= {"vocab_size": 128256, "max_position_embeddings": 8192}


@dataclass(frozen=True)
class Prediction:
    run: Row
    time_us: costd.Interval
    # Absent where memory was not reckoned.
    fits: bool | None = None

    @property
    def measured_us(self) -> float:
        return 1e6 * float(self.run["step_s"])


def held_out(path: Path, folder: Path) -> list[Prediction]:
    times = folder / "held_out.csv"
    command = [Path(COSTCTL).with_name("fit_frameworks"), path, times]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS)
    return [
        Prediction(run, costd.Interval(**{key: float(value) for key, value in row.items()}))
        for run, row in zip(read_rows(path), read_rows(times), strict=True)
    ]


def planned(run: Row, folder: Path) -> Prediction:
    keys = {"n_layer": "layers", "n_embd": "hidden", "n_head": "heads", "n_inner": "ffn"}
    keys |= {"vocab_size": "vocab", "n_positions": "seq"}
    config = folder / "config.json"
    config.write_text(json.dumps({"model_type": "gpt2"} | {k: int(run[keys[k]]) for k in keys}))
    per_node = int(run["gpus_per_node"])
    cluster: dict[str, object] = {key: float(run[key]) for key in BANDWIDTHS if run[key]}
    cluster |= {"nodes": -(-int(run["gpus"]) // per_node), "devices_per_node": per_node}
    only: dict[str, int | str] = {key: int(run[key]) for key in SIZES}
    plan = costd.plan(
        config,
        cluster,
        int(run["global_batch"]),
        only=only | {"recompute": run["recompute"]},
        engine="fsdp" if run["zero"] == "3" else "megatron",
        device=run["device"],
        dtype=run["dtype"],
        dims={"seq": int(run["seq"])},
    ).plans[0]
    return Prediction(run, plan.time_us, plan.fits)


def scored(title: str, predictions: list[Prediction]) -> str:
    groups = defaultdict(list)
    for each in predictions:
        groups[each.run["group"]].append(each)
    regrets = [
        min(group, key=lambda each: each.time_us.value).measured_us
        / min(each.measured_us for each in group)
        - 1
        for group in groups.values()
        if len(group) > 1
    ]
    error = statistics.fmean(abs(e.time_us.value / e.measured_us - 1) for e in predictions)
    held = statistics.fmean(e.time_us.low <= e.measured_us <= e.time_us.high for e in predictions)
    ranks = [percent(statistics.fmean(regrets)), percent(max(regrets))] if regrets else ["-", "-"]
    too_big = sum(each.fits is False for each in predictions)
    cells = [title, str(len(predictions)), percent(error), percent(held), *ranks]
    return f"| {' | '.join(cells)} | {'-' if predictions[0].fits is None else too_big} |"


def print_table(title: str, predictions: list[Prediction]) -> None:
    print(f"\n{title}\n")
    print("| runs | count | mean error | interval held | first plan behind | at worst | too big |")
    for source in sorted({each.run["source"] for each in predictions}):
        print(scored(source, [each for each in predictions if each.run["source"] == source]))
    print(scored("all", predictions), flush=True)


def time_searches(folder: Path) -> None:
    config, cluster = folder / "llama.json", folder / "cluster.json"
    config.write_text(json.dumps(LLAMA_70B))
    cluster.write_text(json.dumps({"device": "h100-sxm", "nodes": 128, "devices_per_node": 8}))
    for batch, attention in ((2048, "unfused"), (2048, "flash"), (3072, "flash")):
        command = [str(COSTCTL), "--db", f"{folder}/search.db", "--json", "plan", str(config)]
        command += ["--dim", "seq=4096", "--cluster", str(cluster), "--global-batch", str(batch)]
        command += ["--only", f"attention={attention}"]
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            done = subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT_SECONDS)
            seconds.append(time.perf_counter() - start)
        searched = json.loads(done.stdout)["searched"]
        print(
            f"70B on 1,024 GPUs, batch {batch}, {attention}: {searched} plans in "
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
    runs = data / "parallel/runs.csv"
    with tempfile.TemporaryDirectory() as name, costd.connect(db=Path(name, "store.db")):
        folder = Path(name)
        time_searches(folder)
        print_table("Each group held out", held_out(runs, folder))
        print_table("As shipped", [planned(run, folder) for run in read_rows(runs)])
        costd.import_records(*(data / "gpu_ops").glob("*.csv"))
        print_table("With public op records", [planned(run, folder) for run in read_rows(runs)])
        score_collectives("by formula", data / "nccl/allreduce_a100.csv")
        costd.import_records(data / "nccl/old_all_reduce_a100_1x8.log")
        score_collectives("with another site's log of 8 ranks", data / "nccl/allreduce_a100.csv")


if __name__ == "__main__":
    main()
