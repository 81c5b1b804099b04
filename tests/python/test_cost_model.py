"""CostModel, without Paddle."""

import json
import sys

import pytest

import costd
from costd import nn
from small_models import QUICK, floats


def row(name, dtype, forward, backward="--"):
    return {
        "name": name,
        "op": name.rpartition("_")[0],
        "config": f"x (Variable) - dtype: {dtype}, shape: [16, {len(forward)}]\n",
        "paddle_gpu_time": forward,
        "paddle_gpu_time_backward": backward,
    }


ROWS = [
    row("abs_0", "float32", "1.5", "2.5"),
    row("abs_1", "float32", "2.259325044404973e-05", "3.10"),
    row("abs_2", "float16", "0.25"),
    row("floor_divide_0", "int32", "--"),
]


def assert_answers(model):
    last = ROWS[1]["config"]
    assert model.get_static_op_time("abs") == {"op_time": "2.259325044404973e-05", "config": last}
    assert model.get_static_op_time("abs", forward=False)["op_time"] == "3.10"
    assert model.get_static_op_time("abs", False, "float16")["op_time"] == "--"
    assert model.get_static_op_time("floor_divide") == model.get_static_op_time("Abs") == {}
    assert len(model.static_cost_data()) == len(ROWS)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "times.json").write_text(json.dumps(ROWS))
    return tmp_path / "times.json"


@pytest.fixture
def _no_paddle(monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", None)


def test_a_table_that_is_passed_in(table):
    for given in (table, str(table), ROWS):
        assert_answers(costd.CostModel(given))
    with pytest.raises(ValueError, match="op_name"):
        costd.CostModel(ROWS).get_static_op_time(None)


@pytest.mark.filterwarnings("ignore:1 of 4 rows")
@pytest.mark.usefixtures("_no_paddle")
def test_the_stores_table(table, empty_store):
    assert float(costd.CostModel().get_static_op_time("conv2d", forward=False)["op_time"]) > 0
    assert costd.import_static_table(table, device="V100").row_count == 4
    assert_answers(costd.CostModel())
    costd.import_static_table(table, name="other", device="A100")
    assert [each.name for each in costd.list_static_tables()] == ["costd", "other", "times"]
    with pytest.raises(ValueError, match="stored_table=name"):
        costd.CostModel().static_cost_data()
    assert_answers(costd.CostModel(stored_table="other"))
    [found] = costd.get_static_rows("abs", dtype="f16", table="times")
    assert (found.time_us, found.forward_and_backward_us, found.source) == (250, None, "static")


def test_an_installed_paddles_table_is_read_without_importing_it(table, tmp_path, monkeypatch):
    (folder := tmp_path / "paddle/cost_model").mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("raise ImportError")
    table.rename(folder / "static_op_benchmark.json")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "paddle", raising=False)
    assert_answers(costd.CostModel())


@pytest.mark.filterwarnings("ignore::costd.CostdWarning")
def test_the_store_answers_as_paddles_file_does(paddle_data, empty_store):
    path = paddle_data / "static_op_benchmark.json"
    costd.import_static_table(path)
    file, store = costd.CostModel(path), costd.CostModel(stored_table=path.stem)
    assert file.get_static_op_time("conv2d", forward=False)["op_time"] == "169.36035741527735"
    for op in {each["op"] for each in file.static_cost_data()}:
        for question in [(op, way, dtype) for way in (0, 1) for dtype in ("float32", "16", "int")]:
            assert store.get_static_op_time(*question) == file.get_static_op_time(*question)


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "not valid JSON"), ("{}", "list of rows"), ('[{"op": "abs"}]', "row 0 .* 'config'")],
)
def test_bad_tables(content, message, table):
    table.write_text(content)
    with pytest.raises(ValueError, match=message):
        costd.CostModel(table).static_cost_data()


def op_times(data):
    times = [data.get_op_time_ms(index) for index in range(len(data.op_types))]
    assert sum(times) == pytest.approx(sum(op.time_us.value for op in data.report.ops) / 1000)
    return times


def test_profile_measure_on_the_demo():
    model = costd.CostModel()
    startup, main = model.build_program()
    data = model.profile_measure(startup, main, "CPU", ["time"], **QUICK)
    assert data.op_types == ("Gemm", "ReduceMean", "Gradient", "SGD", "SGD")
    assert data.report.inputs[0].shape == (10, 1)
    assert data.get_whole_time_ms() == data.report.time_us.value / 1000 > 0
    assert min(op_times(data)) > 0
    interval = data.get_op_interval_ms(0)
    assert interval.low <= data.get_op_time_ms(0) <= interval.high
    with pytest.raises(IndexError, match="has 5"):
        data.get_op_time_ms(5)


def test_a_fused_kernels_time_is_shared_and_a_view_has_none():
    nn.conv2d(costd.data("x", [None, 192]).reshape([0, 3, 8, 8]), 4, 3, act="relu")
    programs = costd.default_startup_program(), costd.default_main_program()
    data = costd.CostModel().profile_measure(*programs, "cpu", feed={"x": floats(3, 192)}, **QUICK)
    assert data.report.inputs[0].shape == (3, 192)
    assert any(len(kernel.nodes) == 2 for kernel in data.report.ops)
    reshape, conv, relu = op_times(data)
    assert reshape == 0 < relu < conv


def test_mistakes_in_profile_measure():
    model = costd.CostModel()
    startup, main = model.build_program()
    if all(device.id == "cpu" for device in costd.list_devices()):
        with pytest.raises(costd.UnavailableError, match=r"no device 'gpu'.*device='cpu'"):
            model.profile_measure(startup, main)
    for arguments, message in [
        ((startup, main, "tpu"), "use 'cpu'"),
        ((startup, main, "cpu", ["energy"]), "may hold 'time'"),
        ((main, startup, "cpu"), "swapped"),
        ((startup, "model.onnx", "cpu"), "paddle.static.Program"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.profile_measure(*arguments)
