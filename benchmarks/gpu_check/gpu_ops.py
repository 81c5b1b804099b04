"""Seeded random kernels of PyTorch, each with its row of a records CSV."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from gpu_timers import DEVICE, Call, kernel_us

Row = dict[str, Any]
Shape = Sequence[int]
Kernels = Iterator[tuple[Row, list[Call]]]

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
MOST_FLOPS = 2e12
MOST_ELEMENTS = 2**28
# Calls take turns with copies of the weights, which a model's other layers would push out of L2.
WEIGHTS_BYTES = 2**27
MOST_COPIES = 32


def size(dice: random.Random, least: int, most: int, step: int = 1) -> int:
    """Even in its log. Most are round, as models' sizes are."""
    drawn = math.exp(dice.uniform(math.log(least), math.log(most)))
    if dice.random() < 0.7:
        step = max(step, 2 ** (int(math.log2(drawn)) - dice.choice((0, 1, 2))))
    return int(max(round(drawn / step), 1) * step)


def tensor(shape: Shape, dtype: str) -> Any:
    if dtype == "f8":
        return tensor(shape, "bf16").to(torch.float8_e4m3fn)
    return torch.randn(tuple(shape), dtype=DTYPES[dtype], device=DEVICE)


def copies(weights: Any) -> list[Any]:
    count = min(math.ceil(WEIGHTS_BYTES / weights.nbytes), MOST_COPIES)
    return [weights.clone() for _ in range(count)]


def row(op: str, dtype: str, inputs: Sequence[Any], attrs: str = "", **more: object) -> Row:
    shapes = ";".join("x".join(map(str, each.shape)) for each in inputs)
    return {"op": op, "dtype": dtype, "inputs": shapes, "attrs": attrs} | more


def linear(dice: random.Random) -> Kernels:
    dtype = dice.choices(("bf16", "tf32", "f8"), (4, 1, 1))[0]
    step = 16 if dtype == "f8" else dice.choices((64, 8, 1), (14, 5, 1))[0]
    while True:
        m, k, n = (
            size(dice, 1, 131072, 16 if dtype == "f8" else 1),
            size(dice, 16, 32768, step),
            size(dice, 16, 131072, step),
        )
        if 2 * m * k * n < MOST_FLOPS and max(m * k, k * n, m * n) < MOST_ELEMENTS:
            break
    x, all_weights = tensor((m, k), dtype), copies(tensor((n, k), dtype))
    weights = all_weights[0]
    held = {"footprint_bytes": weights.nbytes * len(all_weights)}
    if dtype == "f8":
        one = torch.ones((), device=DEVICE)
        multiply = partial(torch._scaled_mm, scale_a=one, scale_b=one, out_dtype=torch.bfloat16)
        yield (
            row("Gemm", dtype, (x, weights), "transB=1", **held),
            [partial(multiply, x, each.T) for each in all_weights],
        )
        return
    bias = [tensor((n,), dtype)] if dice.random() < 0.3 else []
    yield (
        row("Gemm", dtype, (x, weights, *bias), "transB=1", **held),
        [partial(functional.linear, x, each, *bias) for each in all_weights],
    )
    if m >= 128 and dice.random() < 0.5:
        dy = tensor((m, n), dtype)
        yield (
            row("Gemm", dtype, (dy, weights), **held),
            [partial(torch.mm, dy, each) for each in all_weights],
        )
        yield row("Gemm", dtype, (dy, x), "transA=1"), [partial(torch.mm, dy.T, x)]


def batched_matmul(dice: random.Random) -> Kernels:
    while True:
        batch, step = size(dice, 2, 8192), dice.choices((8, 1), (4, 1))[0]
        m, k, n = (size(dice, 16, 4096, step) for _ in range(3))
        if batch * max(m * k, k * n, m * n) < MOST_ELEMENTS and batch * m * k * n < MOST_FLOPS:
            break
    a, b = tensor((batch, m, k), "bf16"), tensor((batch, k, n), "bf16")
    yield row("MatMul", "bf16", (a, b)), [partial(torch.bmm, a, b)]


