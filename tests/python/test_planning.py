import json

import pytest

import costd

CLUSTER = {"device": "a100-sxm-80gb", "nodes": 2, "devices_per_node": 8}
CLUSTER |= {"intra_node_gb_per_s": 300, "inter_node_gb_per_s": 25}


def test_a_plan(tmp_path):
    only = {"pp": 2, "recompute": "full", "sequence_parallel": 0}
    ranking = costd.plan("resnet50", CLUSTER, 256, only=only, limit=3, trace=tmp_path / "t.json")
    assert [(each.dp, each.pp, each.recompute) for each in ranking.plans] == [(8, 2, "full")] * 3
    assert ranking.plans[0].tokens_per_second is None
    assert json.loads(ranking.settings_for("deepspeed").text)["train_batch_size"] == 256
    assert json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert "2 x 8 a100-sxm-80gb, megatron, bf16" in repr(ranking)
    assert "<table" in ranking._repr_html_()


def test_a_program_that_trains_itself():
    x = costd.data("x", [None, 64], "float32")
    loss = costd.mean(costd.nn.fc(costd.nn.fc(x, 256), 64))
    costd.optimizer.SGD(0.1).minimize(loss)
    plan = costd.plan(costd.default_main_program(), CLUSTER, 32, only={"dp": 16, "zero": 0}).plans[
        0
    ]
    count = 2 * 64 * 256 + 256 + 64
    assert (plan.memory.weight_bytes, plan.memory.optimizer_bytes) == (2 * count, 4 * count)


def test_errors_are_in_pythons_terms():
    with pytest.raises(costd.InvalidArgumentError, match=r"only=dict\(dp=4\)"):
        costd.plan("demo", CLUSTER, 64, only={"dp": 5})
    with pytest.raises(costd.InvalidArgumentError, match="no key 'tensor'"):
        costd.plan("demo", CLUSTER, 64, only={"tensor": 2})
    with pytest.raises(costd.InvalidArgumentError, match="'two' for 'tp'"):
        costd.plan("demo", CLUSTER, 64, only={"tp": "two"})


def test_a_collective(tmp_path):
    (tmp_path / "cluster.json").write_text(json.dumps(CLUSTER))
    cost = costd.estimate_collective("all_gather", 2**30, tmp_path / "cluster.json", ranks=8)
    assert (cost.source, cost.nodes) == ("analytic", 1)
    assert cost.bus_gb_per_s == pytest.approx(2**30 * 7 / 8 / cost.time_us.value / 1e3)
    with pytest.raises(costd.InvalidArgumentError, match="name a collective"):
        costd.estimate_collective("gossip", 1, CLUSTER)


@pytest.fixture
def llama(tmp_path):
    """The arguments of a plan for a model of 6.7 billion parameters, on one RTX 4090."""
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama", "dtype": "bfloat16"}))
    return {
        "model": tmp_path / "config.json",
        "device": "rtx-4090",
        "gpus": 1,
        "dims": {"seq": 512},
    }


def test_a_fine_tune_with_its_hours_and_cost(llama):
    tuning = {"lora": 8, "lora_targets": ["q_proj", "v_proj"], "freeze": 2, "weights": "int4"}
    plan = costd.plan(**llama, **tuning, global_batch=4, tokens=2048e3, price=0.5).plans[0]
    assert plan.memory.gradient_bytes == 4 * 30 * 2 * 8 * 2 * 4096
    assert plan.hours.value == pytest.approx(1000 * plan.time_us.value / 3600e6)
    assert plan.cost.value == pytest.approx(plan.hours.value / 2)
    assert costd.plan(**llama, **tuning).plans[0].hours is None


def test_a_job_that_does_not_fit_is_told_what_would(llama):
    with pytest.raises(costd.InvalidArgumentError, match=r"no plan fits.* lora=16") as refusal:
        costd.plan(**llama)
    assert "--" not in str(refusal.value)
    ranking = costd.plan(**llama, only={"recompute": "full"})
    (fix,) = (each for each in ranking.fixes if list(each.flags) == ["--lora", "16"])
    tuned = costd.plan(**llama, only={"recompute": "full"}, lora=16)
    assert (fix.peak_bytes, fix.changes_the_result) == (tuned.plans[0].peak_bytes, True)


def test_a_format_narrows_the_search(llama):
    job = llama | {"device": "h100-sxm", "gpus": 8}
    with pytest.raises(costd.InvalidArgumentError, match=r"cannot express.*format='paddle'"):
        costd.plan(**job, only={"zero": 3}).settings_for("paddle")
    assert json.loads(costd.plan(**job, format="paddle").settings_for("paddle").text)["amp"]


def test_an_observed_step(llama, empty_store):
    job = llama | {"lora": 8, "only": {"micro_batch": 1, "recompute": "none"}}
    measured = 1.2 * costd.plan(**job).plans[0].time_us.value
    costd.plan(**job, observed_us=measured)
    (plan,) = costd.plan(**job).plans
    assert (plan.source, plan.time_us.value) == ("measured", pytest.approx(measured))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gpus": None}, "both device and gpus"),
        ({"gpus": -1}, "1 or more"),
        ({"lora": -1}, "from 1 to 4096"),
        ({"lora": "eight"}, "wrong type"),
        ({"lora_targets": ["q_proj"]}, "lora=16"),
        ({"price": 2}, "`tokens`"),
        ({"only": {"imbalance": 0.5}}, "from 1 to 64"),
        ({"tokens": "2B"}, "tokens=2e9"),
        ({"gpus": "eight"}, "gpus=8"),
        ({"format": "slurm"}, "megatron"),
    ],
)
def test_bad_arguments(llama, changes, message):
    with pytest.raises(costd.InvalidArgumentError, match=message):
        costd.plan(**llama | changes)
