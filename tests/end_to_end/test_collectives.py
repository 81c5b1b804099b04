"""Clusters, collectives and nccl-tests logs."""

import gzip
import json

import pytest

from harness import Costctl, cluster_file, json_file

GIB = 2**30
SIZES = [2**power for power in range(20, 31, 2)]


def nccl_log(bus_gb_per_s, ranks=8, nodes=1):
    """Of an all-reduce with no latency."""
    lines = ["# Collective test starting: all_reduce_perf", "# nThread 1 nGpus 1 minBytes 8"]
    for rank in range(ranks):
        host = f"host{rank * nodes // ranks}"
        lines.append(
            f"#  Rank {rank} Group 0 Pid 7 on {host} device 0 [0x07] NVIDIA A100-SXM4-80GB"
        )
    lines.append("# size count type redop root" + " time algbw busbw #wrong" * 2)
    for size in SIZES:
        time = size * 2 * (ranks - 1) / ranks / bus_gb_per_s / 1e3
        row = f" {time:.2f} {size / time / 1e3:.2f} {bus_gb_per_s:.2f} 0"
        lines.append(f"{size} {size // 4} float sum -1{row * 2}")
    return "\n".join(lines) + "\n"


def collective(costctl, kind="all_reduce", size=GIB, *flags, cluster=None):
    cluster = cluster or cluster_file(costctl.folder, 10)
    return costctl.json("collective", kind, "--bytes", size, "--cluster", cluster, *flags)


def test_the_formula_has_latency_and_bandwidth(costctl):
    def time(kind, size, *flags):
        return collective(costctl, kind, size, *flags)["time_us"]["value"]

    one = collective(costctl, "all_reduce", GIB, "--ranks", 8)
    assert (one["source"], one["nodes"]) == ("SOURCE_ANALYTIC", 1)
    assert 150 < one["bus_gb_per_s"] < 300
    assert one["time_us"]["low"] < one["time_us"]["value"] < one["time_us"]["high"]
    halves = time("all_gather", GIB, "--ranks", 8) + time("reduce_scatter", GIB, "--ranks", 8)
    assert halves == pytest.approx(one["time_us"]["value"], 0.03)
    assert 10 < time("all_reduce", 0, "--ranks", 8) < time("all_reduce", 0, "--ranks", 80) < 500
    # With one rank on each node, a ring has only that rank's adapter.
    assert collective(costctl, "all_reduce", GIB, "--ranks", 8, "--nodes", 8)["bus_gb_per_s"] < 25
    assert time("send_receive", GIB, "--nodes", 2) > 5 * time("send_receive", GIB)
    assert time("all_to_all", GIB) > 3 * time("all_gather", GIB)


def test_a_measured_curve_takes_its_place(costctl, tmp_path):
    (tmp_path / "run.log").write_text(nccl_log(50))
    assert costctl.json("import", tmp_path / "run.log")["imported"] == len(SIZES)
    assert costctl.json("import", tmp_path / "run.log")["imported"] == 0
    exact, between = (collective(costctl, "all_reduce", n, "--ranks", 8) for n in (GIB, GIB // 2))
    assert (exact["source"], between["source"]) == ("SOURCE_MEASURED", "SOURCE_LEARNED")
    assert exact["bus_gb_per_s"] == pytest.approx(50, 1e-4)
    assert between["bus_gb_per_s"] == pytest.approx(50, 0.01)
    assert collective(costctl, "all_gather", GIB, "--ranks", 4)["bus_gb_per_s"] == pytest.approx(
        50, 0.1
    )
    assert collective(costctl, "all_reduce", GIB, "--ranks", 16)["source"] == "SOURCE_ANALYTIC"

    # They are records like any other, and an export holds them.
    assert {row["engine"] for row in costctl.json("accuracy")["rows"]} == {"nccl"}
    costctl("export", "--output", tmp_path / "all.csv")
    other = Costctl(tmp_path, "--db", tmp_path / "other.db")
    other("import", tmp_path / "all.csv")
    assert collective(other, "all_reduce", GIB, "--ranks", 8) == exact
    assert costctl.json("import", tmp_path / "all.csv")["imported"] == 0


def test_plans_use_it(costctl, tmp_path):
    def communication():
        where = ("--cluster", cluster_file(tmp_path), "--global-batch", 16)
        only = ("--only", "dp=16,zero=0,recompute=none")
        return costctl.json("plan", "resnet50", *where, *only)["plans"][0]["communication_us"]

    before = communication()
    (tmp_path / "run.log").write_text(nccl_log(5, ranks=16, nodes=2))
    costctl("import", tmp_path / "run.log")
    assert communication() > 10 * before


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.upper().encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: "".join(f"[1,0]<stdout>:{x}\n" for x in text.splitlines()).encode(),
        lambda text: "".join(f" 0: {x}\n\n" for x in text.splitlines()).encode(),
        lambda text: ("host:1:1 [0] NCCL INFO Channel\n" * 5000 + text).encode(),
        lambda text: text.partition("\n")[2].encode(),
    ],
)
def test_logs_as_people_save_them(costctl, tmp_path, saved):
    (tmp_path / "run.log").write_bytes(saved(nccl_log(50)))
    assert costctl.json("import", tmp_path / "run.log")["imported"] == len(SIZES)
    assert collective(costctl, "all_reduce", GIB, "--ranks", 8)["bus_gb_per_s"] == pytest.approx(
        50, 1e-4
    )