def convolution(dice: random.Random) -> Kernels:
    dtype = dice.choices(("f16", "bf16", "tf32"), (3, 2, 1))[0]
    while True:
        batch, width = size(dice, 1, 512), dice.choice((7, 8, 14, 16, 28, 32, 56, 64, 112, 128))
        channels, filters = size(dice, 16, 2048, 8), size(dice, 16, 2048, 8)
        window = dice.choices((1, 3, 5, 7), (6, 10, 1, 1))[0]
        stride = dice.choices((1, 2), (4, 1))[0]
        if dice.random() < 0.05:
            channels, filters, width, stride = 3, dice.choice((16, 32, 64, 96)), 224, 2
        pixels = batch * width**2
        flops = 2 * pixels / stride**2 * channels * filters * window**2
        if flops < MOST_FLOPS / 2 and pixels * max(channels, filters) < MOST_ELEMENTS:
            break

    def image(*shape: int) -> Any:
        return tensor(shape, dtype).contiguous(memory_format=torch.channels_last)

    x, weights = image(batch, channels, width, width), image(filters, channels, window, window)
    pad = window // 2
    attrs = f"pads={pad},{pad},{pad},{pad};strides={stride},{stride}"
    forward = partial(functional.conv2d, x, weights, None, stride, pad)
    yield row("Conv", dtype, (x, weights), attrs), [forward]
    if dice.random() < 0.5:
        dy = forward()
        window_of = ([stride] * 2, [pad] * 2, [1, 1], False, [0, 0], 1)
        backward = partial(torch.ops.aten.convolution_backward, dy, x, weights, None, *window_of)
        for op, other, result in (("ConvInputGrad", weights, x), ("ConvWeightGrad", x, weights)):
            outputs = "x".join(map(str, result.shape))
            wanted = [result is x, result is weights, False]
            yield row(op, dtype, (dy, other), attrs, outputs=outputs), [partial(backward, wanted)]


def attention(dice: random.Random) -> Kernels:
    while True:
        batch, length = size(dice, 1, 256), size(dice, 64, 65536, 1)
        key_heads, sharing = dice.choice((1, 2, 4, 8, 12, 16, 32)), dice.choice((1, 1, 1, 4, 8))
        width = dice.choices((64, 96, 128, 256), (4, 1, 6, 1))[0]
        elements = batch * key_heads * sharing * length * width
        if 4 * elements * length < 2 * MOST_FLOPS and elements < MOST_ELEMENTS / 2:
            break
    causal = sharing > 1 or dice.random() < 0.5
    inputs = [
        tensor((batch, length, heads, width), "bf16").transpose(1, 2).requires_grad_()
        for heads in (key_heads * sharing, key_heads, key_heads)
    ]
    attend = partial(
        functional.scaled_dot_product_attention, *inputs, is_causal=causal, enable_gqa=sharing > 1
    )
    attrs = "is_causal=1" if causal else ""

    def passes(**more: object) -> Kernels:
        y = attend()
        yield row("Attention", "bf16", inputs, attrs, **more), [attend]
        backward = partial(torch.autograd.grad, y, inputs, torch.randn_like(y), retain_graph=True)
        yield row("AttentionGrad", "bf16", inputs, attrs, **more), [backward]

    yield from passes()
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        yield from passes(engine="flash-attention-2")


def stream(dice: random.Random) -> Kernels:
    dtype = dice.choices(("bf16", "f32"), (3, 1))[0]
    columns = size(dice, 64, 16384, 8)
    rows = size(dice, 1, MOST_ELEMENTS // columns)
    x, y, scale = (tensor(shape, dtype) for shape in [(rows, columns)] * 2 + [(columns,)])
    ops: list[tuple[str, list[Any], Callable[..., object]]] = [
        ("Add", [x, y], torch.add),
        ("Mul", [x, y], torch.mul),
        ("Mul", [x, scale], torch.mul),
        ("Relu", [x], torch.relu),
        ("Gelu", [x], functional.gelu),
        ("Swish", [x], functional.silu),
        ("Softmax", [x], partial(torch.softmax, dim=-1)),
        ("RMSNormalization", [x, scale], lambda x, w: functional.rms_norm(x, w.shape, w)),
        ("LayerNormalization", [x, scale], lambda x, w: functional.layer_norm(x, w.shape, w, w)),
    ]
    for op, inputs, function in dice.sample(ops, 3):
        yield row(op, dtype, inputs), [partial(function, *inputs)]


@dataclass(frozen=True)
class OpJob:
    """Some draws of one kind of kernel."""

    draw: Callable[[random.Random], Kernels]
    seed: int
    count: int

    def kernels(self) -> Kernels:
        dice = random.Random(self.seed)
        for _ in range(self.count):
            for described, calls in self.draw(dice):
                torch.backends.cuda.matmul.allow_tf32 = described["dtype"] == "tf32"
                yield described, calls
        torch.backends.cuda.matmul.allow_tf32 = False

    def warm_up(self) -> None:
        for _, calls in self.kernels():
            calls[0]()

    def time(self) -> Iterator[Row]:
        for described, calls in self.kernels():
            time_us = round(kernel_us(calls), 2)
            yield described | {"engine_version": "kernel-times", "time_us": time_us}


def op_rounds(workers: int) -> Iterator[list[OpJob]]:
    # cuDNN compiles a kernel for each shape of attention, which takes about a second.
    counts = {linear: 14, batched_matmul: 3, convolution: 12, attention: 1, stream: 3}
    for number in range(1000):
        for draw, count in counts.items():
            yield [OpJob(draw, 100 * number + worker, count) for worker in range(workers)]
