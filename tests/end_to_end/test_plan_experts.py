"""Plans that divide a mixture's experts."""

import re

import pytest

from planner import (
    ATTENTION,
    EXPERTS,
    LAYERS,
    LLAMA,
    MIXTRAL,
    MLP,
    SEQ,
    TABLE,
    WIDTH,
    activations_of,
    state_of,
    time_of,
)

IN_EXPERTS = LAYERS * EXPERTS * MLP
# Norms and routers, which no tensor group divides.
SMALL = LAYERS * (2 + EXPERTS) * WIDTH + WIDTH
DENSE = LAYERS * ATTENTION + 2 * TABLE


@pytest.fixture
def mixture(planner):
    return planner.of(MIXTRAL)


@pytest.mark.parametrize(
    ("tp", "ep", "expert_tp"), [(1, 1, 1), (1, 2, 1), (1, 8, 1), (2, 8, 1), (2, 4, 2), (1, 2, 4)]
)
def test_a_device_holds_its_share_of_the_experts(mixture, tp, ep, expert_tp):
    pins = {"dp": 16 // tp, "tp": tp, "ep": ep, "expert_tp": expert_tp, "sequence_parallel": 1}
    held = DENSE / tp + SMALL + IN_EXPERTS / ep / expert_tp
    assert state_of(mixture.one(**pins)) == [2 * held, 4 * held, 12 * held]
    # Whatever the split, every parameter's state is on just one device, or on one of each replica.
    shared = (DENSE + IN_EXPERTS + tp * SMALL) / 16
    assert state_of(mixture.one(zero=1, **pins))[2] == pytest.approx(12 * shared, abs=1)


def test_tokens_travel_to_their_experts(mixture):
    def communication_us(gb_per_s):
        # Each expert has one copy, and with no weights to train only tokens move.
        mixture.on(1, intra_node_gb_per_s=gb_per_s)
        flags = ("--engine", "megatron", "--lora", 1, "--lora-targets", "q_proj")
        return [mixture.one(*flags, dp=8, ep=ep)["communication_us"] for ep in (1, 8)]

    (whole, quick), (_, slow) = communication_us(100), communication_us(10)
    assert quick > 20 * whole
    assert 5 * quick < slow < 10 * quick
    # Each token goes to two experts and back, in both passes, and one in eight stays where it is.
    sent = 8 * LAYERS * 4 * SEQ * 2 * WIDTH * 2 * 7 / 8
    assert 0.25 < slow / (sent / 10e3) < 4


def test_the_busiest_device_sets_the_pace(mixture):
    pins = {"dp": 16, "ep": 8, "micro_batch": 4}
    even, uneven, worse = (mixture.one(imbalance=each, **pins) for each in (1, 1.3, 2))
    assert time_of(even) < time_of(uneven) < time_of(worse) < 2 * time_of(even)
    assert activations_of(even) < activations_of(uneven) < activations_of(worse)
    assert state_of(even) == state_of(worse)
    assert even == mixture.one(**pins)
    # With all experts on each device, there is no busiest one.
    alone = [time_of(mixture.one(ep=1, imbalance=each)) for each in (1, 2)]
    assert alone[0] == alone[1]


def test_an_assumed_balance_is_told(mixture):
    def mentions(**only):
        return any("imbalance=" in each for each in mixture.reply(**only)["notices"])

    assert (mentions(ep=8), mentions(ep=8, imbalance=1), mentions(ep=1)) == (True, False, False)


def test_only_the_chosen_experts_count_as_work(planner):
    def flops(config):
        plan = planner.of(config).one()
        return plan["mfu"] * time_of(plan) * 312e6 / 64

    more = LAYERS * (MLP + EXPERTS * WIDTH)
    assert flops(MIXTRAL) - flops(LLAMA) == pytest.approx(6 * SEQ * more)


def test_a_search_divides_experts_within_a_stage(mixture):
    plans = mixture.all(micro_batch=1)
    assert {plan["ep"] for plan in plans} == {1, 2, 4, 8}
    assert any(plan["expert_tp"] > 1 for plan in plans)
    for plan in plans:
        assert plan["dp"] * plan["tp"] * plan["cp"] * plan["pp"] == 16
        assert 16 // plan["pp"] % (plan["ep"] * plan["expert_tp"]) == 0
        assert plan["sequence_parallel"] == (plan["tp"] > 1)
    assert re.search(r"\bpp +ep\b", mixture.costctl(*mixture.words(ep=4)).stdout)


@pytest.mark.parametrize(
    ("config", "only", "constraint"),
    [
        (MIXTRAL, {"ep": 3}, "ep=3 does not divide the 8 experts"),
        (MIXTRAL, {"ep": 2**20, "expert_tp": 2**20}, "does not divide the 8 experts"),
        (MIXTRAL, {"expert_tp": 3}, "does not divide an expert's 8192 columns"),
        (MIXTRAL, {"ep": 8, "pp": 4}, "does not divide the 4 devices of a stage"),
        (MIXTRAL, {"tp": 2, "sequence_parallel": 0}, "need sequence_parallel=1"),
        (LLAMA, {"ep": 2}, "the model has no experts"),
    ],
)
def test_an_impossible_split_names_one_that_works(planner, config, only, constraint):
    message = planner.of(config).error(**only)
    assert constraint in message
    nearest = dict(re.findall(r"(\w+)=(\d+)", message.split("--only")[1]))
    assert nearest.keys() == only.keys()
    assert planner.reply("--top", 1, **nearest)["plans"]
