"""Whole steps of image and language models in PyTorch, each with its row of a CSV of runs."""

import gc
import itertools
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import peft
import timm
import torch
import transformers

from gpu_timers import DEVICE, Call, time_step

Row = dict[str, Any]

CONFIGS = Path(__file__).resolve().parent / "models"
# Names of timm's, with their families. Each takes images of 224 by 224.
IMAGE_MODELS = {
    "caformer_s18": "metaformer",
    "convmixer_768_32": "convmixer",
    "densenet121": "densenet",
    "dla34": "dla",
    "efficientnet_b0": "efficientnet",
    "focalnet_tiny_srf": "focalnet",
    "ghostnet_100": "ghostnet",
    "mixer_b16_224": "mixer",
    "mnasnet_100": "mnasnet",
    "mobilenetv2_100": "mobilenetv2",
    "pit_s_224": "pit",
    "res2net50_26w_4s": "res2net",
    "resnest50d": "resnest",
    "resnet18": "resnet",
    "resnet50": "resnet",
    "resnetv2_50d_gn": "resnetv2",
    "seresnet50": "se_resnet",
    "swin_tiny_patch4_window7_224": "swin",
    "vgg16_bn": "vgg",
    "vit_base_patch16_224": "vit",
}
IMAGE_STEPS = [
    ("infer", "nhwc", 256),
    ("infer", "nchw", 256),
    ("infer", "nchw", 1),
    ("infer", "nhwc", 32),
    ("train", "nhwc", 64),
    ("train", "nchw", 64),
]
LORA_RANK = 16


def release() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def timed(described: Row, step: Call, seconds: float) -> Iterator[Row]:
    """A step that does not fit has no row."""
    try:
        yield described | time_step(step, seconds)
    except torch.OutOfMemoryError:
        return