def test_a_log_with_no_time_is_refused(costctl, tmp_path):
    (tmp_path / "run.log").write_text(nccl_log(50).partition("1048576")[0])
    assert "all_reduce_perf failed or was cut short" in costctl.error(
        "import", tmp_path / "run.log"
    )


@pytest.mark.parametrize(
    ("name", "count", "device", "kind", "ranks", "nodes", "time_us"),
    [
        ("old_all_reduce_a100_1x8", 32, "a100-sxm-40gb", "all_reduce", 8, 1, 8159.5),
        ("old_all_gather_a100_1x8", 29, "a100-sxm-40gb", "all_gather", 8, 1, 4413.4),
        ("old_alltoall_a100_1x8", 29, "a100-sxm-40gb", "all_to_all", 8, 1, 4335.5),
        ("old_all_reduce_a100_2x8_info_tagged", 30, "a100-sxm-40gb", "all_reduce", 16, 2, 47392),
        ("new_five_tests_h100_1x8", 50, "h100-sxm", "reduce_scatter", 8, 1, 2739.09),
        ("new_five_tests_h100_10x8", 50, "h100-sxm", "send_receive", 80, 10, 70501.7),
        ("new_alltoall_sendrecv_h100_2x1_cut_short", 10, "h100-sxm", "all_to_all", 2, 2, 39864.6),
        ("new_alltoall_failed_sendrecv_h100_2x4", 10, "h100-sxm", "send_receive", 8, 2, None),
    ],
)
def test_real_logs(costctl, test_data, name, count, device, kind, ranks, nodes, time_us):
    reply = costctl.json("import", test_data / f"data/nccl/{name}.log")
    assert reply["imported"] == count
    assert any("cut short" in x for x in reply["notices"]) == ("cut" in name or "failed" in name)
    cost = collective(costctl, kind, GIB, "--device", device, "--ranks", ranks, "--nodes", nodes)
    if time_us is None:
        assert (cost["source"], "unhealthy" in reply["notices"][-1]) == ("SOURCE_ANALYTIC", True)
    else:
        assert cost["time_us"]["value"] == pytest.approx(time_us)


def paddle_cluster(model="Tesla V100-SXM2-32GB"):
    machines = []
    for first in (0, 4):
        gpu = {"type": "GPU", "model": model, "memory": "16", "sp_gflops": "15700"}
        devices = [gpu | {"global_id": first + i, "local_id": i} for i in range(2)]
        devices += [
            {"type": "CPU", "global_id": first + 2},
            {"type": "NIC", "global_id": first + 3},
        ]
        pairs = [(first, first + 1, "NVL", 42), (first, first + 2, "PHB", 12)]
        pairs += [(first + 1, first, "NVL", 84), (first, 4 - first, "NET", "1.5")]
        keys = ("source_global_id", "target_global_id", "type", "bandwidth")
        links = [dict(zip(keys, pair, strict=True)) for pair in pairs]
        machines.append({"hostname": f"host{first}", "devices": devices, "links": links})
    return machines


def cluster_as_read(costctl, path):
    return costctl.json("plan", "demo", "--cluster", path, "--global-batch", 16)


def test_cluster_files(costctl, tmp_path):
    path = json_file(tmp_path / "paddle.json", machines=paddle_cluster())
    assert cluster_as_read(costctl, path)["cluster"] | {"file": ""} == {
        **{"device": "v100-sxm-32gb", "nodes": 2, "devices_per_node": 2, "file": ""},
        **{"intra_node_gb_per_s": 42, "inter_node_gb_per_s": 1.5, "memory_bytes": str(16 * GIB)},
        **{"link_domain": 2, "name": "", "devices": 0},
    }
    content = {"Device": "H100", "NODES": "2", "devices_per_node": 8.0}
    path.write_text(json.dumps(content, indent=1).replace("\n", "\r\n"), encoding="utf-8-sig")
    reply = cluster_as_read(costctl, path)
    assert [reply["cluster"][f"{key}_node_gb_per_s"] for key in ("intra", "inter")] == [450, 50]
    assert sum("as is usual for h100-sxm" in notice for notice in reply["notices"]) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": 0}, "'nodes' is 0"),
        ({"nodes": 1.5}, "whole number"),
        ({"nodes": None}, "needs nodes and devices_per_node"),
        ({"nodes": 10**6}, "at most 1048576"),
        ({"inter_node_gb_per_s": -1}, "must be a number"),
        ({"inter_node_gbps": 200}, "'inter_node_gbps' is not a key"),
        ({"link_domain": 0}, "'link_domain' is 0"),
        ({"link_domain": 8.5}, "whole number"),
        ({"name": 7}, "cluster"),
        ({"device": "abacus"}, "'abacus' has no spec"),
        ({"machines": [*paddle_cluster(), *paddle_cluster("T4")]}, "one kind of device"),
        ({"machines": []}, "no machine in it has a GPU"),
    ],
)
def test_bad_clusters(costctl, tmp_path, changes, message):
    path = cluster_file(tmp_path, **changes)
    assert message in costctl.error("collective", "all_reduce", "--bytes", 1, "--cluster", path)


def test_bad_collectives(costctl, tmp_path):
    def error(kind, *flags):
        return costctl.error(
            "collective", kind, "--bytes", 1, "--cluster", cluster_file(tmp_path), *flags
        )

    assert "all_reduce, all_gather" in error("gossip")
    assert "the cluster's 16 devices" in error("all_reduce", "--ranks", 17)
    assert "use 2 to 2" in error("all_reduce", "--ranks", 9, "--nodes", 1)
