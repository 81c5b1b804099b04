"""The package on the simulated GPU, whose memory the host cannot touch."""

import pytest

import costd
from costd import nn, optimizer
from harness import SIMULATOR
from small_models import assert_near, floats

FEED = {"x": floats(16, 4), "y": floats(16, 1, seed=2)}


@pytest.fixture(autouse=True)
def _simulated_gpu(monkeypatch, tmp_path):
    if not SIMULATOR.exists():
        pytest.skip("costd was built without CUDA")
    monkeypatch.setenv("COSTD_CUDA_LIBRARY", str(SIMULATOR))
    with costd.connect(db=tmp_path / "store.db"):
        yield


def test_training_keeps_its_variables_there_and_follows_the_cpu():
    hidden = nn.dropout(nn.fc(costd.data("x", [None, 4]), 8, name="dense"), 0.25)
    loss = nn.mse_loss(nn.fc(hidden, 1, name="head"), costd.data("y", [None, 1]))
    optimizer.AdamW(0.05).minimize(loss)
    curves, weights = [], []
    for place in (costd.CPUPlace(), costd.CUDAPlace(0)):
        with costd.scope_guard(scope := costd.Scope()):
            executor = costd.Executor(place)
            executor.run(costd.default_startup_program())
            scope["dense.weight"] = floats(4, 8, seed=5)
            scope["head.weight"] = floats(8, 1, seed=6)
            curves.append([executor.run(feed=FEED, fetch_list=[loss])[0] for _ in range(8)])
            weights.append(scope["dense.weight"])
    assert abs(weights[0] - floats(4, 8, seed=5)).max() > 0.05
    assert_near(curves[1], curves[0])
    assert_near(weights[1], weights[0])


def test_a_report_has_the_gpus_fields():
    report = costd.measure("demo", dims={"batch": 2}, device="gpu", budget_seconds=0.02)
    assert (report.gpu.timer, report.gpu.model) == ("cupti", "Simulated GPU")
    assert report.ops[0].gpu.kernels == ("simulated_gemm",)
    assert len(report.to_pandas()) == len(report.ops)
    assert "simulated-gpu" in report.to_text()
    assert [device.id for device in costd.list_devices()] == ["cpu", "gpu:0"]
