"""Measures models in costd's own engine on this machine's first GPU, for the priors.

It writes costd_ops.csv and costd_runs.csv, which `costctl import` reads.
"""

import argparse
import csv
import sys
import tempfile
from pathlib import Path

from gpu_programs import HERE, CheckError, Programs

# A model, its dtype, batch and length, and whether it trains. The first are the most wanted.
WORKLOADS = [
    ("resnet50", "bf16", 64, 0, False),
    ("bert-110m", "bf16", 16, 512, False),
    ("llama-135m", "bf16", 4, 1024, False),
    ("gpt2-124m", "bf16", 8, 512, True),
    ("resnet50", "f32", 16, 0, False),
    ("resnet50", "f16", 32, 0, True),
    ("gpt2-124m", "f32", 4, 256, False),
    ("qwen2-0.5b", "bf16", 1, 2048, False),
    ("bert-110m", "tf32", 8, 128, True),
    ("llama-135m", "bf16", 2, 512, True),
    ("resnet50", "f16", 2, 0, False),
    ("bert-340m", "f16", 1, 256, False),
    ("resnet50", "tf32", 128, 0, False),
    ("gpt2-124m", "f16", 1, 64, False),
    ("bert-110m", "f32", 2, 64, True),
    ("llama-135m", "f32", 1, 128, False),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path())
    parser.add_argument("--seconds", type=float, default=180)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        (arguments.output / "costd_runs.csv").open("w", newline="") as file,
        (arguments.output / "costd_runs.jsonl").open("w") as log,
    ):
        programs = Programs(Path(folder), arguments.seconds, log)
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["model", "device", "engine", "mode", "dtype", "batch", "dims", "time_us"])
        for model, dtype, batch, length, trains in WORKLOADS:
            dims = f"seq={length}" if length else ""
            source = [HERE / "models" / f"{model}.json", f"--dim={dims}"] if length else [model]
            flags = [f"--dtype={dtype}", f"--dim=batch={batch}", *["--train"] * trains]
            try:
                report = programs.measure(*source, *flags)
            except CheckError as error:
                print(f"{model} {' '.join(flags)}: {error}", file=sys.stderr)
                continue
            mode, time_us = "train" if trains else "infer", round(report["time_us"]["value"], 1)
            table.writerow([model, report["device"], "costd", mode, dtype, batch, dims, time_us])
        programs.deadline += 10
        programs.costctl("export", "--output", arguments.output / "costd_ops.csv")


if __name__ == "__main__":
    main()
