"""A torch.nn.Module as a model. scripts/check-all runs this where PyTorch is installed."""

import copy

import numpy as np
import pytest

import costd

torch = pytest.importorskip("torch", reason="needs torch; see scripts/check-all")
QUICK = {"budget_seconds": 0.02}


def cnn():
    nn = torch.nn
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(144, 10))


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(50, 8)

    def forward(self, ids, unused=None, mask=None, scale=1.0):
        rows = self.table(ids) * mask[..., None] * scale
        return {"rows": rows, "total": rows.sum(1)}


def test_a_module_is_counted_and_left_as_it_was():
    module, x = cnn(), torch.randn(2, 3, 8, 8)
    before = copy.deepcopy(module.state_dict())
    macs = 2 * (4 * 6 * 6 * 27 + 144 * 10)
    counts = costd.inspect(module, example_inputs=x)
    assert counts.macs == macs
    assert {each.name: each.macs for each in counts.by_scope}["5"] == 2 * 144 * 10
    report = costd.measure(module, example_inputs=(x,), train=True, optimizer="sgd", **QUICK)
    assert report.name == "Sequential"
    assert report.macs > 2 * macs
    trained = sum(each.numel() for each in module.parameters())
    assert report.training.memory.gradient_bytes == 4 * trained
    assert all(each.training for each in module.modules())
    assert all(torch.equal(value, before[key]) for key, value in module.state_dict().items())


def test_a_predictor_takes_other_sizes_than_its_example():
    module, x = cnn(), torch.randn(7, 3, 8, 8)
    predictor = costd.create_predictor(costd.Config(module, example_inputs=x[:1]))
    expected = module.eval()(x).detach()
    np.testing.assert_allclose(predictor.predict(x, batch_size=4), expected, atol=1e-5)


def test_keyword_arguments_and_several_outputs():
    module = Scorer()
    arguments = {"mask": torch.rand(2, 5), "ids": torch.randint(50, (2, 5)), "scale": 2.0}
    outputs = costd.run(module, example_inputs=arguments)
    for actual, expected in zip(outputs.values(), module(**arguments).values(), strict=True):
        np.testing.assert_allclose(actual, expected.detach(), atol=1e-5)


def test_a_module_that_torch_export_refuses_is_traced():
    class Branching(torch.nn.Module):
        def forward(self, x):
            return x.relu() if x.sum().item() > 0 else x

    x = torch.tensor([[3.0, -1.0]])
    with pytest.warns(costd.CostdWarning, match="traced"):
        assert [each.tolist() for each in costd.run(Branching(), example_inputs=x).values()] == [
            [[3, 0]]
        ]


def test_a_profile_taken_on_the_cpu_teaches_the_estimator(empty_store, tmp_path):
    module, x = cnn().eval(), torch.randn(2, 3, 8, 8)
    with torch.no_grad(), torch.profiler.profile(record_shapes=True) as profile:
        module(x)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    with pytest.warns(UserWarning, match="this CPU"):
        assert costd.import_records(tmp_path / "trace.json") >= 4
    (event,) = (event for event in profile.events() if event.name == "aten::convolution")
    op = costd.estimate_op("Conv", "2x3x8x8;4x3x3x3;4", engine="pytorch", explain=True)
    assert op.evidence[0].label == "trace.json"
    assert op.evidence[0].time_us == pytest.approx(event.cpu_time_total, rel=0.01)


def test_mistakes():
    with pytest.raises(ValueError, match="needs `example_inputs`"):
        costd.measure(cnn())
    with pytest.raises(ValueError, match=r"does not fit forward\(ids, unused"):
        costd.measure(Scorer(), example_inputs={"tokens": torch.zeros(1)})
    with pytest.raises(ValueError, match="cannot export Sequential"):
        costd.measure(cnn(), example_inputs=torch.zeros(1, 5))


def test_a_data_loaders_forked_workers_leave_a_scope_alone():
    x = costd.data("x", [None, 4])
    total, executor = x.sum(), costd.Executor()
    executor.run(feed={"x": torch.ones(1, 4)}, fetch_list=[total])
    loader = torch.utils.data.DataLoader(torch.ones(12, 4), batch_size=3, num_workers=2)
    for _ in range(3):
        assert [executor.run(None, {"x": batch}, [total])[0] for batch in loader] == [12] * 4
