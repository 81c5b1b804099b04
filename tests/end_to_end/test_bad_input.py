"""Each fault gives a message that names it, the contract's exit status, and an unharmed store."""

import sqlite3
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import QUICK, Costctl, make_model, node, save

WEIGHT = np.ones((40, 40), np.float32)


def dense(shape=("batch", 40)):
    return make_model([node("MatMul", "x,w")], {"x": shape}, {"w": WEIGHT})


def with_external_weight(location, **entries):
    model = dense()
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=value)
    return model


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return list(database.iterdump())


@pytest.fixture(params=["embedded", "served"])
def refused(request, costctl):
    """Checks that measuring fails with these words, and that the store stays as it was."""
    store = costctl.db
    if request.param == "served":
        costctl, store = request.getfixturevalue("daemon").costctl, costctl.folder / "served.db"
    costctl.measure("demo")
    before = dump(store)

    def check(model, words, *flags, status=2):
        path = costctl.folder / "model.onnx"
        if isinstance(model, bytes):
            path.write_bytes(model)
        elif isinstance(model, onnx.ModelProto):
            save(model, path)
        else:
            path = model
        message = costctl.error("measure", path, *QUICK, *flags, status=status)
        for word in [words] if isinstance(words, str) else words:
            assert word in message
        assert dump(store) == before

    yield check
    costctl.measure("demo")


