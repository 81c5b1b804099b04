"""costctl plan. benchmarks/plans.py holds its times against real runs."""

import csv
import itertools
import json
import re
import shlex

import numpy as np
import pytest

from harness import cluster_file, json_file, make_model, node, save
from planner import ALONE, HEADS, LAYERS, SEQ, WIDTH, WORDS, time_of


def test_a_search_ranks_whole_plans(planner):
    reply = planner.reply()
    plans = reply["plans"]
    assert len(plans) == 100 < reply["fitting"] <= reply["searched"]
    expected = [plan["expected_us"] for plan in plans]
    assert expected == sorted(expected)
    flops = 6 * planner.costctl.inspect(*planner.model)["macs"] * 64
    for plan in plans:
        assert plan["dp"] * plan["tp"] * plan["pp"] == 16
        assert plan["dp"] * plan["micro_batch"] * int(plan["micro_batches"]) == 64
        assert (sum(plan["layers"]), len(plan["layers"])) == (12, plan["pp"] * plan["interleave"])
        assert plan["time_us"]["low"] < time_of(plan) < plan["time_us"]["high"]
        assert time_of(plan) <= plan["expected_us"]
        assert plan["allocated_bytes"] + plan["memory"]["reserve_bytes"] == pytest.approx(
            plan["peak_bytes"], abs=2
        )
        parts = plan["compute_us"] + plan["communication_us"] + plan["bubble_us"]
        assert parts == pytest.approx(time_of(plan))
        assert plan["tokens_per_second"]["value"] == pytest.approx(64e6 * SEQ / time_of(plan))
        assert plan["mfu"] == pytest.approx(flops / time_of(plan) / 16 / 312e6)
        assert plan["peak_bytes"] == pytest.approx(sum(plan["memory"].values()), abs=5)
    marks = [plan["too_close_to_call"] for plan in plans]
    assert marks[1:] == sorted(marks[1:], reverse=True)
    assert (marks[0], marks[-1]) == (False, False)
    # Frozen layers have nothing to recompute, so these two are as quick.
    frozen = ("--engine", "megatron", "--freeze", LAYERS)
    twins = planner.reply(*frozen, dp=1, tp=1, pp=1, micro_batch=1)["plans"]
    assert [plan["too_close_to_call"] for plan in twins] == [False, True]


def test_what_a_search_skips_is_no_better(planner):
    best = planner.reply("--top", 5)["plans"]
    assert best == planner.reply("--top", 0)["plans"][:5]
    for size in (1, 2, 4, 8, 16, 32, 64):
        (first,) = planner.reply("--top", 1, micro_batch=size)["plans"]
        assert first["expected_us"] >= best[0]["expected_us"]
    pins = {key: best[3][key] for key in ALONE}
    assert time_of(planner.one(**pins)) == time_of(best[3])


def test_states_follow_the_zero_papers_arithmetic(planner):
    count = planner.costctl.inspect(*planner.model)["param_count"]
    memory = [planner.one(dp=16, zero=zero)["memory"] for zero in range(4)]
    keys = ("weight_bytes", "gradient_bytes", "optimizer_bytes")
    assert [memory[0][key] / count for key in keys] == [2, 4, 12]
    assert [memory[1][key] / count for key in keys] == [2, 4, 12 / 16]
    # Beside its share, a device holds the largest layer whole.
    table = (WORDS + SEQ) * WIDTH
    assert memory[2]["gradient_bytes"] == 4 * count / 16 + 2 * table
    assert memory[3]["weight_bytes"] == 2 * count / 16 + 2 * 2 * table
    # FSDP makes its halves from the master weights as it gathers them.
    assert planner.one("--engine", "fsdp", dp=16, zero=3)["memory"]["weight_bytes"] == 2 * 2 * table
    assert planner.one("--optimizer", "sgd")["memory"]["optimizer_bytes"] == 4 * count


