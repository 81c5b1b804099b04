"""The daemon's speed and memory on loopback, with a usual store and with a million records."""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from served import BIN, Served

PARTS = ("queries", "ops", "soak")
DEVICE = "t4"
MILLION = 1_000_000


def grown(row: dict[str, str], extra: int) -> dict[str, str]:
    """Another kernel, with more rows or a larger batch, and a time in proportion."""
    shapes = [shape.split("x") for shape in row["inputs"].split(";")]
    size = int(shapes[0][0])
    for shape in shapes[:1] if row["op"] in ("Gemm", "Conv") else shapes:
        if shape[0] == str(size) and len(shape) == len(shapes[0]):
            shape[0] = str(size + extra)
    inputs = ";".join("x".join(shape) for shape in shapes)
    return row | {"inputs": inputs, "time_us": str(float(row["time_us"]) * (1 + extra / size))}


def fill(store: Path, data: Path, records: int) -> None:
    """With the public GPU records, and made-up ones beside them until there are that many."""
    files = sorted((data / "data/gpu_ops").glob("*.csv"))
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    with Served(store) as daemon:
        count, extra = daemon.ask("import", *files)["imported"], 0
        while count < records:
            extra += 1
            more = store.with_suffix(".csv")
            with more.open("w", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                writer.writeheader()
                writer.writerows(grown(row, extra) for row in rows[: records - count])
            count += daemon.ask("import", more)["imported"]
        daemon.ask("calibrate", "--budget", 20)
        daemon.ask("measure", "resnet50")
        daemon.ask("programs", "register", "model", "resnet50")


def load(daemon: Served, *words: object) -> list[str]:
    return [str(word) for word in (BIN / "service_load", daemon.address, *words)]


def run_load(daemon: Served, *words: object) -> Any:
    return json.loads(subprocess.check_output(load(daemon, *words)))


def ask_about_all(daemon: Served) -> None:
    """So that every target's records are in memory, and fitted."""
    for device in daemon.ask("devices")["stored_devices"]:
        for engine, dtype in (("pytorch", "f32"), ("trtllm", "bf16")):
            flags = ("--device", device["fingerprint"], "--engine", engine, "--dtype", dtype)
            # Some devices have no bf16.
            subprocess.run(
                daemon.command("estimate", "@model", "--train", *flags), capture_output=True
            )


def show_queries(daemon: Served) -> None:
    times, rates = run_load(daemon, "latency", DEVICE), run_load(daemon, "throughput", DEVICE)
    (median, tail), rate = times.pop("Ping"), rates["Ping"]
    print("\n| call | median | 99th percentile | throughput |\n|---|---|---|---|")
    print(f"| Ping | {median:.0f} us | {tail:.0f} us | {rate:,.0f} a second |")
    for name, (its_median, its_tail) in times.items():
        ratios = (its_median / median, its_tail / tail, rates[name] / rate)
        print(f"| {name} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |")


def show_new_ops(daemon: Served) -> None:
    targets = {
        "a GPU with records": (DEVICE, "f32"),
        "this CPU, calibrated": ("cpu", "f32"),
        "a GPU with none, from three others' records": ("l4", "f32"),
    }
    rates: dict[str, list[tuple[float, float]]] = {name: [] for name in targets}
    for seed in range(4):
        for name, target in targets.items():
            before = daemon.cpu_seconds()
            result = run_load(daemon, "new-ops", *target, seed)
            spent = daemon.cpu_seconds() - before
            rates[name].append((result["ops"] / spent, result["ops"] / result["seconds"]))
    print("\n| new ops on | a second of the daemon's CPU | range | a second, at one client |")
    print("|---|---|---|---|")
    for name, (_first, *rounds) in rates.items():
        per_core, seen = zip(*rounds, strict=True)
        print(
            f"| {name} | {statistics.median(per_core):,.0f} | {min(per_core):,.0f} to "
            f"{max(per_core):,.0f} | {statistics.median(seen):,.0f} |"
        )


def soak(daemon: Served, seconds: float) -> bool:
    clients = subprocess.Popen(load(daemon, "soak", DEVICE, seconds), stdout=subprocess.PIPE)
    sizes, heaps, measured = [], [], 0
    while clients.poll() is None:
        measuring = subprocess.Popen(
            daemon.command("jobs", "submit", "resnet50", "--wait"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while measuring.poll() is None:
            time.sleep(0.25)
            sizes.append(daemon.megabytes())
            heaps.append(daemon.heap_megabytes())
        if measuring.returncode != 0:
            raise RuntimeError("a measurement failed")
        measured += 1
    result = json.loads(clients.communicate()[0])
    tenth = len(sizes) // 10
    print(
        f"\n64 clients for {seconds:.0f} s, beside {measured} measurements: {result['calls']:,.0f} "
        f"calls, {result['failures']} failed, the slowest in {result['slowest_us'] / 1000:.0f} ms."
    )
    for name, series in (("Resident", sizes), ("Allocated", heaps)):
        medians = [statistics.median(series[i * tenth : (i + 1) * tenth]) for i in range(10)]
        print(f"{name} in each tenth, in MB:", " ".join(f"{size:.0f}" for size in medians))
    return bool(result["failures"] == 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the test data")
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--million", action="store_true", help="with that many records")
    parser.add_argument("--soak-seconds", type=float, default=600)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the stores")
    args = parser.parse_args()
    parts = args.parts or PARTS
    with tempfile.TemporaryDirectory() as temporary:
        store = (args.keep or Path(temporary)) / ("million.db" if args.million else "usual.db")
        store.parent.mkdir(parents=True, exist_ok=True)
        if not store.exists():
            fill(store, args.data, MILLION if args.million else 0)
        with Served(store) as daemon:
            start = time.monotonic()
            daemon.ask("estimate", "@model", "--device", DEVICE)
            first = time.monotonic() - start
            print(
                f"{int(daemon.ask('db', 'check')['record_count']):,} records. Listening after "
                f"{daemon.startup_seconds:.2f} s, and a GPU's first estimate {first:.2f} s later."
            )
            ask_about_all(daemon)
            if "queries" in parts:
                show_queries(daemon)
            if "ops" in parts:
                show_new_ops(daemon)
            sound = "soak" not in parts or soak(daemon, args.soak_seconds)
            print(
                f"\nWith every device in use, it held at most {daemon.megabytes('VmHWM'):.0f} MB."
            )
    raise SystemExit(0 if sound else 1)


if __name__ == "__main__":
    main()
