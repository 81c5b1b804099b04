"""costctl bench, and the static tables that its runs give."""

import json
import signal

import pytest

from harness import ROOT, Costctl, json_file, wait_for

FAST = {"rounds": 2, "budget_seconds": 0.001, "threads": 1}
OPS = [{"op": {"relu": "Relu", "exp": "Exp"}, "inputs": ["8x8", "4x64"], "backward": [False, True]}]


def suite_file(folder, cases=OPS, **settings):
    return json_file(folder / "suite.json", cases=cases, **FAST | settings)


def results_of(costctl, label="a"):
    return {each["name"]: each for each in costctl.json("runs", label)["results"]}


def test_a_suite_of_ops_and_models(costctl, tmp_path):
    conv = {"op": "Conv", "inputs": "1x4x8x8;const:4x4x3x3", "attrs": {"pads": [1, 1, 1, 1]}}
    suite = suite_file(
        tmp_path, [conv, {"model": "demo", "dims": {"batch": [1, 8]}, "train": True}]
    )
    run = costctl.json("bench", suite, "--label", "a", "--commit", "abc")["run"]
    assert (run["suite"], run["commit"], run["cases"], run["rounds"]) == ("suite", "abc", 3, 2)
    assert run["machine"] == costctl.json("devices")["devices"][0]["fingerprint"]
    results = results_of(costctl)
    assert list(results) == [
        *("Conv/1x4x8x8;const:4x4x3x3/pads=[1,1,1,1]", "demo/batch=1/train", "demo/batch=8/train")
    ]
    assert all(each["rounds"] == [0, 1] and min(each["times_us"]) > 0 for each in results.values())
    assert "complete already" in costctl("bench", suite, "--label", "a", "--commit", "abc").stderr
    assert results_of(costctl) == results
    assert "another commit" in costctl.error("bench", suite, "--label", "a", "--commit", "def")
    assert "another suite" in costctl.error("bench", suite, "--label", "a", "--rounds", 3)
    assert costctl.json("list")["measurements"] == []


def test_a_failing_case_stops_no_other(costctl, tmp_path):
    bad = [{"op": "MatMul", "inputs": "2x3;4x5"}, {"model": "missing.onnx"}, {"op": "Nothing"}]
    suite = suite_file(tmp_path, [*bad, {"op": "Relu", "inputs": "8"}])
    for _ in range(2):
        assert costctl("bench", suite, "--label", "a", status=1).stdout.count("failed: ") == 3
    assert [len(each["times_us"]) for each in results_of(costctl).values()] == [0, 0, 2, 0]


def test_a_killed_run_goes_on_without_loss_or_repeats(costctl, tmp_path, start):
    suite = suite_file(tmp_path, rounds=6)
    costctl("runs")
    process = start(costctl, "bench", suite, "--label", "a")

    def times():
        reply = costctl("runs", "a", "--json", status=None)
        results = json.loads(reply.stdout or "{}").get("results", [])
        return {each["name"]: each["times_us"] for each in results}

    wait_for(lambda: sum(map(len, times().values())) >= 10)
    process.send_signal(signal.SIGKILL)
    process.wait()
    before = times()
    costctl("bench", suite, "--label", "a")
    for name, result in results_of(costctl).items():
        assert result["rounds"] == list(range(6))
        assert result["times_us"][: len(before[name])] == before[name]


def test_shards_make_one_run_on_a_server(daemon, tmp_path):
    suite, costctl = suite_file(tmp_path), daemon.costctl
    words = ("bench", suite, "--label", "a", "--shard")
    first = costctl.json(*words, "1/3", "--local")["results"]
    assert "has finished only 3 of its 8" in costctl("compare", "a", "a").stderr
    rest = [each for shard in ("2/3", "3/3") for each in costctl.json(*words, shard)["results"]]
    assert sorted(each["name"] for each in first + rest) == list(results_of(costctl))
    assert len(first + rest) == 8
    assert "write I/N" in costctl.error(*words, "4/3")
    assert "--server" in Costctl(tmp_path).error("bench", "--label", "a", "--slurm")


def test_a_slower_model_is_traced_to_its_op(rpc, daemon):
    for label, head_us in (("before", 10), ("after", 30)):
        ops = [("body", 90), ("head", head_us)]
        model = {"name": "model", "times_us": [90 + head_us] * 6}
        model["ops"] = [{"name": name, "type": "Gemm", "times_us": [us] * 6} for name, us in ops]
        rpc("RecordRun", run={"label": label}, results=[model])
    reply = daemon.costctl("compare", "before", "after", status=1)
    assert "In model, head (Gemm) went from 10.0 us to 30.0 us, 100% of it." in reply.stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"cases": []}, "needs a list of 'cases'"),
        ({"cases": OPS, "round": 3}, "'round' is not a key"),
        ({"cases": OPS, "rounds": 1.5}, "whole number from 1 to 1000"),
        ({"cases": OPS, "rounds": None}, "'rounds' has no value"),
        ({"cases": [{"inputs": "8"}]}, "case 1: it needs an 'op' or a 'model'"),
        ({"cases": [{"op": "Relu", "inputs": "8y8"}]}, "'8y8' is not a shape"),
        ({"cases": [{"op": "Relu", "inputs": [8]}]}, "case 1: this is not a case"),
        ({"cases": OPS * 2}, "two cases are called"),
        ({"cases": [{"model": "demo", "dims": {n: list(range(50)) for n in "abcd"}}]}, "100000"),
    ],
)
def test_bad_suites(costctl, tmp_path, content, message):
    assert message in costctl.error(
        "bench", json_file(tmp_path / "s.json", **content), "--label", "a"
    )


@pytest.mark.parametrize("name", ["smoke", "models", "ops"])
def test_the_built_in_suites_run(costctl, name):
    shard = {"smoke": "1/1", "models": "9/9", "ops": "1/40"}[name]
    flags = ("--rounds", 1, "--budget", 0.001, "--shard", shard)
    assert costctl.json("bench", name, "--label", "a", *flags)["results"]


def rows_in(costctl, table, op):
    rows = costctl.json("static", "get", op, "--table", table, "--dtype", "any")["rows"]
    return [row | {"table": ""} for row in rows]


def test_a_run_as_a_static_table(costctl, tmp_path):
    costctl("bench", suite_file(tmp_path), "--label", "a")
    costctl("static", "export", "a", "--output", tmp_path / "mine.json")
    assert costctl.json("static", "import", tmp_path / "mine.json")["imported"] == "4"
    row, results = rows_in(costctl, "mine", "relu")[0], results_of(costctl)
    assert row["config"] == "x (Variable) - dtype: float32, shape: [4, 64]\n"
    assert row["device"] == costctl.json("runs")["runs"][0]["machine"]
    for key, name in (
        ("forward_us", "relu/4x64"),
        ("forward_and_backward_us", "relu/4x64/backward"),
    ):
        first, second = results[name]["times_us"]
        assert row[key] == pytest.approx((first * second) ** 0.5, 1e-3)


def test_a_new_store_starts_with_the_projects_table(costctl):
    path = ROOT / "data/static_op_benchmark.json"
    costctl("static", "import", path, "--name", "again")
    rows = rows_in(costctl, "costd", "conv2d")
    assert rows == rows_in(costctl, "again", "conv2d")
    assert len(rows) > 2
    assert all(0 < row["forward_us"] < row["forward_and_backward_us"] for row in rows)
    suite = json.loads((ROOT / "data/suites/ops.json").read_text())
    ops = {name for case in suite["cases"] for name in case["op"]}
    assert {row["op"] for row in json.loads(path.read_text())} == ops
