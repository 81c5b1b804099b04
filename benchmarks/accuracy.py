"""Shows how far estimates are from measurements that the estimator has not seen.

The last two columns are the median errors of two baselines: FLOPs over the device's peak, and each
kernel's roofline.

    scripts/benchmark accuracy [PART...] [FLAGS]
"""

import argparse
import tempfile
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

import accuracy_cpu
import accuracy_gpu
from capped import table
from scores import TITLES, Score, grouped, mean_row, row

PARTS = ["cpu", "onnxruntime", "shapes", "devices", "models"]


def plot(panels: dict[str, list[Score]], path: Path) -> None:
    matplotlib.rcParams["font.size"] = 8
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(3.2 * columns, 3.2 * rows), layout="constrained")
    for index, (title, scores) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        shown = scores[:: len(scores) // 3000 + 1]
        measured = [each.measured / 1000 for each in shown]
        ends = [min(measured) / 2, max(measured) * 2]
        axes.plot(ends, ends, color="0.5", linewidth=0.6)
        many = len(shown) > 200
        if not many:
            lows, highs = [e.low / 1000 for e in shown], [e.high / 1000 for e in shown]
            axes.vlines(measured, lows, highs, linewidth=0.6)
        predicted = [each.predicted / 1000 for each in shown]
        axes.scatter(measured, predicted, 2 if many else 9, linewidths=0, alpha=0.5 if many else 1)
        axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, title=title)
        axes.set(xlabel="measured, ms", ylabel="predicted, ms")
    figure.savefig(path, dpi=100, metadata={"Software": None})


def first_part(each: Score) -> str:
    return each.name.partition("/")[0]


def run(args: argparse.Namespace, folder: Path, scratch: Path) -> dict[str, list[Score]]:
    """Prints the tables, and returns what to plot."""
    panels: dict[str, list[Score]] = {}
    rows = []
    if "cpu" in args.parts:
        cases = accuracy_cpu.cases(args.folder, args.data, folder)
        results = accuracy_cpu.own_engine(cases, folder, args.budget)
        rows += [row(title, scores) for title, scores in results.items()]
        panels |= {
            title: results[title]
            for title in results
            if "tenth" not in title and "empty" not in title
        }
    if "onnxruntime" in args.parts:
        scores = panels["ONNX Runtime, a new model"] = accuracy_cpu.onnx_runtime(
            args.folder, args.python, folder
        )
        rows.append(row("ONNX Runtime, a new model", scores))
    if "shapes" in args.parts:
        scores = panels["GPU ops, shapes held out"] = accuracy_gpu.shapes_held_out(
            args.data, scratch, args.seed
        )
        rows.append(row("GPU ops, shapes held out", scores))
        by_op = grouped(scores, lambda each: each.name.partition("/")[2])
        table(TITLES, (row(op, own) for op, own in by_op.items()))
    if "devices" in args.parts:
        scores = panels["GPU ops, the device held out"] = accuracy_gpu.devices_held_out(
            args.data, scratch, args.seed
        )
        by_device = grouped(scores, first_part)
        rows.append(mean_row("GPU ops, the device held out", [*by_device.values()]))
        table(TITLES, (row(device, own) for device, own in by_device.items()))
    if "models" in args.parts:
        kinds = grouped(accuracy_gpu.models(args.data, scratch, True), first_part)
        rows += [row(f"GPU models, {kind}", own) for kind, own in kinds.items()]
        panels["GPU models, eager"] = kinds["eager"]
        alone = grouped(accuracy_gpu.models(args.data, scratch, False), first_part)
        rows.append(row("GPU models, eager, from an empty store", alone["eager"]))
    table(TITLES, rows)
    for title, scores in panels.items() if args.list else ():
        if len(scores) <= 200:
            table(
                [title, "measured, ms", "predicted over measured", "half-width"],
                (
                    [
                        e.name,
                        f"{e.measured / 1000:.4g}",
                        f"{e.predicted / e.measured:.2f}",
                        f"{e.half_width:.0%}",
                    ]
                    for e in sorted(scores, key=lambda each: each.name)
                ),
            )
    return panels


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="as workloads.py writes it")
    parser.add_argument("python", type=Path, help="of an environment with the peers")
    parser.add_argument("data", type=Path, help="the test data")
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--budget", type=float, default=300, help="for calibration")
    parser.add_argument("--seed", type=int, default=0, help="picks what is held out")
    parser.add_argument("--keep", type=Path, help="a folder that keeps this machine's measurements")
    parser.add_argument("--plot", type=Path, help="a .png to write")
    parser.add_argument("--list", action="store_true", help="show each model too")
    args = parser.parse_args()
    args.parts = args.parts or PARTS
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        panels = run(args, folder, Path(scratch))
    if args.plot:
        plot(panels, args.plot)


if __name__ == "__main__":
    main()
