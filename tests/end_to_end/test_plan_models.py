"""Plans of models that are no plain stack of equal layers."""

import json

import pytest

from planner import LAYER, LAYERS, LLAMA, PARAMETERS, WIDTH, state_of, time_of

# A layer, the matmul that joins the next tokens to it, and three norms.
PREDICTOR = LAYER + 2 * WIDTH * WIDTH + 3 * WIDTH


def test_later_tokens_add_a_layer_each_and_share_the_head(planner):
    plans = [planner.of(LLAMA).one(mtp=count) for count in range(3)]
    assert [state_of(plan)[0] / 2 - PARAMETERS for plan in plans] == [0, PREDICTOR, 2 * PREDICTOR]
    none, one, two = map(time_of, plans)
    assert one - none > none / (LAYERS + 4)
    assert two - one == pytest.approx(one - none, rel=0.2)
    assert sum(planner.one(pp=2, mtp=1)["layers"]) == LAYERS


def test_a_configs_later_tokens_train_where_the_framework_has_them(planner):
    def added(*flags, **only):
        return state_of(planner.one(*flags, **only))[0] / 2 - PARAMETERS

    planner.of(LLAMA, num_nextn_predict_layers=1)
    assert (added(), added("--engine", "nemo")) == (PREDICTOR, PREDICTOR)
    assert (added(mtp=0), added("--engine", "fsdp2")) == (0, 0)


def test_later_tokens_need_a_decoder(planner):
    assert "at most 16" in planner.error(mtp=2**31 - 1)
    assert "only a decoder" in planner.of({"model_type": "bert"}, 128).error(mtp=1)
    planner.model = ("resnet50",)
    assert "give its config.json" in planner.error(mtp=1)


@pytest.mark.parametrize("engine", ["megatron", "fsdp2", "transformers"])
def test_one_layer(planner, engine):
    planner.of(LLAMA, num_hidden_layers=1)
    assert {tuple(plan["layers"]) for plan in planner.all("--engine", engine)} == {(1,)}
    assert state_of(planner.one("--engine", engine))[1] == 4 * (PARAMETERS - (LAYERS - 1) * LAYER)
    assert "the model has 1; the nearest that works is --only pp=1" in planner.error(pp=2)


def test_windowed_layers_among_full_ones_each_have_their_own_time(planner):
    def time(*kinds):
        types = [f"{kind}_attention" for kind in kinds] * (LAYERS // len(kinds))
        config = LLAMA | {"model_type": "gemma3_text", "sliding_window": 512, "layer_types": types}
        return time_of(planner.of(config, 32768).one())

    windowed, mixed, full = time("sliding"), time("sliding", "sliding", "full"), time("full")
    assert windowed < 0.7 * full
    assert mixed == pytest.approx((2 * windowed + full) / 3, rel=0.01)


@pytest.mark.parametrize(
    "name",
    [
        "gpt-oss-120b",
        "gemma-2-9b",
        "gemma-3-27b-it",
        "DeepSeek-V3",
        "Llama-4-Scout-17B-16E",
        "Qwen3-Next-80B-A3B",
        "Nemotron-3-Nano-30B-A3B-BF16",
    ],
)
def test_published_models_keep_all_their_parameters(planner, costctl, test_data, name):
    path = test_data / f"data/configs/{name}.json"
    config = json.loads(path.read_text())
    planner.model = (path, "--dim", "seq=512")
    count = costctl.inspect(*planner.model)["param_count"]
    assert state_of(planner.one(mtp=0))[1] == pytest.approx(4 * count, rel=1e-3)
    layers = config.get("text_config", config)["num_hidden_layers"]
    assert sum(planner.one(pp=4)["layers"]) == layers
