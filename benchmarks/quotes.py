"""Quoted time limits and memory, beside what `costctl run --steps` then takes."""

import argparse
import json
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from seeded_model import with_seeded_weights
from served import BIN
from workloads import TEXT_MODELS

STEP_SECONDS = 3


def resident_bytes(pid: int) -> int:
    """Of a process and its children together, as Slurm counts it."""
    total = 0
    with suppress(OSError, IndexError):
        total = 1024 * int(
            Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]
        )
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_bytes(int(child)) for child in children.read_text().split())
    return total


def run_job(words: list[str], steps: int) -> tuple[float, int]:
    """Its seconds and its peak memory, with an empty store as on a node of a cluster."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--steps", str(steps), "--db", f"{folder}/store.db", "--output-dir", folder]
        start, peak = time.monotonic(), 0
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            [BIN / "costctl", "run", *words, *flags], stdout=quiet, stderr=quiet
        ) as job:
            while job.poll() is None:
                peak = max(peak, resident_bytes(job.pid))
                time.sleep(0.02)
        if job.returncode != 0:
            raise RuntimeError(f"costctl run {' '.join(words)} failed")
        return time.monotonic() - start, peak


def compare(name: str, words: list[str], store: Path) -> None:
    def ask(*more: str) -> str:
        command = [str(BIN / "costctl"), "--db", str(store), "--json", *more, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    steps = round(
        STEP_SECONDS * 1e6 / json.loads(ask("measure", "--budget", "1"))["time_us"]["value"]
    )
    steps = max(steps, 1)
    quote = json.loads(ask("estimate", "--steps", str(steps)))["quotes"][0]
    start_seconds = run_job(words, 1)[0] - quote["step_us"]["value"] / 1e6
    seconds, peak = run_job(words, steps)
    print(
        f"| {name} | {quote['startup_us']['value'] / 1e6:.2f} | {start_seconds:.2f} | "
        f"{quote['time_limit_seconds']:.1f} | {seconds:.1f} | "
        f"{int(quote['host_memory_bytes']) / 1e6:.0f} | {peak / 1e6:.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the test data")
    args = parser.parse_args()
    print("| model | start-up, s | seen | time limit, s | seen | memory, MB | seen |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store.db")
        compare("demo", ["demo"], store)
        compare("resnet50, training", ["resnet50", "--train", "--dim", "batch=4"], store)
        for path in sorted((args.data / "models").glob("*.onnx")):
            model = with_seeded_weights(path, Path(folder))
            dims = ["--dim", "seq=128"] if path.stem in TEXT_MODELS else []
            compare(path.stem, [str(model), *dims], store)


if __name__ == "__main__":
    main()
