"""Clusters with no file, NVLink domains, and the curves of named clusters."""

import pytest

from harness import Costctl, cluster_file
from planner import LLAMA, time_of
from test_collectives import GIB, SIZES, collective, nccl_log


@pytest.mark.parametrize(
    ("device", "gpus", "shape"),
    [
        ("rtx-4090", 1, (1, 1)),
        ("h100-sxm", 3, (1, 3)),
        ("h100-sxm", 32, (4, 8)),
        ("gb200", 72, (18, 4)),
    ],
)
def test_a_device_and_a_count_stand_for_a_file(costctl, tmp_path, device, gpus, shape):
    reply = costctl.json("plan", "demo", "--device", device, "--gpus", gpus, "--engine", "fsdp")
    cluster = reply["cluster"]
    assert (cluster["nodes"], cluster["devices_per_node"]) == shape
    assert cluster["link_domain"] == (72 if device == "gb200" else shape[1])
    keys = ("device", "nodes", "devices_per_node", "intra_node_gb_per_s", "inter_node_gb_per_s")
    path = cluster_file(tmp_path, **{key: cluster[key] for key in keys})
    filed = costctl.json("plan", "demo", "--cluster", path, "--engine", "fsdp")
    assert filed["plans"] == reply["plans"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "name the GPUs"),
        (("--device", "h100-sxm"), "name the GPUs"),
        (("--gpus", 8), "name the GPUs"),
        (("--device", "h100-sxm", "--gpus", 0), "--gpus"),
        (("--device", "h100-sxm", "--gpus", 12), "use --gpus 16"),
        (("--device", "h100-sxm", "--gpus", 2**30), "at most 1048576"),
    ],
)
def test_bad_counts(costctl, flags, message):
    assert message in costctl.error("plan", "demo", *flags)


def test_the_nodes_of_one_nvlink_are_as_one(costctl, tmp_path):
    def time(ranks, *shape, **changes):
        path = cluster_file(tmp_path, *shape, **changes)
        return time_of(collective(costctl, "all_to_all", GIB, "--ranks", ranks, cluster=path))

    joined = time(32, 8, link_domain=32)
    assert joined == time(32, 2, devices_per_node=32)
    assert joined == time(32, 8, link_domain=32, inter_node_gb_per_s=1)
    assert time(32, 8) > 5 * joined
    assert time(64, 8, link_domain=32) == time(64, 2, devices_per_node=32) > 5 * joined


def test_a_tensor_group_may_span_an_nvlink_domain(planner):
    planner.of(LLAMA, num_key_value_heads=16)
    apart = planner.one(tp=16)
    joined = planner.on(link_domain=16).one(tp=16)
    assert joined["communication_us"] < apart["communication_us"]
    assert joined == planner.on(link_domain=16, inter_node_gb_per_s=0.1).one(tp=16)


@pytest.mark.parametrize(("device", "in_switch"), [("a100-sxm-80gb", False), ("h100-sxm", True)])
def test_a_switch_adds_up_from_hopper_on(costctl, device, in_switch):
    whole, *halves = (
        time_of(collective(costctl, kind, 8 * GIB, "--ranks", 8, "--device", device))
        for kind in ("all_reduce", "reduce_scatter", "all_gather")
    )
    assert (whole < 0.9 * sum(halves)) == in_switch


def import_curve(costctl, gb_per_s, name=None):
    (log := costctl.folder / "run.log").write_text(nccl_log(gb_per_s, ranks=16, nodes=2))
    where = ("--cluster", cluster_file(costctl.folder, name=name)) if name else ()
    return costctl.json("import", log, *where)


def bandwidth_of(costctl, name):
    """None where it is not measured."""
    cost = collective(costctl, cluster=cluster_file(costctl.folder, name=name))
    return round(cost["bus_gb_per_s"]) if cost["source"] == "SOURCE_MEASURED" else None


def test_one_store_holds_the_curves_of_several_clusters(costctl, tmp_path):
    names = ("west", "east", "north", None)
    west = import_curve(costctl, 5, "west")
    import_curve(costctl, 50, "east")
    assert [bandwidth_of(costctl, name) for name in names] == [5, 50, None, None]
    # Those of no cluster serve all that have none of their own.
    import_curve(costctl, 20)
    assert [bandwidth_of(costctl, name) for name in names] == [5, 50, 20, 20]

    costctl("export", "--output", tmp_path / "all.csv")
    other = Costctl(tmp_path, "--db", tmp_path / "other.db")
    other("import", tmp_path / "all.csv")
    assert [bandwidth_of(other, name) for name in names] == [5, 50, 20, 20]
    costctl("imports", "remove", west["import_id"])
    assert [bandwidth_of(costctl, name) for name in names] == [20, 50, 20, 20]


def test_one_log_may_be_of_two_clusters(costctl):
    counts = [import_curve(costctl, 5, name)["imported"] for name in ("west", "east", "west")]
    assert counts == [len(SIZES), len(SIZES), 0]


def test_a_plan_uses_its_own_clusters_curves(planner, costctl):
    before = planner.one(dp=16)
    import_curve(costctl, 2, "west")
    assert planner.on(name="east").one(dp=16) == before
    slow = planner.on(name="west").one(dp=16)
    assert slow["communication_us"] > 10 * before["communication_us"]


def test_curves_need_a_name_to_be_kept_under(costctl, tmp_path):
    (tmp_path / "run.log").write_text(nccl_log(50))
    message = costctl.error("import", tmp_path / "run.log", "--cluster", cluster_file(tmp_path))
    assert 'give its file a "name"' in message
