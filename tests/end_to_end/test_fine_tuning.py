"""LoRA, frozen layers and smaller optimizers, in plans and in one step's commands."""

import math
import re

import pytest

from harness import with_numbers
from planner import (
    ALONE,
    ATTENTION,
    INNER,
    KEY_WIDTH,
    LAYER,
    LAYERS,
    LLAMA,
    MIXTRAL,
    MLP,
    PARAMETERS,
    SEQ,
    TABLE,
    WIDTH,
    activations_of,
    state_of,
    time_of,
)

# What an adapter of rank 1 has: its module's inputs and outputs.
QUERY, VALUE, GATE = 2 * WIDTH, WIDTH + KEY_WIDTH, WIDTH + INNER
ALL_LINEAR = 2 * QUERY + 2 * VALUE + 3 * GATE
TUNES = [
    (("--lora", 16), 16 * LAYERS * ALL_LINEAR),
    (("--lora", 8, "--lora-targets", "all-linear"), 8 * LAYERS * ALL_LINEAR),
    (("--lora", 4, "--lora-targets", "v_proj,q_proj"), 4 * LAYERS * (QUERY + VALUE)),
    (("--lora", 4, "--lora-targets", "down_proj", "--freeze", 9), 4 * (LAYERS - 9) * GATE),
    (("--freeze", 9), (LAYERS - 9) * LAYER + WIDTH + TABLE),
    (("--freeze", LAYERS), WIDTH + TABLE),
]


@pytest.fixture
def llama(planner):
    return planner.of(LLAMA)


@pytest.mark.parametrize(("flags", "trained"), TUNES)
def test_only_what_trains_has_gradients_and_state(llama, costctl, flags, trained):
    total = PARAMETERS + trained * ("--lora" in flags)
    wanted = pytest.approx([2 * total, 4 * trained, 12 * trained], abs=64)
    assert state_of(llama.one(*flags)) == wanted
    counted = costctl.inspect(*llama.model, "--train", *flags)
    memory = counted["training"]["memory"]
    assert counted["param_count"] == total
    assert [
        memory[f"{key}_bytes"] for key in ("parameter", "gradient", "optimizer_state")
    ] == wanted
    where = ("--device", "h100-sxm", "--engine", "pytorch")
    report = with_numbers(costctl.json("estimate", *llama.model, "--train", *where, *flags))
    assert report["memory"]["parts"]["optimizer_bytes"] == pytest.approx(12 * trained, abs=64)


def test_frozen_weights_get_no_matmul_for_their_gradient(llama, costctl):
    def macs(*flags):
        passes = costctl.inspect(*llama.model, "--train", *flags)["training"]
        return passes["backward"]["macs"] / passes["forward"]["macs"]

    assert macs() == pytest.approx(2, rel=0.05)
    assert macs("--lora", 8) == pytest.approx(1, rel=0.1)
    head = TABLE / (TABLE + LAYERS * (ATTENTION + MLP + 2 * SEQ * WIDTH))
    assert macs("--freeze", LAYERS) == pytest.approx(2 * head, rel=0.05)


@pytest.mark.parametrize("engine", ["transformers", "megatron"])
def test_frozen_first_layers_keep_nothing_and_run_only_forward(llama, engine):
    def plan(*flags, **only):
        return llama.one("--engine", engine, *flags, micro_batch=8, **only)

    most, half, every = (plan("--freeze", count) for count in (LAYERS - 2, LAYERS - 6, LAYERS))
    assert time_of(half) - time_of(most) == pytest.approx(2 * (time_of(most) - time_of(every)), 0.1)
    checkpointed = plan("--freeze", LAYERS, recompute="full")
    if engine == "transformers":
        # Its checkpointing asks for the embeddings' gradient, so the layers run three times.
        assert 2 < time_of(checkpointed) / time_of(every) < 3
    else:
        assert checkpointed["time_us"] == every["time_us"]
    llama.of(LLAMA, num_hidden_layers=2)
    assert activations_of(most) == pytest.approx(activations_of(plan()), rel=0.05)


def test_routed_experts_get_no_adapters(planner):
    trained = 8 * LAYERS * (2 * QUERY + 2 * VALUE)
    assert state_of(planner.of(MIXTRAL).one("--lora", 8))[1] == 4 * trained


def test_qlora_packs_the_frozen_matmuls(llama):
    half, packed = llama.one("--lora", 16), llama.one("--lora", 16, "--weights", "int4")
    matmuls = LAYERS * (ATTENTION + MLP)
    bits = 16 - 8 * (state_of(half)[0] - state_of(packed)[0]) / matmuls
    assert 4 < bits <= 4.5
    assert state_of(packed)[1:] == state_of(half)[1:]


def test_replicas_exchange_only_adapters(llama):
    pins = {"dp": 16, "overlap": 0}
    full = llama.on(inter_node_gb_per_s=1).one("--engine", "transformers", **pins)
    share = llama.one("--lora", 16, **pins)["communication_us"] / full["communication_us"]
    assert share == pytest.approx(16 * LAYERS * ALL_LINEAR / PARAMETERS, rel=0.3)


