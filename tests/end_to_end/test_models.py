"""Real architectures: measured, looked up after a restart, and checked against ONNX Runtime."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import Daemon, assert_close, onnx_runtime, reference_kernels
from seeded_model import seeded_inputs, with_seeded_weights

# At batch 1 and 128 tokens, computed from each architecture to within 0.1%.
IMAGE_MACS = {
    "resnet50": 4_089_184_256,
    "mobilenet_v2": 300_774_272,
    "efficientnet_b0": 385_814_752,
    "vit_b_16": 17_563_828_224,
}
TEXT_MACS = {"bert_base": 11_173_625_856, "gpt2": 16_114_089_984, "llama_135m": 17_779_654_656}
MACS = IMAGE_MACS | TEXT_MACS


def dims(name, batch, seq):
    return [f"--dim=batch={batch}", *([f"--dim=seq={seq}"] if name in TEXT_MACS else [])]


def check_report(report):
    assert report["source"] == "SOURCE_MEASURED"
    assert "weights are missing; seeded values were used" in report["notices"]
    assert not any("NaN" in notice for notice in report["notices"])
    assert reference_kernels(report) == []
    for time in [report["time_us"], *(op["time_us"] for op in report["ops"])]:
        assert 0 < time["low"] < time["value"] < time["high"]


@pytest.mark.parametrize("name", MACS)
def test_is_measured_embedded_and_served_and_survives_a_restart(name, test_data, costctl, tmp_path):
    model = test_data / "models" / f"{name}.onnx"
    sizes = [dims(name, 1, 128), dims(name, 2, 32)]
    embedded = [costctl.measure(model, *flags) for flags in sizes]
    with Daemon(tmp_path) as daemon:
        served = [daemon.costctl.measure(model, *flags) for flags in sizes]
        assert daemon.stop() == 0
    with Daemon(tmp_path) as daemon:
        assert [daemon.costctl.json("show", model, *flags) for flags in sizes] == served

    for report in embedded + served:
        check_report(report)
    assert int(embedded[0]["macs"]) == pytest.approx(MACS[name], rel=1e-3)
    assert [r["outputs"][0]["shape"][0] for r in embedded + served] == ["1", "2", "1", "2"]
    for here, there in zip(embedded, served, strict=True):
        assert [op["signature"] for op in here["ops"]] == [op["signature"] for op in there["ops"]]


@pytest.mark.parametrize("name", MACS)
def test_agrees_with_onnx_runtime_on_seeded_weights(name, test_data, costctl, tmp_path):
    model = with_seeded_weights(test_data / "models" / f"{name}.onnx", tmp_path / "model")
    inputs = seeded_inputs(model, {"batch": 2, "seq": 40})
    try:
        assert_close(costctl.run(model, inputs), onnx_runtime(model, inputs))
    finally:
        # Hundreds of megabytes, twice.
        shutil.rmtree(tmp_path)


@pytest.fixture(scope="module")
def minilm():
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    except Exception as error:
        pytest.skip(f"cannot download MiniLM from Hugging Face: {error}")


def test_minilm_agrees_with_onnx_runtime_and_is_fused(minilm, costctl):
    inputs = seeded_inputs(minilm, {"batch_size": 3, "sequence_length": 37})
    assert_close(costctl.run(minilm, inputs), onnx_runtime(minilm, inputs))

    report = costctl.measure(minilm, "--dim", "sequence_length=37")
    kernels = [op["signature"] for op in report["ops"]]
    # Opset 11 spells both out.
    assert sum(kernel["op"] == "LayerNormalization" for kernel in kernels) == 13
    assert sum(kernel["fused"].startswith("Gelu") for kernel in kernels) == 6
    assert not any("seeded" in notice for notice in report["notices"])
    assert re.search(r"\n  LayerNormalization +13 ", costctl("show", "1").stdout)


@pytest.mark.parametrize(
    "name",
    [
        "matmul_broadcast_left",
        "mul_broadcast",
        "conv_transpose",
        "shared_weight",
        "past_32_bits",
        "symbolic_batch",
        "pool_same_upper",
        "weights_as_inputs",
        "odd_names",
    ],
)
def test_counts_of_tricky_models(name, test_data, costctl):
    expected = json.loads((test_data / "cases/expected.json").read_text())[name]
    report = costctl.measure(test_data / "cases" / f"{name}.onnx", *expected.pop("flags"))
    found = {key: int(report[key]) for key in ("macs", "flops", "param_count")} | {
        "output_shape": [int(size) for size in report["outputs"][0]["shape"]],
        "input_count": len(report["inputs"]),
        "op_count": len({op["name"] for op in report["ops"]}),
    }
    assert {key: found[key] for key in expected} == expected
