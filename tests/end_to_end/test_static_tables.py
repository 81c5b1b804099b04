"""Importing and querying tables in the format of Paddle's static_op_benchmark.json."""

import json

import pytest

from harness import Daemon, with_numbers


def row(name, config, forward="1.5", backward="--"):
    op = name.rsplit("_", 1)[0]
    return {
        "name": name,
        "op": op,
        "config": config,
        "paddle_gpu_time": forward,
        "paddle_gpu_time_backward": backward,
    }


def tensor(dtype, shape):
    return f"x (Variable) - dtype: {dtype}, shape: {shape}\n"


ROWS = [
    row("conv_0", tensor("float32", [2, 3]) + "stride (tuple): [1, 2]\n", "2.5e-05", "4"),
    row("conv_1", tensor("float32", [200, 300]), "--", "--"),
    row("conv_2", tensor("float16", []) + "dtype (string): float32\n"),
    row("conv_3", tensor("bfloat16", [-1, 8])),
    row("conv2d_0", tensor("float32", [1])),
    row("join_0", "x (list<Variable>[2]) - dtype: int32, shape: [4]; \n"),
    row("join_1", "x (list<Variable>[2]) - dtype: int64, shape: [1]; dtype: int64, shape: [2]; \n"),
    row("fill_0", "dtype (string): int64\nvalue (float): 1e-05\n"),
    row("feed_0", "None"),
    {"name": "clip_0", "op": "clip", "config": "", "tensorflow_gpu_time": "0.5"},
]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "times.json").write_text(json.dumps(ROWS))
    return tmp_path / "times.json"


@pytest.fixture
def get(costctl, table):
    costctl("static", "import", table, "--device", "V100")
    return lambda *args: with_numbers(costctl.json("static", "get", *args))["rows"]


def test_every_row_of_exactly_that_op_and_dtype_comes_with_its_shapes(get):
    first, second = get("conv")
    assert (first["table"], first["device"], first["op"]) == ("times", "V100", "conv")
    assert (first["config"], first["source"]) == (ROWS[0]["config"], "SOURCE_STATIC")
    assert first["time_us"] == pytest.approx(0.025)
    assert first["inputs"] == [{"name": "x", "dtype": "f32", "shape": [2, 3]}]
    assert first["attributes"] == [{"name": "stride", "type": "tuple", "value": "[1, 2]"}]
    assert "time_us" not in second
    assert [r["name"] for r in get("CONV", "--dtype", "float16")] == ["conv_2"]
    assert get("conv", "--dtype", "bf16")[0]["inputs"][0]["shape"] == [-1, 8]
    assert len(get("conv", "--dtype", "any")) == 4


def test_lists_and_rows_without_tensors(get):
    assert [x["shape"] for x in get("join", "--dtype", "int32")[0]["inputs"]] == [[4], [4]]
    assert [x["shape"] for x in get("join", "--dtype", "int64")[0]["inputs"]] == [[1], [2]]
    assert get("fill", "--dtype", "int64")[0]["time_us"] == 1500
    assert get("feed", "--dtype", "any")[0]["inputs"] == []
    assert "time_us" not in get("clip", "--dtype", "any")[0]


def test_a_backward_time_says_that_it_includes_the_forward_pass(get, costctl):
    assert get("conv", "--backward")[0]["time_us"] == 4000
    assert "time_us" not in get("conv2d", "--backward", "--table", "times")[0]
    assert "includes the forward pass" in costctl("static", "get", "conv", "--backward").stdout
    assert (
        "includes the forward pass"
        in costctl.json("static", "get", "conv", "--backward")["notices"][0]
    )


@pytest.mark.usefixtures("get")
def test_no_match_says_what_there_is(costctl):
    assert "one of: any, i32, i64" in costctl.error("static", "get", "join")
    assert "is in int" in costctl.error("static", "get", "join", "--dtype", "int")
    assert "there is concat, conv, conv2d" in costctl.error("static", "get", "con")
    assert "no static row" in costctl.error("static", "get", "%' OR 1=1 --")
    assert "no static table 'other'" in costctl.error("static", "get", "conv", "--table", "other")


def test_tables_are_kept_apart_and_a_repeat_changes_nothing(get, table, costctl):
    table.write_text(json.dumps(ROWS, indent=1), "utf-16", newline="\r\n")
    assert costctl.json("static", "import", table)["imported"] == "0"
    table.write_text(json.dumps(ROWS[:1]))
    assert "--replace" in costctl.error("static", "import", table)
    costctl("static", "import", table, "--name", "new'; DROP")
    assert [(r["table"], r["device"]) for r in get("conv")] == [
        ("new'; DROP", "unknown"),
        *[("times", "V100")] * 2,
    ]
    costctl("static", "import", table, "--replace")
    tables = with_numbers(costctl.json("static", "list"))["tables"]
    assert [(t["name"], t["row_count"]) for t in tables][1:] == [("new'; DROP", 1), ("times", 1)]
    assert costctl.json("static", "list", "times")["ops"] == [
        {"op": "conv", "row_count": "1", "dtypes": ["f32"]}
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"rows": ROWS}, "not a static op table"),
        ([], "no row of the table has"),
        ([*ROWS, 3], "row 11 of the table: it must be an object"),
        ([*ROWS, {"op": "abs"}], "needs an 'op' and a 'config'"),
        *(
            ([*ROWS, row("abs_0", "", time)], "write milliseconds")
            for time in ("1,5", "-1", "nan", "2 ms", [])
        ),
    ],
)
def test_a_bad_table_is_refused_whole(content, words, table, costctl):
    table.write_text(json.dumps(content))
    assert words in costctl.error("static", "import", table)
    assert [each["name"] for each in costctl.json("static", "list")["tables"]] == ["costd"]


def test_a_table_survives_a_restart(table, tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.costctl("static", "import", table)
        before = daemon.costctl.json("static", "get", "conv")
    with Daemon(tmp_path) as daemon:
        assert daemon.costctl.json("static", "get", "conv") == before


def test_paddles_own_table(test_data, costctl):
    path = test_data / "data/paddle/static_op_benchmark.json"
    reply = with_numbers(costctl.json("static", "import", path))
    assert (reply["imported"], reply["table"]["op_count"]) == (447, 148)
    assert not any("only as text" in notice for notice in reply["notices"])
    rows = {
        r["name"]: r
        for r in costctl.json("static", "get", "conv2d", "--backward", "--table", path.stem)["rows"]
    }
    assert rows["conv2d_11"]["time_us"] == pytest.approx(169360.357)
    assert rows["conv2d_11"]["inputs"][1]["shape"] == ["2", "512", "129", "129"]
    assert "conv2d_10" not in rows
    assert "one of: any, i32, i64" in costctl.error(
        "static", "get", "floor_divide", "--table", path.stem
    )