@dataclass(frozen=True)
class ImageJob:
    """As timm's own benchmark does it, under autocast, but without cuDNN's autotuning."""

    model: str
    mode: str
    layout: str
    batch: int

    def step(self) -> Call:
        order = torch.channels_last if self.layout == "nhwc" else torch.contiguous_format
        with torch.device(DEVICE):
            model = timm.create_model(self.model).to(memory_format=order)
            images = torch.randn(self.batch, 3, 224, 224).contiguous(memory_format=order)
            labels = torch.randint(1000, (self.batch,))
        model.train(self.mode == "train")
        optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

        def run() -> None:
            with torch.autocast(DEVICE, torch.float16):
                with torch.set_grad_enabled(model.training):
                    scores = model(images)
                if not model.training:
                    return
                loss = torch.nn.functional.cross_entropy(scores, labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

        return run

    def warm_up(self) -> None:
        self.step()()

    def time(self) -> Iterator[Row]:
        described = {
            "model": self.model,
            "family": IMAGE_MODELS[self.model],
            "mode": self.mode,
            "optimizer": "momentum" if self.mode == "train" else "",
            "dtype": "f16",
            "layout": self.layout,
            "batch": self.batch,
        }
        yield from timed(described, self.step(), 0.12)


@dataclass(frozen=True)
class LanguageJob:
    """transformers' own code in bf16, which for an f32 checkpoint is autocast."""

    model: str

    def warm_up(self) -> None:
        pass

    def time(self) -> Iterator[Row]:
        settings = json.loads((CONFIGS / f"{self.model}.json").read_text())
        config = transformers.AutoConfig.for_model(**settings)
        is_half = "dtype" in settings
        with torch.device(DEVICE):
            model = getattr(transformers, settings["architectures"][0])._from_config(
                config, dtype=torch.bfloat16 if is_half else torch.float32
            )
        steps = itertools.chain(
            inference_steps(model, is_half), training_steps(model, is_half), lora_steps(model)
        )
        for described, step in steps:
            release()
            fixed = {"model": self.model, "family": settings["model_type"], "dtype": "bf16"}
            yield from timed(fixed | described, step, 0.1)


Steps = Iterator[tuple[Row, Call]]


def tokens(model: Any, batch: int, length: int) -> Any:
    return torch.randint(model.config.vocab_size, (batch, length), device=DEVICE)


def autocast(enabled: bool) -> Any:
    return torch.autocast(DEVICE, torch.bfloat16, enabled)


def inference_steps(model: Any, is_half: bool) -> Steps:
    def infer(ids: Any, **more: object) -> Any:
        with torch.no_grad(), autocast(not is_half):
            return model(ids, **more)

    model.eval()
    for batch, length in ((1, 512), (16, 512), (1, 8192)) if is_half else ((1, 512), (64, 512)):
        ids = tokens(model, batch, length)
        yield {"mode": "infer", "batch": batch, "dims": f"seq={length}"}, partial(infer, ids)
    if is_half:
        batch, past = 16, 512
        cache = infer(tokens(model, batch, past), logits_to_keep=1).past_key_values
        ids = tokens(model, batch, 1)

        def decode() -> None:
            infer(ids, past_key_values=cache)
            cache.crop(-1)

        yield {"mode": "infer", "batch": batch, "dims": f"seq=1;past={past}"}, decode
        cache = None


def training_steps(model: Any, is_half: bool) -> Steps:
    """A half checkpoint's optimizer has f32 master weights."""
    weights = list(model.parameters())
    if 24 * sum(each.numel() for each in weights) > torch.cuda.mem_get_info()[1]:
        return
    masters = [each.detach().float() for each in weights] if is_half else weights
    optimizer = torch.optim.AdamW(masters, 1e-5, fused=True)

    def update() -> None:
        for weight, master in zip(weights, masters, strict=True) if is_half else ():
            master.grad, weight.grad = weight.grad.float(), None
        optimizer.step()
        optimizer.zero_grad()
        if is_half:
            torch._foreach_copy_([each.data for each in weights], masters)

    sizes = ((1, 512), (16, 512), (1, 8192)) if is_half else ((4, 512), (24, 512))
    yield from learning_steps(model, update, not is_half, [(*each, False) for each in sizes])
    yield from learning_steps(model, update, not is_half, [(16, 512, True)])


def lora_steps(model: Any) -> Steps:
    """PEFT's adapters are in f32, and transformers' Trainer runs them under autocast."""
    if not model.can_generate() or model.dtype != torch.bfloat16:
        return
    if getattr(model.config, "num_experts", 0):
        return
    with torch.device(DEVICE):
        adapters = peft.LoraConfig(r=LORA_RANK, target_modules="all-linear")
        adapted = peft.get_peft_model(model, adapters)
    trained = [each for each in adapted.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-5, fused=True)

    def update() -> None:
        optimizer.step()
        optimizer.zero_grad()

    sizes = [(1, 512, False), (8, 512, False), (1, 8192, True)]
    for described, step in learning_steps(adapted, update, True, sizes):
        yield described | {"lora": LORA_RANK}, step


def learning_steps(
    model: Any, update: Call, autocasts: bool, sizes: list[tuple[int, int, bool]]
) -> Steps:
    def learn(ids: Any) -> None:
        with autocast(autocasts):
            loss = model(ids, labels=ids).loss
        loss.backward()
        update()

    model.train()
    model.config.use_cache = False
    for batch, length, recomputes in sizes:
        model.zero_grad()
        if recomputes:
            model.gradient_checkpointing_enable({"use_reentrant": False})
        ids = tokens(model, batch, length)
        described = {"mode": "train", "batch": batch, "dims": f"seq={length}"}
        yield described | {"recompute": "full" if recomputes else ""}, partial(learn, ids)
        if recomputes:
            model.gradient_checkpointing_disable()
            model.disable_input_require_grads()
    model.zero_grad()


def image_rounds(workers: int) -> Iterator[list[ImageJob]]:
    jobs = [ImageJob(model, *step) for model in IMAGE_MODELS for step in IMAGE_STEPS]
    random.Random(0).shuffle(jobs)
    for first in range(0, len(jobs), workers):
        yield jobs[first : first + workers]


def language_rounds(_workers: int) -> Iterator[list[LanguageJob]]:
    names = sorted(path.stem for path in CONFIGS.glob("*.json"))
    random.Random(0).shuffle(names)
    for name in names:
        yield [LanguageJob(name)]
