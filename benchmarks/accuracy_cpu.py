"""The estimator against measurements on this machine: costd's own, and ONNX Runtime's."""

import json
import random
import shutil
import sqlite3
import statistics
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

from engines import Engines
from scores import Score, costctl, percent, score
from workloads import MODELS, Workload

# The truth is the median of this many measurements.
TURNS = 3
CONFIGS = {
    "opt_125m": {"model_type": "opt"},
    "mistral_small": {
        "model_type": "mistral",
        "hidden_size": 512,
        "intermediate_size": 1792,
        "num_hidden_layers": 8,
        "num_attention_heads": 8,
        "num_key_value_heads": 2,
    },
}


@dataclass(frozen=True)
class Case:
    architecture: str
    size: str
    arguments: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.architecture} {self.size}"

    @property
    def trains(self) -> bool:
        return "--train" in self.arguments


def cases(models: Path, data: Path, folder: Path) -> list[Case]:
    """The first of each architecture is its usual size. A `t` marks a training step."""
    found = []

    def add(name: str, path: Path, form: str, sizes: str) -> None:
        for size in sizes.split():
            flags = form.format(*size.removesuffix("t").split("x")).split()
            found.append(Case(name, size, (str(path), *flags, *["--train"] * size.endswith("t"))))

    image, text = "--dim=batch={}", "--dim=batch={} --dim=seq={}"
    for name, form, sizes in [
        ("resnet50", image, "1 2 4 8 2t"),
        ("mobilenet_v2", image, "1 2 4 16 4t"),
        ("efficientnet_b0", image, "1 2 4 8 2t"),
        ("vit_b_16", image, "1 2 3 1t"),
        ("bert_base", text, "1x128 1x32 1x384 4x64 1x64t"),
        ("gpt2", text, "1x128 1x16 1x256 2x96 1x32t"),
        ("llama_135m", text, "1x128 1x24 1x256 4x32 1x32t"),
    ]:
        add(name, data / f"models/{name}.onnx", form, sizes)
    sentences = "--dim=batch_size={} --dim=sequence_length={}"
    add("minilm", models / "minilm.onnx", sentences, "1x128 1x20 1x512 16x48 4x64t")
    for name, sizes in [
        ("ch_PP-OCRv3_det", "1x640x640 1x320x480 2x320x320 1x960x736"),
        ("mobile-zh-det", "1x640x640 1x320x480 2x320x320 1x960x736"),
        ("ch_PP-OCRv4_rec", "1x48x320 1x48x640 6x48x320 3x48x160"),
        ("ch_ppocr_mobile_v2.0_cls", "1x32x100 6x48x192 32x32x100 16x32x100t"),
    ]:
        add(name, data / "data/paddle/models" / name, "--shape=x={}x3x{}x{}", sizes)
    for name, config in CONFIGS.items():
        (folder / f"{name}.json").write_text(json.dumps(config))
        add(name, folder / f"{name}.json", text, "1x128 1x8 2x160 8x16 1x48t")
    return found


def kept(path: Path, make: Callable[[], Any]) -> Any:
    """So that a study which is cut off can go on."""
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def against(name: str, truth: float, estimate: Any, roofline: Any) -> Score:
    peak, bandwidth = roofline["f32_gflops"], roofline["bandwidths"][-1]["gb_per_s"]
    return score(name, truth, estimate, peak * 1e3, bandwidth * 1e3)


def forget_shapes_of(truth: Path, store: Path) -> None:
    """Calibration's sizes are random, so it may meet a tested op's by chance."""
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("ATTACH ? AS truth", (str(truth),))
        database.execute(
            "DELETE FROM main.records WHERE kernel_id IN (SELECT id FROM main.kernels"
            " WHERE (op, inputs) IN (SELECT op, inputs FROM truth.kernels))"
        )


