"""How often the 90% interval of one `costctl measure` holds the value of another.

Models are measured in turn, round after round, each time in a new process with an empty store.
Each measurement is paired with the same model's in the next round.

    scripts/python benchmarks/interval_coverage.py demo resnet50 'bert.onnx --dim seq=128'
"""

import argparse
import itertools
import shlex
import statistics
import tempfile
from pathlib import Path
from typing import Any

from capped import COSTCTL, run_capped


def measure(arguments: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store.db")
        return run_capped([COSTCTL, "--db", store, "--json", "measure", *shlex.split(arguments)])


def share_held(pairs: list[tuple[Any, Any]]) -> str:
    held = sum(
        a["time_us"]["low"] <= b["time_us"]["value"] <= a["time_us"]["high"] for a, b in pairs
    )
    return f"{held / len(pairs):.0%}"


def row(name: str, pairs: list[tuple[Any, Any]]) -> str:
    op_pairs = [pair for a, b in pairs for pair in zip(a["ops"], b["ops"], strict=True)]
    gaps = [abs(b["time_us"]["value"] / a["time_us"]["value"] - 1) for a, b in pairs]
    widths = [a["time_us"]["high"] / a["time_us"]["value"] - 1 for a, _ in pairs]
    sums = [abs(a["op_sum_ratio"] - 1) for a, _ in pairs]
    return (
        f"| {name} | {len(pairs)} | {statistics.median(gaps):.1%} "
        f"| {statistics.median(widths):.0%} | {share_held(pairs)} "
        f"| {share_held(op_pairs)} | {max(sums):.1%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", help="each a model with its flags, quoted")
    parser.add_argument("--pairs", type=int, default=25, help="for each model")
    args = parser.parse_args()

    rounds = [[measure(model) for model in args.models] for _ in range(args.pairs + 1)]
    by_model = [list(itertools.pairwise(reports)) for reports in zip(*rounds, strict=True)]
    print(
        "| model | pairs | median gap | median half-width | totals held | ops held | worst op sum |"
    )
    print("|---|---|---|---|---|---|---|")
    for pairs in by_model:
        print(row(pairs[0][0]["name"], pairs))
    print(row("all", list(itertools.chain(*by_model))))


if __name__ == "__main__":
    main()
