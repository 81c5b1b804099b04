"""Printed settings are the plan that was priced, and a format refuses any other."""

import json
import shlex
import tomllib

import pytest

from planner import ALONE, LLAMA, MIXTRAL, PARAMETERS, state_of

FORMATS = ["megatron", "deepspeed", "paddle", "torchtitan"]


@pytest.fixture
def llama(planner):
    return planner.of(LLAMA, 8192).on(device="h100-sxm")


def printed(planner, name, *flags, **only):
    """The first plan, its text, and its notices as one."""
    reply = planner.reply("--format", name, "--top", 1, *flags, **only)
    (settings,) = (each for each in reply["settings"] if each["format"] == name)
    assert not settings["refusal"]
    return reply["plans"][0], settings["text"], " ".join(settings["notices"])


def flags_in(text):
    flags = {}
    for word in shlex.split(text.replace("\\\n", "")):
        if word.startswith("--"):
            flags[last := word[2:]] = ""
        else:
            flags[last] = f"{flags[last]} {word}".strip()
    return flags


@pytest.mark.parametrize(
    ("name", "flags", "only", "what"),
    [
        ("megatron", (), {"pp": 2, "schedule": "gpipe"}, "schedule=gpipe"),
        ("megatron", (), {"recompute": "per_op"}, "recompute=per_op"),
        ("megatron", (), {"pp": 2, "zero": 3}, "zero=2 or 3 with a pipeline"),
        ("megatron", (), {"compile": 1}, "compile=1"),
        ("megatron", ("--dtype", "f8"), {"fp8": "row"}, "fp8=row"),
        ("megatron", ("--optimizer", "adamw8bit"), {}, "that optimizer"),
        ("megatron", ("--lora", 8), {}, "--lora"),
        ("deepspeed", (), {"pp": 2, "interleave": 2}, "interleave"),
        ("deepspeed", (), {"tp": 2, "sequence_parallel": 1}, "sequence_parallel=1"),
        ("deepspeed", (), {"cp": 2}, "cp"),
        ("deepspeed", (), {"dp": 16, "zero": 3, "shard": 8}, "shard"),
        ("deepspeed", ("--dtype", "f8"), {}, "f8"),
        ("paddle", (), {"zero": 2}, "zero=2 or 3"),
        ("paddle", (), {"zero": 3}, "zero=2 or 3"),
        ("paddle", (), {"recompute": "full"}, "recompute"),
        ("paddle", (), {"pp": 2, "schedule": "gpipe"}, "schedule=gpipe"),
        ("paddle", (), {"offload": 1}, "offload=1"),
        ("torchtitan", (), {"dp": 16, "zero": 2}, "that zero"),
        ("torchtitan", (), {"recompute": "selective"}, "recompute=selective"),
        ("torchtitan", (), {"cp": 2, "context": "all_to_all"}, "context=all_to_all"),
        ("torchtitan", (), {"tp": 2, "tp_overlap": 1}, "tp_overlap without compile"),
        ("torchtitan", (), {"mtp": 1}, "mtp"),
        ("torchtitan", ("--dtype", "f16"), {}, "f16"),
        ("torchtitan", ("--freeze", 2), {}, "--lora or --freeze"),
    ],
)
def test_a_format_refuses_what_it_cannot_express(llama, name, flags, only, what):
    message = llama.error("--format", name, *flags, **only)
    assert f"{name}'s settings cannot express {what}" in message


def test_a_reply_has_either_the_text_or_the_refusal_of_each_format(llama):
    settings = llama.reply(**ALONE | {"dp": 16, "zero": 2})["settings"]
    assert [each["format"] for each in settings] == FORMATS
    assert [bool(each["text"]) for each in settings] == [True, True, False, False]
    assert [bool(each["refusal"]) for each in settings] == [False, False, True, True]


@pytest.mark.parametrize("name", FORMATS)
def test_only_the_settings_go_to_the_output(llama, costctl, name):
    assert costctl(*llama.words("--format", name)).stdout == printed(llama, name)[1]


def test_settings_of_another_frameworks_plan_say_so(llama):
    assert "time and memory are fsdp2's" in printed(llama, "megatron", "--engine", "fsdp2")[2]
    assert "time and memory" not in printed(llama, "megatron", "--engine", "nemo")[2]


