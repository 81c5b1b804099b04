"""What each training framework can do, and what it keeps."""

import pytest

from planner import LAYER, LLAMA, MIXTRAL, PARAMETERS, TABLE, activations_of, state_of, time_of

ALL = {"tp", "pp", "cp", "ep", "expert_tp", "interleave"}


@pytest.fixture
def llama(planner):
    return planner.of(LLAMA)


@pytest.mark.parametrize(
    ("engine", "splits", "stages", "hybrid"),
    [
        ("megatron", ALL, {0, 1, 2, 3}, False),
        ("nemo", ALL, {0, 1, 2, 3}, False),
        ("fsdp", set(), {0, 2, 3}, True),
        ("fsdp2", ALL, {1, 3}, True),
        ("deepspeed", {"tp", "pp", "expert_tp"}, {0, 1, 2, 3}, False),
        ("nanotron", {"tp", "pp", "expert_tp"}, {0, 1}, False),
        ("transformers", set(), {0, 2, 3}, True),
    ],
)
def test_a_search_keeps_to_what_a_framework_has(planner, engine, splits, stages, hybrid):
    planner.of(MIXTRAL, 8192, num_hidden_layers=4)
    reply = planner.reply("--engine", engine, "--top", 0, micro_batch=1)
    plans = reply["plans"]
    assert reply["engine"] == engine
    assert {key for key in ALL for plan in plans if plan[key] > 1} == splits
    replicated = [plan for plan in plans if plan["dp"] * plan["cp"] > 1]
    assert {plan["zero"] for plan in replicated} == stages
    assert any(plan["shard"] < plan["dp"] * plan["cp"] for plan in replicated) == hybrid
    assert any(plan["recompute"] == "per_op" for plan in plans) == (engine == "fsdp2")
    assert not any(plan["zero"] > 1 and plan["pp"] > 1 for plan in plans)


@pytest.mark.parametrize(
    ("engine", "each"),
    [
        ("megatron", [2, 4, 12]),
        ("nanotron", [2, 4, 12]),
        ("nemo", [2, 2, 16]),
        ("deepspeed", [2, 2, 16]),
    ],
)
def test_the_bytes_of_a_parameter(llama, engine, each):
    assert state_of(llama.one("--engine", engine)) == [size * PARAMETERS for size in each]
    wide = llama.one("--engine", engine, "--dtype", "f32")
    assert state_of(wide) == [size * PARAMETERS for size in (4, 4, 8)]


@pytest.mark.parametrize("shard", [2, 8, 16])
def test_hybrid_sharding_divides_within_a_shard(llama, shard):
    plan = llama.one("--engine", "fsdp2", dp=16, zero=3, shard=shard)
    largest = max(LAYER, TABLE)
    expected = [4 * largest, 4 * PARAMETERS / shard + 2 * largest, 12 * PARAMETERS / shard]
    assert (plan["shard"], state_of(plan)) == (shard, pytest.approx(expected, rel=1e-4))


def test_a_pin_that_a_framework_lacks_is_told(llama):
    def lacks(engine):
        notices = llama.reply("--engine", engine, tp=2, pp=2)["notices"]
        return any("does not run tp=2,pp=2" in each for each in notices)

    assert (lacks("fsdp"), lacks("fsdp2")) == (True, False)


def test_hybrid_sharding_spares_a_slow_network(llama):
    llama.on(inter_node_gb_per_s=1)
    hybrid, full = (llama.one("--engine", "fsdp2", dp=16, zero=3, shard=n) for n in (8, 16))
    assert hybrid["communication_us"] < full["communication_us"] / 2
    assert llama.reply("--engine", "fsdp", zero=3)["plans"][0]["shard"] == 8
    assert "shard=3 does not divide the 16 replicas" in llama.error(dp=16, shard=3)


def test_per_op_lies_between_none_and_full(llama):
    none, per_op, full = (
        llama.one("--engine", "fsdp2", micro_batch=8, recompute=kind)
        for kind in ("none", "per_op", "full")
    )
    assert time_of(none) < time_of(per_op) < time_of(full)
    assert activations_of(none) > activations_of(per_op) > activations_of(full)


def test_overlap_and_compiling_save_time(llama):
    pins = {"tp": 4, "sequence_parallel": 1, "micro_batch": 8}
    plain, hidden = llama.one(**pins), llama.one(tp_overlap=1, **pins)
    assert 0 < hidden["communication_us"] < plain["communication_us"]
    assert (state_of(hidden), hidden["tp_overlap"]) == (state_of(plain), True)
    eager, compiled = (llama.one("--engine", "fsdp2", micro_batch=8, compile=n) for n in (0, 1))
    assert time_of(compiled) < time_of(eager)
    assert activations_of(compiled) <= activations_of(eager)


def test_attention_is_fused_and_follows_the_release(planner):
    planner.of(LLAMA, 32768).on(device="h100-sxm")
    assert planner.one()["attention"] == "flash"
    oldest, older, newest = (
        time_of(planner.one("--engine", "fsdp", "--engine-version", version))
        for version in ("2.0", "2.5", "2.11")
    )
    assert oldest > older > newest


@pytest.mark.parametrize("version", ["25.02", "0.12.1", "2025-06", "main", "99999999999.1", "."])
def test_any_text_is_a_version(llama, version):
    plan = llama.one("--engine-version", version, micro_batch=8)
    assert 0.5 < time_of(plan) / time_of(llama.one(micro_batch=8)) < 2


def test_the_default_follows_the_job(llama, costctl):
    def engine(*flags):
        return costctl.json("plan", *llama.model, "--device", "h100", "--top", 1, *flags)["engine"]

    assert engine("--gpus", 8) == "megatron"
    assert engine("--gpus", 1) == engine("--gpus", 8, "--lora", 8) == "transformers"
    assert engine("--gpus", 8, "--format", "torchtitan") == "fsdp2"
    assert engine("--gpus", 1, "--engine", "TorchTitan") == "fsdp2"
