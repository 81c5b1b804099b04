"""--train, for every kind of model."""

import json

import numpy as np
import pytest

from harness import QUICK, make_model, node, reference_kernels, save, subgraph, with_numbers

RANDOM = np.random.default_rng(3)
TINY = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
FAMILIES = {
    "bert": {"intermediate_size": 24},
    "distilbert": {"hidden_dim": 24},
    "roberta": {"intermediate_size": 24},
    "gpt2": {},
    "opt": {"ffn_dim": 24},
    "llama": {"intermediate_size": 24, "num_key_value_heads": 1},
    "mistral": {"intermediate_size": 24, "num_key_value_heads": 1, "sliding_window": 3},
    "qwen2": {"intermediate_size": 24, "num_key_value_heads": 2},
    "qwen3": {"intermediate_size": 24, "num_key_value_heads": 1, "head_dim": 4},
}


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@pytest.fixture
def mlp(tmp_path):
    nodes = [
        node("Gemm", "x,w1,b1", "h", name="first"),
        node("Relu", "h", "r", name="relu"),
        node("MatMul", "r,w2", name="second"),
    ]
    weights = {"w1": floats(6, 5), "b1": floats(5), "w2": floats(5, 3)}
    return save(make_model(nodes, {"x": ["batch", 6]}, weights), tmp_path / "mlp.onnx")


def config(folder, family, **keys):
    path = folder / "config.json"
    path.write_text(json.dumps({"model_type": family, **TINY, **FAMILIES[family], **keys}))
    return path


def kernels(report, op):
    return [each for each in report["ops"] if each["signature"]["op"] == op]


def assert_whole_step(costctl, model, *flags):
    """What holds for every training report. Returns it."""
    report = with_numbers(costctl.measure(model, "--train", *flags))
    counts = costctl.inspect(model, "--train", *flags)
    assert [report[key] for key in ("macs", "flops", "param_count")] == [
        counts[key] for key in ("macs", "flops", "param_count")
    ]
    assert counts["param_count"] == costctl.inspect(model, *flags)["param_count"]
    assert not any("NaN" in notice for notice in report["notices"])
    phases = [report["training"][f"{name}_us"] for name in ("forward", "backward", "update")]
    assert sum(time["value"] for time in phases) == pytest.approx(report["time_us"]["value"])
    assert all(0 < time["low"] <= time["value"] <= time["high"] for time in phases)
    known = {op["name"] for op in report["ops"] if op["phase"] == "PHASE_FORWARD"}
    known |= {op["name"] for op in counts["ops"] if op["phase"] == "PHASE_FORWARD"}
    for op in report["ops"]:
        assert (op["forward_op"] in known) == (op["phase"] == "PHASE_BACKWARD"), op["name"]
    return report


def test_the_demo_times_dense_mean_gradients_and_sgd(costctl):
    report = assert_whole_step(costctl, "demo")
    types = {op["type"] for op in report["ops"]}
    assert types == {"Gemm", "ReduceMean", "ReduceMeanGrad", "GemmGrad", "SGD"}
    assert {op["forward_op"] for op in report["ops"] if op["type"] == "GemmGrad"} == {"dense"}
    assert [output["name"] for output in report["outputs"]] == ["loss"]
    text = costctl("measure", "demo", "--train", *QUICK).stdout
    assert all(words in text for words in ("train=sgd", "backward", "gradients 80 B"))


@pytest.mark.parametrize(
    ("optimizer", "op", "state_bytes"),
    [("sgd", "SGD", 0), ("momentum", "Momentum", 200), ("AdamW", "AdamW", 404), ("none", "", 0)],
)
def test_a_step_is_counted_by_hand(costctl, mlp, optimizer, op, state_bytes):
    flags = ("--train", "--optimizer", optimizer, "--dim", "batch=4")
    counts = costctl.inspect(mlp, *flags)
    first, second = 4 * 6 * 5, 4 * 5 * 3
    training = counts["training"]
    assert training["forward"]["macs"] == first + second
    # Nothing needs the gradient of the input.
    assert training["backward"]["macs"] == first + 2 * second
    memory = {
        "parameter_bytes": 200,
        "gradient_bytes": 200,
        "optimizer_state_bytes": state_bytes,
        # The input, the Relu's result and the loss.
        "saved_activation_bytes": 4 * (4 * 6 + 4 * 5 + 1),
    }
    assert training["memory"] == memory
    rows = {row["name"]: row for row in counts["ops"]}
    assert (rows["first/grad"]["type"], rows["first/grad"]["forward_op"]) == ("GemmGrad", "first")
    report = with_numbers(costctl.measure(mlp, *flags))
    assert report["training"]["memory"] == memory
    assert sum(each["macs"] for each in report["ops"]) == 2 * first + 3 * second
    assert len(kernels(report, op)) == (3 if op else 0)
    assert ("update_us" in report["training"]) == bool(op)
    assert all(
        sum(each["node_shares"]) == pytest.approx(1) for each in report["ops"] if each["nodes"]
    )