def test_files_that_are_no_model(refused, tmp_path):
    refused(tmp_path / "absent.onnx", ["absent.onnx", "no such file"])
    refused("resnet51", "the built-ins are demo and resnet50")
    refused(tmp_path, "this folder has no")
    refused(b"", "the file is empty")
    refused(b"Dear reader,\nthis is prose.", "not an ONNX model")
    refused(b"PK\x03\x04" + bytes(100), "PyTorch checkpoint")
    refused(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull")
    refused(np.random.default_rng(0).bytes(5000), "not an ONNX model")


def test_json_that_is_no_program(refused, tmp_path):
    path = tmp_path / "program.json"
    for text, words in {
        '{"nodes": [}': "not valid JSON: parse error at line 1",
        '{"hidden_size": 768}': "not a costd.v1.Program",
        '{"weights": [{"name": "w", "shape": [2], "values": [1, null]}]}': "a list holds null",
        '{"inputs": [{"name": "x", "shape": [1.5]}]}': "1.5 is not a size",
        "[" * 100_000: "nested more than 64 deep",
    }.items():
        path.write_text(text)
        refused(path, words)


def test_a_file_cut_off_anywhere(refused):
    whole = dense().SerializeToString()
    for length in [*range(1, 40, 3), len(whole) // 2, *range(len(whole) - 12, len(whole))]:
        refused(whole[:length], "cut off")


def test_unbound_and_misbound_dimensions(refused):
    text = dense(("batch", "seq", 40))
    refused(text, ["unbound dimension", "add --dim seq=N"])
    refused(dense((1, None, 40)), "add --shape x=")
    refused(text, ["no symbolic dimension 'sq'", "batch, seq"], "--dim", "sq=4")
    refused(text, "no input 'z'; it has x", "--shape", "z=1x2x40")
    refused(text, "[batch, seq, 40], which 1x2x41 does not match", "--shape", "x=1x2x41")
    refused(text, "does not match seq=3", "--shape", "x=1x2x40", "--dim", "seq=3")
    for size in ("0", "-1", "four", "1.5", "9" * 30):
        refused(text, "is not a size", "--dim", f"seq={size}")
    refused(text, "write it as in --dim batch=8", "--dim", "seq")
    refused(text, "given twice", "--dim", "seq=1", "--dim", "seq=2")


def test_mismatched_shapes(refused):
    refused(dense((2, 39)), ["node 'y' (MatMul)", "f32[2x39], f32[40x40]", "39 and 40"])
    refused(
        make_model([node("Add", "a,b")], {"a": (2, 3), "b": (4,)}), "2x3 and 4 do not broadcast"
    )
    reshape = make_model([node("Reshape", "x,s")], {"x": (2, 3)}, {"s": np.array([4, -1])})
    refused(reshape, "cannot reshape 2x3 to [4, -1]")
    conv = make_model(
        [node("Conv", "x,w")], {"x": (1, 3, 8, 8)}, {"w": np.ones((4, 2, 3, 3), "f4")}
    )
    refused(conv, "3 channels but the weights expect 2")


def test_broken_graphs(refused):
    cycle = [node("Add", "x,b", "a"), node("Relu", "a", "b"), node("Neg", "b")]
    refused(make_model(cycle, {"x": (2,)}), "cycle: a -> b -> a")
    refused(make_model([node("Relu", "y")], {}), "cycle: y -> y")
    refused(make_model([node("Relu", "ghost")], {"x": (2,)}), "needs 'ghost'")
    refused(make_model([node("Relu", "x"), node("Neg", "x")], {"x": (2,)}), "'y' is defined twice")
    refused(make_model([node("Relu", "x")], {"x": (2,)}, outputs=()), "no outputs")
    refused(make_model([node("Relu", "x", slope=2)], {"x": (2,)}), "attribute 'slope'")


def test_control_flow_that_cannot_be_resolved(refused):
    declare = helper.make_empty_tensor_value_info
    body = helper.make_graph([], "b", [*map(declare, "icv")], [*map(declare, "cv")])
    endless = [node("Loop", ",,x", body=body)]
    refused(make_model(endless, {"x": (2,)}), "over 1000000 nodes")
    forever = [node("Loop", ",go,x", body=body)]
    refused(make_model(forever, {"x": (2,), "go": np.array(True)}), "over 1000000 nodes")
    refused(make_model([node("Expand", "x,n")], {"x": (2,), "n": np.array([3])}), "add --input n=")
    split = node("SplitToSequence", "x")
    split.attribute.add(name="split", type=onnx.AttributeProto.INTS)
    refused(make_model([split], {"x": (2,)}), "'split' must be one integer")
    sequence = node("SequenceConstruct", "x", "s")
    refused(make_model([sequence, node("Relu", "s")], {"x": (2,)}), "input 0 is a sequence")
    refused(make_model([sequence], {"x": (2,)}, outputs="s"), "the output 's' is a sequence")


def test_unsupported_ops_are_all_listed(refused):
    branch = helper.make_graph([node("Whirl", "x", "t")], "branch", [], [])
    nodes = [
        node("Frobnicate", "x", "a"),
        node("Frobnicate", "a", "b"),
        node("Relu", "b", "c", domain="com.example"),
        node("Reorder", "c", "d"),
        node("If", "d", then_branch=branch, else_branch=branch),
    ]
    refused(
        make_model(nodes, {"x": (2,)}),
        "unsupported ops: Frobnicate (2 nodes), Reorder, Whirl (2 nodes), com.example.Relu.",
    )


def test_models_too_big_for_memory(refused):
    refused("resnet50", "too big for memory", "--dim", "batch=10000000")
    refused("resnet50", "too big for any memory", "--dim", f"batch={2**62}")
    refused("resnet50", "memory", "--dim", f"batch={2**36}")
    huge_constant = [
        node("ConstantOfShape", "s", "c"),
        node("Add", "x,c", "a"),
        node("ReduceSum", "a"),
    ]
    refused(
        make_model(huge_constant, {"x": (1,)}, {"s": np.array([10**7] * 2)}), "too big for memory"
    )
    model = with_external_weight("absent.data")
    model.graph.initializer[0].dims[:] = [40, 10**12]
    refused(model, "too big for memory")


def test_limits_of_a_job(costctl):
    foreseen = costctl.error("measure", "resnet50", "--dim", "batch=256", "--memory-limit", "1GB")
    assert "a job may use 1.00 GB" in foreseen
    # Its tensors fit, and the process around them does not.
    assert "passed its limit of 100 kB" in costctl.error("measure", "demo", "--memory-limit=100kB")
    hurried = ("resnet50", "--budget", "0.001", "--time-limit", "0.002")
    assert "time limit of 0.002 s" in costctl.error("measure", *hurried)
    assert costctl.json("list")["measurements"] == []


def test_external_data_stays_in_the_models_folder(refused, tmp_path):
    secret = tmp_path / "secret.data"
    secret.write_bytes(WEIGHT.tobytes())
    folder = tmp_path / "models"
    folder.mkdir()
    (folder / "link.data").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    for location in (
        "../secret.data",
        str(secret),
        "a/../../secret.data",
        "link.data",
        "up/secret.data",
    ):
        refused(
            save(with_external_weight(location), folder / "m.onnx"), "outside the model's folder"
        )


def test_damaged_weights(refused, tmp_path):
    (tmp_path / "w.data").write_bytes(WEIGHT.tobytes()[:-1])
    refused(with_external_weight("w.data"), ["'w.data' is cut off", "tensor 'w'"])
    refused(with_external_weight("w.data", offset=str(2**63 - 1)), "is cut off")
    refused(with_external_weight("w.data", offset="-4"), "is not a size")
    refused(with_external_weight("w.data", length="8"), "needs 6400 bytes but has 8")


def test_an_index_out_of_range(refused, costctl):
    ids = np.array([1, 40])
    model = make_model([node("Gather", "w,ids")], {"ids": ids}, {"w": WEIGHT})
    refused(model, "index 40 is outside a dim of 40", *costctl.input_flags({"ids": ids}))


def test_devices_engines_and_dtypes_that_are_not_here(refused):
    refused("demo", "no device 'gpu'", "--device", "gpu", status=3)
    refused("demo", "use --engine costd", "--engine", "pytorch")
    refused("demo", "use --dtype f32", "--dtype", "f8")
    refused("demo", "--threads", "--threads", "0")


def test_run_needs_real_weights_and_fitting_inputs(costctl, tmp_path):
    def run(model, *flags):
        return costctl.error(
            "run", save(model, tmp_path / "m.onnx"), "--output-dir", tmp_path / "out", *flags
        )

    assert "put the missing 'absent.data' beside" in run(with_external_weight("absent.data"))
    doubles = costctl.input_flags({"x": np.ones((2, 40))})
    assert "must be f32[2x40], but its data is f64[2x40]" in run(dense(), *doubles)
    npy = tmp_path / "input_0.npy"
    npy.write_bytes(npy.read_bytes()[:-3])
    assert "cut off" in run(dense(), *doubles)
    npy.write_text("1,2,3")
    assert "not an .npy file" in run(dense(), *doubles)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (None, "not a costd store"),
        ("CREATE TABLE recipes (name)", "not a costd store"),
        (f"PRAGMA application_id = {0x434F5354}; PRAGMA user_version = 99", "upgrade costd"),
    ],
)
def test_a_file_that_is_not_our_store_is_left_untouched(script, words, tmp_path):
    costctl = Costctl(tmp_path)
    if script is None:
        costctl.db.write_text("my notes\n" * 100)
    else:
        with closing(sqlite3.connect(costctl.db)) as database:
            database.executescript(script)
    before = costctl.db.read_bytes()
    assert words in costctl.error("measure", "demo")
    assert costctl.db.read_bytes() == before
    assert list(tmp_path.iterdir()) == [costctl.db]