def test_deepspeed_gets_no_batch_that_it_would_check_against_all_ranks(llama):
    for tp in (1, 2):
        plan, text, _ = printed(llama, "deepspeed", tp=tp, pp=1)
        config = json.loads(text)
        each = config["train_micro_batch_size_per_gpu"] * config["gradient_accumulation_steps"]
        assert each * plan["dp"] == 64
        assert config.get("train_batch_size", 16 * each) == 16 * each
        assert config.get("tensor_parallel", {"autotp_size": 1})["autotp_size"] == tp
        assert config["zero_optimization"]["stage"] == plan["zero"]


def test_paddle_gets_no_plan_that_needs_what_it_ignores(llama):
    plans = llama.all("--format", "paddle")
    assert {(plan["zero"], plan["recompute"]) for plan in plans} == {(0, "none"), (1, "none")}
    # Here only those fit.
    llama.on(device="h100-sxm", memory_gib=0.9 * min(plan["peak_bytes"] for plan in plans) / 2**30)
    assert llama.reply()["plans"][0]["fits"]
    assert "no plan fits" in llama.error("--format", "paddle")


@pytest.mark.parametrize(("engine", "in_halves"), [("megatron", False), ("nemo", True)])
def test_megatrons_gradients_are_counted_as_its_flags_keep_them(llama, engine, in_halves):
    plan, text, _ = printed(llama, "megatron", "--engine", engine, dp=16, zero=1)
    assert ("grad-reduce-in-bf16" in flags_in(text)) == in_halves
    assert sum(state_of(plan)) / PARAMETERS == (4 + 16 / 16 if in_halves else 6 + 12 / 16)


@pytest.mark.parametrize(
    ("device", "tp", "needed"), [("h100-sxm", 2, True), ("h100-sxm", 1, False), ("b200", 2, False)]
)
def test_megatron_needs_one_connection_before_blackwell(llama, device, tp, needed):
    *_, notices = printed(llama, "megatron", "--device", device, tp=tp, cp=1, zero=1)
    assert ("CUDA_DEVICE_MAX_CONNECTIONS=1" in notices) == needed


def test_megatrons_flags_have_every_split(llama):
    only = {"tp": 2, "pp": 2, "cp": 2, "ep": 4, "expert_tp": 2, "interleave": 3, "mtp": 1}
    only |= {"context": "all_to_all", "tp_overlap": 1, "zero": 1, "micro_batch": 2, "balance": 0}
    _, text, notices = printed(llama.of(MIXTRAL, 8192), "megatron", "--dtype", "f8", **only)
    wanted = {
        "tensor-model-parallel-size": "2",
        "pipeline-model-parallel-size": "2",
        "num-layers-per-virtual-pipeline-stage": "2",
        "context-parallel-size": "2",
        "cp-comm-type": "a2a",
        "expert-model-parallel-size": "4",
        "expert-tensor-parallel-size": "2",
        "micro-batch-size": "2",
        "global-batch-size": "64",
        "mtp-num-layers": "1",
        "fp8-recipe": "tensorwise",
    }
    wanted |= dict.fromkeys(["sequence-parallel", "tp-comm-overlap", "bf16"], "")
    assert flags_in(text).items() >= wanted.items()
    assert "start 16 processes, which gives dp=2" in notices


@pytest.mark.parametrize(
    "only",
    [{}, {"tp": 2, "cp": 2, "pp": 1, "shard": 4}, {"pp": 4, "interleave": 3, "recompute": "full"}],
)
def test_torchtitans_tables_are_the_plan(llama, only):
    plan, text, _ = printed(llama, "torchtitan", **only)
    job = tomllib.loads(text)
    split, training = job["parallelism"], job["training"]
    copies, shards = (split[f"data_parallel_{kind}_degree"] for kind in ("replicate", "shard"))
    assert (copies * shards, shards * plan["cp"]) == (plan["dp"], plan["shard"])
    degrees = [split[f"{axis}_parallel_degree"] for axis in ("tensor", "context", "pipeline")]
    assert degrees == [plan["tp"], plan["cp"], plan["pp"]]
    assert (training["global_batch_size"], training["seq_len"]) == (64, 8192)
    micro_batch = split.get("pipeline_parallel_microbatch_size", training["local_batch_size"])
    assert micro_batch == plan["micro_batch"]
    mode = job["activation_checkpoint"]["mode"]
    assert mode == plan["recompute"].replace("per_op", "selective")
    chunks = split.get("module_fqns_per_model_part", [])
    names = ["tok_embeddings", *(f"layers.{at}" for at in range(12)), "norm", "output"]
    assert [name for chunk in chunks for name in chunk] == (names if plan["pp"] > 1 else [])