def test_steps_and_precisions_are_stored_apart(costctl, mlp):
    variants = [(), ("--train",), ("--train", "--optimizer", "sgd"), ("--dtype", "bf16")]
    reports = [costctl.measure(mlp, *flags) for flags in variants]
    assert [costctl.json("show", mlp, *flags) for flags in variants] == reports
    assert "has not been measured" in costctl.error("show", mlp, "--train", "--dtype", "f16")


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_of_config_trains(costctl, tmp_path, family):
    model = config(tmp_path, family)
    report = assert_whole_step(costctl, model, "--dim", "seq=5", "--dim", "batch=2")
    assert (
        report["macs"] == 3 * costctl.inspect(model, "--dim", "seq=5", "--dim", "batch=2")["macs"]
    )
    assert report["training"]["memory"]["gradient_bytes"] == 4 * report["param_count"]
    assert bool(kernels(report, "LogSoftmaxGrad")) == ("bert" not in family)
    assert not reference_kernels(report)


def test_a_config_trains_with_its_own_dropout(costctl, tmp_path):
    def ratios(*flags, **keys):
        report = costctl.measure(config(tmp_path, "gpt2", **keys), "--dim", "seq=4", *flags)
        return sorted(op["signature"]["attrs"] for op in kernels(report, "DropElements"))

    assert ratios() == []
    assert ratios("--train") == ["ratio=0.1"] * 2 * (1 + 2 * 3)
    assert ratios("--train", embd_pdrop=0, resid_pdrop=0, attn_pdrop=0.25) == ["ratio=0.25"] * 4
    assert "0 to 1" in costctl.error("inspect", config(tmp_path, "gpt2", attn_pdrop=2))


def test_batch_norm_and_dropout_of_an_inference_model_train(costctl, tmp_path):
    nodes = [
        node("Conv", "x,w", "c"),
        node("BatchNormalization", "c,scale,shift,mean,variance", "n"),
        node("Dropout", "n,ratio"),
    ]
    weights = {name: np.abs(floats(4)) for name in ("scale", "shift", "mean", "variance")}
    weights |= {"w": floats(4, 3, 1, 1), "ratio": np.float32(0.3)}
    model = save(make_model(nodes, {"x": [2, 3, 4, 4]}, weights), tmp_path / "m.onnx")
    report = assert_whole_step(costctl, model)
    assert len(kernels(report, "TrainingBatchNorm")) == len(kernels(report, "BatchNormGrad")) == 1
    assert len(kernels(report, "DropElements")) == 2
    updated = {op["name"] for op in kernels(report, "AdamW")}
    assert updated == {"w/update", "scale/update", "shift/update"}


def test_a_model_with_a_loss_keeps_it(costctl, tmp_path):
    nodes = [node("MatMul", "x,w"), node("SoftmaxCrossEntropyLoss", "y,labels", "loss")]
    x, w, labels = floats(4, 3), floats(3, 5), np.array([0, 4, 2, 2])
    inputs = {"x": x, "labels": labels}
    model = save(make_model(nodes, inputs, {"w": w}, ("y", "loss")), tmp_path / "m.onnx")
    logits = x @ w
    expected = np.mean(np.log(np.exp(logits).sum(1)) - logits[range(4), labels])
    assert costctl.run(model, inputs, "--train") == [pytest.approx(expected, rel=1e-5)]