# Korthikanti et al., "Reducing Activation Recomputation in Large Transformer Models", table 2.
@pytest.mark.parametrize(
    ("pins", "bytes_for_each_element"),
    [
        ({}, 34 + 5 * HEADS * SEQ / WIDTH),
        ({"tp": 4}, 10 + 24 / 4 + 5 * HEADS * SEQ / WIDTH / 4),
        ({"tp": 4, "sequence_parallel": 1}, (34 + 5 * HEADS * SEQ / WIDTH) / 4),
        ({"tp": 4, "recompute": "selective"}, 10 + 24 / 4),
        ({"tp": 4, "recompute": "selective", "sequence_parallel": 1}, 34 / 4),
        ({"attention": "flash"}, 34),
        ({"attention": "flash", "tp": 4}, 10 + 24 / 4),
        ({"attention": "flash", "tp": 4, "sequence_parallel": 1}, 34 / 4),
        ({"tp": 4, "recompute": "full"}, 2),
    ],
)
def test_a_layer_keeps_the_published_activations(planner, pins, bytes_for_each_element):
    pins = {"attention": "unfused"} | pins
    sizes = []
    for layers in (LAYERS, LAYERS + 1):
        planner.model = planner.gpt(layers)
        sizes.append(planner.one(micro_batch=2, **pins)["memory"]["activation_bytes"])
    assert sizes[1] - sizes[0] == bytes_for_each_element * 2 * SEQ * WIDTH


def test_each_choice_costs_what_it_should(planner):
    def plan(**pins):
        return planner.one(**{"dp": 2, "tp": 2, "pp": 4, "micro_batch": 4} | pins)

    plain, gpipe, interleaved = plan(), plan(schedule="gpipe"), plan(interleave=3)
    assert gpipe["memory"]["activation_bytes"] > 1.8 * plain["memory"]["activation_bytes"]
    # A third of the compute fills the pipeline, and the sends of 3 of its 8 micro-batches.
    sends = interleaved["bubble_us"] - plain["bubble_us"] / 3
    assert 0 < sends < 3 / 8 * interleaved["communication_us"]
    assert interleaved["communication_us"] > plain["communication_us"]
    assert time_of(plain) < time_of(plan(recompute="selective")) < time_of(plan(recompute="full"))
    assert plan(overlap=1)["communication_us"] < plain["communication_us"]
    # The last stage has the head too.
    balanced = plan(balance=1)
    assert (plain["layers"], balanced["layers"][-1] < 3) == ([3, 3, 3, 3], True)
    assert len(plan(dp=1, pp=5)["layers"]) == 5
    assert time_of(planner.one(tp=16)) > time_of(planner.one(tp=8))
    quick = time_of(planner.one(dp=16))
    planner.cluster = cluster_file(planner.costctl.folder, inter_node_gb_per_s=1)
    assert time_of(planner.one(dp=16)) > 1.5 * quick


def test_it_moves_with_the_records_of_a_device_that_has_no_runs(planner, costctl):
    spec = {"id": "new", "tflops": {"f32": 50, "bf16": 500}, "memory_gb_per_s": 3000}
    spec |= {"memory_gib": 96, "units": 120, "l2_mib": 50}
    costctl("import", json_file(costctl.folder / "spec.json", **spec))
    known, before = planner.one(micro_batch=8), planner.one("--device", "new", micro_batch=8)
    assert time_of(before) < time_of(known)
    assert before["time_us"]["high"] / time_of(before) > known["time_us"]["high"] / time_of(known)
    records = costctl.folder / "slow.csv"
    with records.open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["device", "engine", "op", "dtype", "inputs", "attrs", "time_us"])
        for m, k, n in itertools.product((2048, 4096, 8192), repeat=3):
            shapes = f"{m}x{k};{k}x{n}"
            writer.writerow(["new", "pytorch", "MatMul", "bf16", shapes, "", 2 * m * k * n / 50e6])
    costctl("import", records)
    assert time_of(planner.one("--device", "new", micro_batch=8)) > 3 * time_of(before)