@pytest.mark.parametrize("name", ["adamw8bit", "adamw_bnb_8bit"])
def test_small_moments_take_a_byte_each(llama, name):
    *others, optimizer = state_of(llama.one("--optimizer", name))
    assert others == [2 * PARAMETERS, 4 * PARAMETERS]
    assert optimizer / PARAMETERS == pytest.approx(4 + 2, rel=0.02)


def test_offloading_trades_memory_for_time(llama):
    kept, moved = llama.one(), llama.one(offload=1)
    assert state_of(moved) == [*state_of(kept)[:2], 0]
    # No link to a host moves more than 64 GB a second, and a half goes each way.
    assert time_of(moved) - time_of(kept) > 2 * PARAMETERS / 64e3


def test_offloading_tells_the_hosts_memory(llama):
    notices = " ".join(llama.reply(**ALONE | {"offload": 1})["notices"])
    size = re.search(r"([\d.]+) GB of the host's memory", notices)[1]
    assert float(size) * 1e9 == pytest.approx(16 * PARAMETERS, rel=0.01)


def test_offloaded_weights_are_fetched_in_every_pass(llama):
    def time(batch):
        plan = llama.one("--engine", "fsdp2", batch=batch, zero=3, offload=1)
        assert state_of(plan)[0] < PARAMETERS
        return time_of(plan)

    assert time(9) - time(1) > 8 * 2 * 2 * PARAMETERS / 64e3


def test_checkpointing_drops_the_casts_of_frozen_f32_weights(planner):
    planner.of(LLAMA, torch_dtype="float32")
    kept, dropped = (
        state_of(planner.one("--lora", 8, recompute=kind))[0] for kind in ("none", "full")
    )
    # One layer is in use.
    assert kept - dropped == pytest.approx(2 * (LAYERS - 1) * LAYER, rel=0.01)
    assert dropped > 4 * PARAMETERS


def test_mfu_counts_only_the_passes_that_run(llama):
    def flops(*flags):
        plan = llama.one(*flags)
        return plan["mfu"] * time_of(plan)

    forward = flops() / 3
    assert flops("--lora", 1) == pytest.approx(2 * forward, rel=0.01)
    assert flops("--freeze", LAYERS // 2) == pytest.approx(2 * forward, rel=0.1)


def test_hours_and_money(llama, costctl):
    plan = llama.one("--tokens", "1.5B", "--price", 2.5, dp=4, tp=2)
    hours = math.ceil(1.5e9 / (64 * SEQ)) * time_of(plan) / 3600e6
    assert (plan["hours"]["value"], plan["cost"]["value"]) == pytest.approx((hours, 20 * hours))
    for amount in (plan["hours"], plan["cost"]):
        assert amount["high"] / amount["low"] == pytest.approx(
            plan["time_us"]["high"] / plan["time_us"]["low"]
        )
    # Less than a batch is still a step.
    short = llama.one("--tokens", 1)
    assert (short["hours"]["value"], "cost" in short) == (
        pytest.approx(time_of(short) / 3600e6),
        False,
    )
    assert "hours" not in llama.one()
    text = costctl(*llama.words("--tokens", "2b", "--price", 2)).stdout
    assert re.search(r"The job takes [\d.]+ hours .*, and costs \d", text)


def test_a_measured_step_trains_only_the_adapters(planner, costctl):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 50, "num_hidden_layers": 2}
    planner.of(LLAMA, 8, torch_dtype="float32", **sizes)

    def updates(*flags):
        report = costctl.measure(*planner.model, "--train", "--threads", 1, *flags)
        return sum(op["type"] == "AdamW" for op in report["ops"])

    assert updates("--lora", 2, "--lora-targets", "q_proj,v_proj") == 2 * 2 * 2
    assert updates("--freeze", 2) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--lora", 0), "--lora"),
        (("--lora", 5000), "from 1 to 4096"),
        (("--lora-targets", "q_proj"), "add --lora"),
        (("--lora", 8, "--lora-targets", "qproj"), "its checkpoint's own names"),
        (("--lora", 8, "--lora-targets", "q_proj,vproj"), "is named 'vproj'"),
        (("--tokens", "1B", "--price", 1e300), "--price"),
        (("--lora", 8, "--freeze", LAYERS), "freeze fewer layers"),
        (("--freeze", LAYERS + 1), "the model has 12 layers"),
        (("--weights", "int4"), "add --lora"),
        (("--lora", 8, "--weights", "int3"), "int4"),
        (("--optimizer", "lion"), "adamw8bit"),
        (("--price", 2), "add --tokens"),
        (("--tokens", "1B", "--price", "free"), "as in --price 2.5"),
        (("--tokens", -1), "--tokens"),
        (("--tokens", "many"), "--tokens"),
    ],
)
def test_bad_flags(llama, flags, message):
    assert message in llama.error(*flags)


def test_tuning_needs_a_config_and_a_training_step(llama, costctl):
    assert "--train" in costctl.error("estimate", *llama.model, "--lora", 8)
    llama.model = ("resnet50",)
    assert "give its config.json" in llama.error("--lora", 8)
    assert "reads no tokens" in llama.error("--tokens", "1B")