def test_gradients_pass_through_loops_and_recurrent_layers(costctl, tmp_path):
    body = subgraph([node("MatMul", "s,w", "t"), node("Identity", "go", "on")], "i,go,s", "on,t")
    nodes = [node("LSTM", "x,lw,lr", ",h"), node("Loop", "trips,,h", body=body)]
    weights = {"lw": floats(1, 12, 2), "lr": floats(1, 12, 3), "w": floats(3, 3)}
    model = make_model(nodes, {"x": [4, 1, 2]}, weights | {"trips": np.int64(5)})
    report = assert_whole_step(costctl, save(model, tmp_path / "m.onnx"))
    assert len(kernels(report, "AdamW")) == 3


def test_what_cannot_train_says_why(costctl, tmp_path, mlp):
    fixed = save(make_model([node("Relu", "x")], {"x": [2]}), tmp_path / "fixed.onnx")
    assert "no weights to train" in costctl.error("measure", fixed, "--train")
    nodes = [node("MatMul", "x,w", "h"), node("ArgMax", "h")]
    classes = save(make_model(nodes, {"x": [2, 2]}, {"w": floats(2, 2)}), tmp_path / "c.onnx")
    assert "no floating-point output" in costctl.error("measure", classes, "--train")
    assert "sgd, momentum, adamw, adamw8bit or none" in costctl.error(
        "inspect", mlp, "--train", "--optimizer", "lamb"
    )
    assert "--train" in costctl.error("measure", mlp, "--optimizer", "sgd")


def test_an_op_with_no_gradient_is_an_error_or_unpriced(costctl, tmp_path):
    nodes = [node("Mul", "x,w", "h"), node("CumProd", "h,axis", name="running")]
    weights = {"w": floats(3), "axis": np.int64(0)}
    model = save(make_model(nodes, {"x": [3]}, weights), tmp_path / "m.onnx")
    assert "'running' (CumProd) has no gradient" in costctl.error("measure", model, "--train")
    counts = costctl.inspect(model, "--train")
    assert counts["bound"] == "BOUND_LOWER"
    assert "gradients" in counts["unpriced"]


def test_a_huge_model_is_counted_but_refused_a_run(costctl, tmp_path):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"model_type": "llama", "num_hidden_layers": 400}))
    counts = costctl.inspect(path, "--train", "--dim", "seq=8")
    assert counts["training"]["memory"]["optimizer_state_bytes"] == 8 * counts["param_count"] + 4
    assert "too big" in costctl.error("measure", path, "--train", "--dim", "seq=8")


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("models/efficientnet_b0.onnx", ()),
        ("models/mobilenet_v2.onnx", ("--dtype", "bf16")),
        ("models/llama_135m.onnx", ("--dim", "seq=8")),
        ("data/paddle/models/ch_PP-OCRv3_det", ("--shape", "x=1x3x64x64")),
        ("data/paddle/models/ch_PP-OCRv4_rec", ("--shape", "x=2x3x48x64")),
        ("data/paddle/models/mobile-zh-det", ("--shape", "x=2x3x64x64")),
    ],
)
def test_real_models_train(costctl, test_data, model, flags):
    report = assert_whole_step(costctl, test_data / model, *flags)
    assert not reference_kernels(report)


def test_a_program_with_its_own_step_is_run_as_written(costctl, tmp_path):
    program = {
        "inputs": [{"name": "x", "shape": [4, 2]}],
        "variables": [{"name": "v", "shape": [2, 3]}],
        "weights": [{"name": "rate", "values": [0]}],
        "nodes": [
            {"name": "dense", "op": "MatMul", "inputs": ["x", "v"], "outputs": ["y"]},
            {"op": "Gradient", "inputs": ["y", "", "v"], "outputs": ["dv"]},
            {"op": "SGD", "inputs": ["v", "dv", "rate"], "outputs": ["next"]},
        ],
        "outputs": ["y"],
        "updates": {"v": "next"},
    }
    path = tmp_path / "step.json"
    path.write_text(json.dumps(program))
    report = assert_whole_step(costctl, path)
    assert (report["workload"], report["macs"]) == ("x=4x2", 2 * 4 * 2 * 3)
    assert len(kernels(report, "SGD")) == 1
    path.write_text(json.dumps(program | {"updates": {"v": "y"}}))
    assert "'v' is f32[2x3], but its update is f32[4x3]" in costctl.error("measure", path)
    path.write_text(json.dumps(program | {"updates": {"x": "y"}}))
    assert "'x' has an update, but is no variable" in costctl.error("inspect", path)
