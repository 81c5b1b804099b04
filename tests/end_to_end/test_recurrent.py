"""RNN, GRU and LSTM with seeded mixes of their options, against ONNX Runtime."""

import numpy as np
import pytest

from harness import assert_close, make_model, node, onnx_runtime, save

CELLS = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("cell", CELLS)
def test_agrees_with_onnx_runtime(cell, seed, costctl, tmp_path):
    rng = np.random.default_rng(seed)
    gates, functions = CELLS[cell]
    steps, batch, size, hidden = rng.integers(1, [9, 5, 20, 40]).tolist()
    direction = ["forward", "reverse", "bidirectional"][seed % 3]
    passes = 2 if direction == "bidirectional" else 1

    def draw(*shape):
        return rng.standard_normal(shape, dtype="f4") / 3

    def maybe():
        return rng.random() < 0.5

    weights = {"w": draw(passes, gates * hidden, size), "r": draw(passes, gates * hidden, hidden)}
    optional = {
        "b": draw(passes, 2 * gates * hidden),
        "lengths": rng.integers(1, steps + 1, batch, dtype="i4"),
        "h": draw(passes, batch, hidden),
    }
    attributes = {"direction": direction, "hidden_size": hidden}
    if cell == "LSTM":
        optional |= {"c": draw(passes, batch, hidden), "p": draw(passes, 3 * hidden)}
        attributes["input_forget"] = int(maybe())
    if cell == "GRU":
        attributes["linear_before_reset"] = int(maybe())
    if maybe():
        attributes["clip"] = 0.5
    if maybe():
        choices = ["Sigmoid", "Tanh", "Softsign", "Relu"]
        attributes["activations"] = rng.choice(choices, passes * functions).tolist()
    given = {name: value for name, value in optional.items() if maybe()}
    names = ",".join(["x,w,r", *(name if name in given else "" for name in optional)])
    outputs = ["y", "last", "cell"][: 3 if cell == "LSTM" else 2]
    inputs = {"x": draw(steps, batch, size)} | given
    layer = node(cell, names, ",".join(outputs), **attributes)
    path = save(make_model([layer], inputs, weights, outputs), tmp_path / "model.onnx")
    assert_close(costctl.run(path, inputs), onnx_runtime(path, inputs))


def test_a_length_past_the_steps_is_refused(costctl, tmp_path):
    inputs = {"x": np.ones((2, 1, 1), "f4"), "n": np.array([3], "i4")}
    model = make_model([node("RNN", "x,w,w,,n")], inputs, {"w": np.ones((1, 1, 1), "f4")})
    path = save(model, tmp_path / "model.onnx")
    error = costctl.error("run", path, "--output-dir", tmp_path, *costctl.input_flags(inputs))
    assert "a sequence length of 3 does not fit 2 steps" in error
