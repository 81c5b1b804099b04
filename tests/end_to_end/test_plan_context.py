"""Plans that divide a sample's positions."""

import re

import pytest

from planner import LAYERS, LLAMA, PARAMETERS, WIDTH, activations_of, state_of, time_of

LONG = 32768


@pytest.mark.parametrize("context", ["ring", "all_to_all"])
def test_a_layer_keeps_its_share_of_the_positions(planner, context):
    def kept(**pins):
        fewer, more = (
            activations_of(planner.of(LLAMA, LONG, num_hidden_layers=layers).one(**pins))
            for layers in (LAYERS, LAYERS + 1)
        )
        return more - fewer

    # Attention's result may be kept on both sides of the exchange.
    assert 0 <= kept(cp=4, context=context) - kept() / 4 <= 2 * LONG * WIDTH / 4
    assert kept(cp=4, context=context, recompute="full") == 2 * LONG * WIDTH / 4


def test_a_context_group_holds_whole_weights_and_divides_their_state(planner):
    planner.of(LLAMA, LONG)
    assert state_of(planner.one(cp=4)) == [2 * PARAMETERS, 4 * PARAMETERS, 12 * PARAMETERS]
    plan = planner.one(dp=2, cp=4, zero=1)
    assert (state_of(plan)[2], plan["shard"]) == (12 * PARAMETERS / 8, 8)
    assert int(plan["micro_batches"]) == 64 / 2


@pytest.mark.parametrize("context", ["ring", "all_to_all"])
def test_the_work_is_divided_and_none_is_lost(planner, context):
    planner.of(LLAMA, LONG)
    whole, cut = planner.one(), planner.one(cp=4, context=context)
    assert (cut["cp"], cut["context"]) == (4, context)
    assert 0.9 < 4 * cut["compute_us"] / whole["compute_us"] < 1.4
    assert 4 * cut["mfu"] * time_of(cut) == pytest.approx(whole["mfu"] * time_of(whole))


def test_keys_cost_more_across_nodes(planner):
    planner.of(LLAMA, LONG).on(inter_node_gb_per_s=1)
    near, far = planner.one(cp=8), planner.one(cp=16)
    assert far["communication_us"] > 10 * near["communication_us"] > 0


def test_a_search_divides_only_long_samples(planner):
    assert {plan["cp"] for plan in planner.of(LLAMA, 4096).all(micro_batch=1)} == {1}
    plans = planner.of(LLAMA, LONG).all(micro_batch=1)
    assert {plan["cp"] for plan in plans} == {1, 2, 4, 8}
    assert {plan["dp"] * plan["cp"] * plan["tp"] * plan["pp"] for plan in plans} == {16}
    # These three tell all of a plan's devices.
    assert {plan["cp"] for plan in planner.all(dp=2, tp=2, pp=1)} == {1}


@pytest.mark.parametrize(
    ("seq", "only", "constraint"),
    [
        (1000, {"cp": 8}, "does not divide the 1000 positions"),
        (LONG, {"cp": 16, "context": "all_to_all"}, "to divide the 8 key heads"),
        (LONG, {"dp": 4, "tp": 2, "pp": 1, "cp": 4}, "x cp=4 is 32 devices"),
        (LONG, {"cp": 2**20}, "does not divide the 32768 positions"),
    ],
)
def test_an_impossible_split_names_one_that_works(planner, seq, only, constraint):
    message = planner.of(LLAMA, seq).error(**only)
    assert constraint in message
    nearest = dict(re.findall(r"(\w+)=(\d+)", message.split("--only")[1]))
    assert planner.reply("--top", 1, **only | nearest)["plans"]


def test_a_model_with_no_positions(planner):
    planner.model = ("resnet50",)
    assert "cp=2 cannot divide the positions" in planner.error(cp=2)