def measure(store: Path, case: Case, turn: int = 0) -> Any:
    path = store.with_name(f"{store.stem} {case.name} {turn}.json")
    return kept(path, lambda: costctl(store, "measure", *case.arguments, "--budget=1"))


def own_engine(every: list[Case], folder: Path, budget: float) -> dict[str, list[Score]]:
    """The truth goes to a store of its own. A workload's measurements lie minutes apart."""
    early, calibrated = folder / "early.db", folder / "calibrated.db"
    kept(folder / "early.json", lambda: costctl(early, "calibrate", f"--budget={budget / 10}"))
    kept(folder / "late.json", lambda: costctl(calibrated, "calibrate", f"--budget={budget}"))
    truths: dict[Case, list[Any]] = {case: [] for case in every}
    for turn in range(TURNS):
        for case in random.Random(turn).sample(every, len(every)):
            truths[case].append(measure(folder / "truth.db", case, turn))
    for store in (early, calibrated):
        forget_shapes_of(folder / "truth.db", store)
    usual = {case.architecture: case for case in reversed(every)}
    for case in usual.values():
        taught = folder / f"{case.architecture}.db"
        if not taught.exists():
            shutil.copyfile(calibrated, taught)
        measure(taught, case)

    results: dict[str, list[Score]] = {}
    memory: list[float] = []
    gaps: list[float] = []
    for case, reports in truths.items():
        times = [report["time_us"]["value"] for report in reports]
        gaps += [abs(first / second - 1) for first, second in permutations(times, 2)]
        stores = {"CPU, after calibration": calibrated, "CPU, after a tenth of it": early}
        stores["CPU, from an empty store"] = folder / "empty.db"
        if case != usual[case.architecture] and not case.trains:
            stores["CPU, a measured model at a new size"] = folder / f"{case.architecture}.db"
        for title, store in stores.items():
            reply = costctl(store, "estimate", *case.arguments)
            each = against(case.name, statistics.median(times), reply, reports[-1]["roofline"])
            results.setdefault(title, []).append(replace(each, repeats=tuple(times)))
            if store == calibrated:
                peak = int(reply["peak_bytes"])
                memory.append(max(abs(peak / int(one["peak_bytes"]) - 1) for one in reports))
    print(
        f"\nOne measurement was {percent(statistics.median(gaps))} from another of its workload at"
        f" the median, and within 10% in {percent(statistics.fmean(g <= 0.1 for g in gaps))}."
        f"\nPeak memory was within 3% in {sum(error <= 0.03 for error in memory)} of"
        f" {len(memory)}, and {percent(max(memory))} off at worst."
    )
    return results


def onnx_runtime(models: Path, python: Path, folder: Path) -> list[Score]:
    """Each model is predicted from the profiles of all the others, and timed with no profiler."""
    engines = Engines(python, folder)
    works = [Workload(models, name, batch) for name in MODELS for batch in (1, 2)]
    profiles = {work: folder / f"profile {work.name} {work.size}.json" for work in works}

    truths = {}
    for work, profile in profiles.items():
        if not profile.exists():
            engines.peer("onnxruntime", work, 0.3, profile=profile)
        timed = partial(engines.peer, "onnxruntime", work, 1.5)
        truths[work] = kept(profile.with_suffix(".time"), timed)
    demo = kept(folder / "demo.json", lambda: costctl(folder / "truth.db", "measure", "demo"))
    scores = []
    for work in works:
        store = folder / f"without {work.name}.db"
        others = [path for other, path in profiles.items() if other.name != work.name]
        costctl(store, "import", *others, "--device=cpu", f"--threads={work.threads}")
        flags = [f"--input={name}={path}" for name, path in work.write_inputs(folder).items()]
        flags += ["--engine=onnxruntime", f"--threads={work.threads}"]
        reply = costctl(store, "estimate", work.onnx, *flags)
        name = f"{work.name} {work.size}"
        scores.append(against(name, truths[work]["time_us"], reply, demo["roofline"]))
    return scores
