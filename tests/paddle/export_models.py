"""Writes models in the installed Paddle's format, each with inputs and what its predictor gives.

Usage: export_models.py FOLDER [MODEL.pdmodel=AxBx...]...
The models that are named are not copied: their .npz file holds their path.
"""

import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import inference, nn
from paddle.vision import models

IMAGE = [(2, 4, 13, 18)]
ROWS = [(2, 5, 8)]
PAIR = [(2, 5, 8), (2, 5, 8)]


class Apply(nn.Layer):
    """function(*layers, *inputs), with one more weight so that there is a weight file."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function = function
        self.parts = nn.LayerList(layers)
        self.gain = self.create_parameter([1], default_initializer=nn.initializer.Constant(1.5))

    def forward(self, x, y=None):
        return self.function(*self.parts, x * self.gain, *([] if y is None else [y]))


def each(*layers):
    return Apply(lambda *args: [layer(args[-1]) for layer in args[:-1]], *layers)


def activations(x):
    return [
        *(f(x) for f in (F.relu, F.relu6, F.sigmoid, F.tanh, F.silu, F.swish, F.mish, F.softsign)),
        *(f(x) for f in (F.hardswish, F.hardsigmoid, F.gelu, F.softmax, F.log_softmax, paddle.erf)),
        *(f(x) for f in (paddle.abs, paddle.exp, paddle.sin, paddle.cos, paddle.square)),
        *(f(x) for f in (paddle.floor, paddle.ceil, paddle.sign, paddle.assign)),
        *(f(x.abs() + 1) for f in (paddle.log, paddle.sqrt, paddle.rsqrt, paddle.reciprocal)),
        F.gelu(x, approximate=True),
        F.leaky_relu(x, 0.1),
        F.elu(x, 0.7),
        F.softplus(x, beta=2),
        paddle.clip(x, -0.5, 0.3),
        paddle.pow(x, 3),
        paddle.scale(x, 2, 0.5, bias_after_scale=False),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
    ]


def arithmetic(x, y):
    whole, divisor = (x * 20).astype("int64"), (y.abs() * 5 + 1).astype("int64")
    return [
        *(x + y[0], x - y, x * y[:, :1], x / (y.abs() + 1), (x.abs() + 1) ** y),
        *(paddle.maximum(x, y), paddle.minimum(x, y), paddle.add_n([x, y, x])),
        *(whole // divisor, whole % divisor, paddle.where(x > y, x, y)),
        *(t.astype("int32") for t in (x < y, x <= y, x >= y, whole == divisor, whole != divisor)),
        paddle.logical_or(paddle.logical_and(x > 0, y > 0), paddle.logical_not(x > y)).astype(
            "int32"
        ),
        *(paddle.matmul(x, y, transpose_y=True), paddle.matmul(x, y, transpose_x=True)),
        paddle.bmm(x, y.transpose([0, 2, 1])),
    ]


def reductions(x):
    return [
        *(x.sum(1), x.mean([0, 2], keepdim=True), x.max(-1), x.min(0), x.prod(1), x.sum()),
        *(x.argmax(1), x.argmin(2, keepdim=True), x.cumsum(1), *paddle.topk(x, 3, axis=1)),
    ]


def shapes(x):
    batch = paddle.shape(x)[0]
    picks = paddle.to_tensor([3, 0, 1])
    return [
        *(x.reshape([batch, -1]), x.reshape([0, 8, 5]), x.flatten(1), x.unsqueeze([0, 2])),
        *(x[:, :1].squeeze(1), x[:, 1:4, 2], x[:, ::2, 7:1:-3], paddle.flip(x, [1])),
        *(paddle.concat([x, x * 2], 1), paddle.stack([x, x + 1], -1)),
        *(*paddle.split(x, 2, axis=2), *paddle.split(x, [1, -1, 2], axis=1)),
        *(paddle.gather(x, picks, axis=1), paddle.gather_nd(x, paddle.to_tensor([[1, 2], [0, 4]]))),
        *(x[:, :1].expand([-1, 3, -1]), x[:, :1].expand_as(x), paddle.tile(x, [2, 1])),
        *(x + paddle.full([batch, 1, 1], 2.5), paddle.full_like(x, 3) * x),
        *(x + paddle.arange(8, dtype="float32"), paddle.tril(x), paddle.triu(x, 1)),
    ]


def pools(x):
    return [
        *(F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, 2, ceil_mode=True)),
        *(F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, exclusive=False)),
        F.avg_pool2d(x, 3, 2, 1, exclusive=False, ceil_mode=True),
        *(F.avg_pool2d(x, 4, 3, "SAME"), F.max_pool2d(x, 3, 2, data_format="NHWC")),
        *(F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, (5, 6))),
    ]


def resizing(x):
    return [
        F.interpolate(x, scale_factor=2),
        F.interpolate(x, size=(7, 31)),
        F.interpolate(x, size=paddle.shape(x)[2:] * 2, mode="bilinear"),
        F.interpolate(x, scale_factor=1.5, mode="bilinear", align_mode=1),
        F.interpolate(x, size=(20, 9), mode="bilinear", align_corners=True),
        F.interpolate(x, size=(20, 25), mode="bicubic"),
        F.interpolate(x, scale_factor=2, data_format="NHWC"),
        F.pixel_shuffle(x, 2),
        *(F.pad(x, [1, 2, 3, 0], mode) for mode in ("reflect", "replicate", "circular")),
        F.pad(x, [1, 2, 3, 0], value=0.5),
    ]


def convolutions():
    return each(
        nn.Conv2D(4, 6, 3, stride=2, padding=[1, 0, 2, 1], groups=2),
        nn.Conv2D(4, 4, 3, padding="SAME", stride=2, groups=4),
        nn.Conv2D(4, 3, (1, 3), dilation=2, padding="VALID"),
        nn.Conv2D(18, 5, 3, padding=1, data_format="NHWC"),
        nn.Conv2DTranspose(4, 6, 3, stride=2, padding=1, output_padding=1),
        nn.Conv2DTranspose(4, 4, 2, stride=2, groups=4),
    )


def norms():
    return each(
        nn.BatchNorm2D(4),
        nn.BatchNorm2D(18, data_format="NHWC"),
        nn.GroupNorm(2, 4),
        nn.InstanceNorm2D(4),
        nn.LayerNorm([13, 18]),
        nn.PReLU(4),
        nn.PReLU(),
    )


def recurrent(layer):
    return Apply(lambda cell, x: paddle.utils.flatten(cell(x)), layer)


def encoder():
    return Apply(
        lambda table, body, x: body(table((x.abs() * 3).astype("int64") % 20)),
        nn.Embedding(20, 16, padding_idx=1),
        nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 4, 32, activation="gelu"), 2),
    )


FAMILIES = {
    "activations": (lambda: Apply(activations), ROWS),
    "arithmetic": (lambda: Apply(arithmetic), PAIR),
    "reductions": (lambda: Apply(reductions), ROWS),
    "shapes": (lambda: Apply(shapes), ROWS),
    "pools": (lambda: Apply(pools), IMAGE),
    "resizing": (lambda: Apply(resizing), IMAGE),
    "convolutions": (convolutions, IMAGE),
    "conv1d": (lambda: each(nn.Conv1D(5, 3, 3, padding=1), nn.Linear(8, 3)), ROWS),
    "conv3d": (lambda: each(nn.Conv3D(2, 3, 3, padding=1)), [(1, 2, 4, 5, 6)]),
    "norms": (norms, IMAGE),
    "lstm": (lambda: recurrent(nn.LSTM(8, 6, 2, direction="bidirect")), ROWS),
    "gru": (lambda: recurrent(nn.GRU(8, 6, 2)), ROWS),
    "rnn": (lambda: recurrent(nn.SimpleRNN(8, 6, activation="relu")), ROWS),
    "encoder": (encoder, [(2, 7)]),
    "resnet18": (lambda: each(models.resnet18()), [(1, 3, 64, 64)]),
    "mobilenet_v3": (lambda: each(models.mobilenet_v3_small()), [(1, 3, 64, 64)]),
    "shufflenet_v2": (lambda: each(models.shufflenet_v2_x0_25()), [(1, 3, 64, 64)]),
}


def predict(model, shapes, target):
    config = inference.Config(str(model), str(model.with_suffix(".pdiparams")))
    config.switch_ir_optim(False)
    if hasattr(config, "disable_onednn"):
        config.disable_onednn()
    config.disable_glog_info()
    predictor = inference.create_predictor(config)
    saved = {"model": str(model.resolve())}
    for name, shape in zip(predictor.get_input_names(), shapes, strict=True):
        saved[f"in_{name}"] = np.random.standard_normal(shape).astype("f4")
        predictor.get_input_handle(name).copy_from_cpu(saved[f"in_{name}"])
    predictor.run()
    for index, name in enumerate(predictor.get_output_names()):
        saved[f"out_{index}"] = predictor.get_output_handle(name).copy_to_cpu()
    np.savez(target, **saved)


def export(folder, suffix):
    for name, (make, shapes) in FAMILIES.items():
        layer = make()
        layer.eval()
        for key, value in layer.state_dict().items():
            if "_mean" in key or "_variance" in key or key.endswith("bias"):
                value.set_value(np.random.uniform(0.5, 1, value.shape).astype("f4"))
        stem = folder / f"{name}_{suffix}"
        specs = [paddle.static.InputSpec([None, *shape[1:]]) for shape in shapes]
        paddle.jit.save(paddle.jit.to_static(layer, specs, full_graph=True), str(stem))
        predict(stem.with_suffix(f".{suffix}"), shapes, stem.with_suffix(".npz"))


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    np.random.seed(0)
    paddle.seed(0)
    export(folder, "pdmodel" if paddle.__version__.startswith("2.") else "json")
    for given in sys.argv[2:]:
        path, shape = given.rsplit("=", 1)
        model = Path(path)
        predict(model, [tuple(map(int, shape.split("x")))], folder / f"{model.parent.name}.npz")


if __name__ == "__main__":
    main()