@pytest.mark.parametrize(
    ("only", "constraint"),
    [
        ({"tp": 3}, "tp=3 does not divide the 16 heads of 'layers.0.attention"),
        ({"tp": 32}, "tp=32 does not divide the 16 heads"),
        ({"pp": 16}, "need 16 layers, and the model has 12"),
        ({"dp": 5}, "is 5 devices, and the cluster has 16"),
        ({"dp": 8, "tp": 2, "pp": 2}, "is 32 devices, and the cluster has 16"),
        ({"dp": 16, "micro_batch": 3}, "64 does not split into dp=16 replicas with micro_batch=3"),
        ({"pp": 1, "interleave": 2}, "needs a 1F1B pipeline"),
        ({"dp": 4, "pp": 4, "micro_batch": 8, "interleave": 3}, "a multiple of pp=4 micro-batches"),
    ],
)
def test_an_impossible_request_names_what_would_work(planner, only, constraint):
    message = planner.error(**only)
    assert constraint in message
    nearest = dict(pin.split("=") for pin in re.findall(r"\w+=\d+", message.split("--only")[1]))
    assert nearest.keys() == only.keys()
    assert planner.reply(**nearest)["plans"]
    for batch in re.findall(r"\d+", message.partition("--global-batch")[2]):
        assert planner.reply(batch=batch, **only)["plans"]


def test_a_batch_that_no_plan_splits(planner):
    assert "--global-batch 96 or 112" in planner.error("--engine", "fsdp", batch=100)


def test_when_nothing_fits(planner):
    planner.model = planner.gpt(48, 12288, 96)
    message = planner.error()
    assert re.search(r"no plan fits.* needs [\d.]+ GB of a device's 85.0 GB", message)
    (pinned,) = planner.reply(**ALONE | {"dp": 16})["plans"]
    assert (pinned["fits"], time_of(pinned) > 0) == (False, True)
    assert "for the optimizer" in pinned["why_not"]
    gpus = int(re.findall(r"with --gpus (\d+)", message)[0])
    batch = re.findall(r"--global-batch (\d+)", message) or [64]
    assert planner.reply("--gpus", gpus, batch=batch[0])["plans"][0]["fits"]
    planner.cluster = cluster_file(planner.costctl.folder, gpus // 8)
    assert planner.reply(batch=batch[0])["plans"][0]["fits"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--only", "tensor=2"), "one of the keys dp, tp"),
        (("--only", "tp=2,tp=4"), "given twice"),
        (("--only", "tp=0"), "tp is 0"),
        (("--only", "zero=4"), "0, 1, 2 or 3"),
        (("--only", "recompute=some"), "none, selective or full"),
        (("--only", "sequence_parallel=2"), "0 or 1"),
        (("--only", "cp=0"), "cp is 0"),
        (("--only", "cp=2,attention=unfused"), "needs attention=flash"),
        (("--only", "ep=2000000"), "from 1 to 1048576"),
        (("--only", "shard=99999999999"), "below 2^31"),
        (("--only", "context=star"), "ring or all_to_all"),
        (("--only", "imbalance=0.9"), "from 1 to 64"),
        (("--only", "imbalance=some"), "as in 1.3"),
        (("--only", "offload=cpu"), "0 or 1"),
        (("--engine", "vllm"), "use --engine megatron, nemo, fsdp"),
        (("--format", "slurm"), "torchtitan, megatron, deepspeed or paddle"),
        (("--device", "cpu"), "has no spec"),
    ],
)
def test_bad_flags(planner, flags, message):
    assert message in planner.error(*flags)


