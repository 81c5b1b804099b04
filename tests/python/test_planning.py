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
