"""Times kernels and whole steps in PyTorch on this machine's first GPU, for the priors.

It writes ops.csv and runs.csv, which `costctl import` reads.
"""

import argparse
import csv
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import torch

from gpu_ops import Row, op_rounds
from gpu_runs import image_rounds, language_rounds, release

# Each part's rounds, and its file.
PARTS: dict[str, tuple[Any, str]] = {
    "ops": (op_rounds, "ops.csv"),
    "image": (image_rounds, "runs.csv"),
    "language": (language_rounds, "runs.csv"),
}
WORKERS = min(os.cpu_count() or 1, 8)


class Job(Protocol):
    def warm_up(self) -> None: ...
    def time(self) -> Iterator[Row]: ...


def start_worker() -> None:
    torch.set_num_threads(1)


def warm_up(job: Job) -> None:
    try:
        job.warm_up()
    except torch.OutOfMemoryError:
        print(f"{job} had no room beside the others", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    release()


def rows_of(job: Job) -> list[Row]:
    version = torch.__version__.split("+")[0]
    stack = {"device": torch.cuda.get_device_name(), "engine": "pytorch", "engine_version": version}
    rows = []
    try:
        for row in job.time():
            rows.append(stack | row)
    except Exception:
        print(f"{job} failed: {traceback.format_exc(-3)}", file=sys.stderr)
    release()
    return rows


def is_tuned(row: Row) -> bool:
    """A CSV of runs cannot say this, so `import` would take the row for a plain step."""
    return bool(row.get("lora") or row.get("recompute"))


def write(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        columns = list(dict.fromkeys(column for row in rows for column in row))
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path())
    for part in PARTS:
        parser.add_argument(f"--{part}", type=float, default=180, metavar="SECONDS")
    arguments = parser.parse_args()
    # The libraries choose and compile their kernels on the host, and keep them in the process. So
    # all workers warm up at once, and then each has the GPU to itself.
    context = multiprocessing.get_context("spawn")
    workers = [ProcessPoolExecutor(1, context, start_worker) for _ in range(WORKERS)]
    tables: dict[str, list[Row]] = {}
    for part, (rounds, name) in PARTS.items():
        start, rows = time.monotonic(), tables.setdefault(name, [])
        for jobs in rounds(WORKERS):
            if time.monotonic() - start >= getattr(arguments, part):
                break
            pairs = list(zip(workers, jobs, strict=False))
            for warming in [worker.submit(warm_up, job) for worker, job in pairs]:
                warming.result()
            for worker, job in pairs:
                rows += worker.submit(rows_of, job).result()
            write(arguments.output / name, [row for row in rows if not is_tuned(row)])
            if tuned := [row for row in rows if is_tuned(row)]:
                write(arguments.output / "tuned_runs.csv", tuned)
            print(f"{part}: {len(rows)} rows after {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