def test_settings_and_trace(planner, costctl):
    pins = ALONE | {"dp": 2, "tp": 2, "pp": 4, "micro_batch": 4, "zero": 1, "recompute": "full"}

    def settings(name, **more):
        return costctl(*planner.words("--format", name, **pins | more)).stdout

    flags = " ".join(shlex.split(settings("megatron", interleave=3).replace("\\\n", "")))
    assert "--tensor-model-parallel-size 2 --pipeline-model-parallel-size 4" in flags
    assert "--num-layers-per-virtual-pipeline-stage 1" in flags
    assert re.search(r'layout "Et\*\d(\|t\*\d){3}L"', settings("megatron", balance=1))
    config = json.loads(settings("deepspeed", tp=1))
    accumulated = config["train_micro_batch_size_per_gpu"] * config["gradient_accumulation_steps"]
    assert (config["train_batch_size"], config["zero_optimization"]["stage"]) == (
        2 * accumulated,
        1,
    )
    paddle = settings("paddle", recompute="none")
    assert np.prod(list(json.loads(paddle)["hybrid_configs"].values())) == 16

    plan = planner.one("--trace", costctl.folder / "trace.json", **pins)
    events = json.loads((costctl.folder / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert sum(each["name"] == "backward" for each in slices) == 4 * 8
    assert max(each["ts"] + each["dur"] for each in slices) == pytest.approx(time_of(plan), 1e-6)
    for stage in range(1, 5):
        own = [each for each in slices if each["tid"] == stage]
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(own))
    text = costctl(*planner.words(**pins)).stdout
    assert re.search(r"\n +1 +2 +2 +4 +4 +1 +1 +full +0 ", text)


def test_any_graph_has_data_and_pipeline_plans(planner, costctl):
    planner.model = ("resnet50",)
    plan = planner.one(dp=4, pp=4, micro_batch=8)
    assert ("tokens_per_second" in plan, len(plan["layers"])) == (False, 4)
    count = costctl.inspect("resnet50")["param_count"]
    assert planner.one()["memory"]["weight_bytes"] == pytest.approx(2 * count, 0.005)
    nodes = [node("Conv", "x,w", "a"), node("Relu", "a", "b"), node("Conv", "b,v")]
    weights = {name: np.ones((8, 8, 1, 1), np.float32) for name in "wv"}
    planner.model = (
        save(make_model(nodes, {"x": [2, 8, 4, 4]}, weights), costctl.folder / "m.onnx"),
    )
    assert {(each["micro_batch"], each["tp"]) for each in planner.reply()["plans"]} == {(2, 1)}
    assert "reach none" in planner.error(tp=2)
    assert "fixes its batch" in planner.error(micro_batch=4)


@pytest.mark.parametrize("name", ["bert_base", "gpt2", "llama_135m", "vit_b_16"])
def test_exported_transformers_have_tensor_plans(planner, test_data, name):
    planner.model = (
        test_data / f"models/{name}.onnx",
        *(() if "vit" in name else ("--dim", "seq=96")),
    )
    whole, cut = (planner.one(tp=tp, sequence_parallel=int("vit" not in name)) for tp in (1, 3))
    assert 1 / 3 <= cut["memory"]["weight_bytes"] / whole["memory"]["weight_bytes"] < 0.36
    assert sum(planner.one(pp=2)["layers"]) == (30 if "llama" in name else 12)


def test_a_norm_with_no_scale_of_its_own(planner, costctl):
    nodes = [node("MatMul", "x,w", "h"), node("Pow", "h,two", "p")]
    nodes += [node("ReduceMean", "p,last", "m"), node("Add", "m,tiny", "a"), node("Sqrt", "a", "s")]
    nodes += [node("Div", "h,s", "n"), node("MatMul", "n,w")]
    weights = {"w": np.ones((64, 64), np.float32), "last": np.array([-1])}
    weights |= {"two": np.float32(2), "tiny": np.float32(1e-6)}
    planner.model = (save(make_model(nodes, {"x": ["n", 64]}, weights), costctl.folder / "m.onnx"),)
    assert planner.one()["memory"]["weight_bytes"] == 2 * 64 * 64


def test_a_batch_dimension_is_not_taken_silently(planner):
    def mentions(*flags):
        return any("micro_batch=N" in notice for notice in planner.reply(*flags)["notices"])

    assert mentions("--dim", "batch=4")
    assert not mentions()
