"""Times products and models in eager PyTorch, for gpu_checks.py. Prints microseconds as JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
RUNS = 30


def use_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


def repeat(run: Callable[[], object], seconds: float) -> float:
    """The time of a run, with the host queueing several ahead."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        for _ in range(5):
            run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times) / 5


def time_product(rows: int, depth: int, columns: int, dtype: str) -> dict[str, Any]:
    """As costd does it: on values from -1 to 1, once warm, and each from an idle device."""
    use_tf32(dtype == "tf32")
    a, b = (
        torch.empty(shape, device="cuda", dtype=DTYPES[dtype]).uniform_(-1, 1)
        for shape in ((rows, depth), (depth, columns))
    )
    repeat(lambda: a @ b, 0.5)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(RUNS):
            torch.matmul(a, b)
            torch.cuda.synchronize()
    kernels: dict[str, list[float]] = {}
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            kernels.setdefault(event.name, []).append(event.time_range.elapsed_us())
    total = sum(statistics.median(times) * round(len(times) / RUNS) for times in kernels.values())
    if total == 0:
        sys.exit("PyTorch's profiler saw no kernel")
    return {"us": total, "kernels": list(kernels)}


def time_model(name: str, batch: int, dtype: str, sequence: int) -> float:
    """The whole model is in that type. ResNet-50 has the quicker of its two layouts."""
    use_tf32(False)
    if name == "bert":
        bert = transformers.AutoModel.from_config(transformers.AutoConfig.for_model("bert"))
        bert = bert.to("cuda", DTYPES[dtype]).eval()
        ids = torch.randint(bert.config.vocab_size, (batch, sequence), device="cuda")
        mask = torch.ones_like(ids)
        return repeat(lambda: bert(ids, attention_mask=mask), 1)

    def time_resnet(layout: Any) -> float:
        resnet = (
            torchvision.models.resnet50().to("cuda", DTYPES[dtype], memory_format=layout).eval()
        )
        images = torch.rand(batch, 3, 224, 224).to("cuda", DTYPES[dtype], memory_format=layout)
        return repeat(lambda: resnet(images), 1)

    return min(map(time_resnet, (torch.contiguous_format, torch.channels_last)))


def main() -> None:
    wanted = json.loads(sys.argv[1])
    if not torch.cuda.is_available():
        sys.exit("this PyTorch sees no GPU")
    with torch.no_grad():
        # The models first: the profiler slows launches even once it is off.
        models = [
            time_model(name, batch, dtype, wanted["sequence"])
            for name, batch, dtype in wanted["models"]
        ]
        products = [time_product(*each) for each in wanted["products"]]
    print(json.dumps({"products": products, "models": models}))


if __name__ == "__main__":
    main()
