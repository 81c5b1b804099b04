"""Writes small, randomly weighted models of many families with both of PyTorch's exporters.

Usage: export_models.py FOLDER. Each NAME.onnx gets a NAME.npz of inputs. Files that exist are kept.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from torch import nn
from torchvision import models
from torchvision.models import segmentation
from transformers.models.whisper.modeling_whisper import WhisperEncoder

LAYERS = {"num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 96}
TEXT = {**LAYERS, "hidden_size": 64, "vocab_size": 300, "pad_token_id": 1}
DECODER = {**TEXT, "num_key_value_heads": 2, "use_cache": False}
SEQ2SEQ = {"d_model": 48, "encoder_layers": 2, "decoder_layers": 2, "use_cache": False}
IMAGE = {**LAYERS, "hidden_size": 64, "image_size": 64, "patch_size": 16}


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(4, 16), nn.SiLU()
        )
        self.middle = nn.Sequential(
            nn.MaxPool2d(2, ceil_mode=True),
            nn.Conv2d(16, 24, 3, padding=2, dilation=2),
            nn.InstanceNorm2d(24, affine=True),
            nn.PReLU(24),
            nn.ConvTranspose2d(24, 16, 3, stride=2, padding=1, output_padding=1),
            nn.BatchNorm2d(16),
            nn.Mish(),
        )
        self.head = nn.Sequential(
            nn.Conv2d(32, 20, 1),
            nn.PixelShuffle(2),
            nn.Upsample(scale_factor=0.75, mode="bicubic"),
            nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True),
            nn.Upsample(scale_factor=2),
            nn.LogSoftmax(dim=1),
        )

    def forward(self, x):
        skip = self.down(x)
        return self.head(torch.cat([skip, self.middle(skip)], dim=1))


class Chunks(nn.Module):
    """Tensor methods that the exporters write as sequences, branches and scatters."""

    def forward(self, x):
        a, b, c = x.unbind(1)
        left, right = (a * b).chunk(2, dim=-1)
        y = torch.zeros_like(c)
        y[:, :32] = torch.cat([right, left.roll(3, 1)], -1).split([32, 32], dim=1)[0]
        y = torch.einsum("bij,bkj->bik", y, c.tril().flip(1))
        return nn.functional.normalize(y.repeat(1, 2, 1).mean(-1, keepdim=True).squeeze(-1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(10, 10, 3, padding=1), nn.ConvTranspose1d(10, 10, 1))
        self.lstm = nn.LSTM(64, 24, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(48, 16, batch_first=True)
        self.rnn = nn.RNN(16, 8, nonlinearity="relu", batch_first=True)

    def forward(self, x):
        return self.rnn(self.gru(self.lstm(self.front(x))[0])[0])[0]


class Warp(nn.Module):
    """Sampling and selection, as in optical flow and detection."""

    def __init__(self):
        super().__init__()
        self.flow = nn.Conv3d(1, 2, (3, 3, 3), padding=(0, 1, 1))

    def forward(self, x):
        grid = self.flow(x[:, None])[:, :, 0].permute(0, 2, 3, 1)
        warped = nn.functional.grid_sample(x, grid, padding_mode="border", align_corners=False)
        values, indices = warped.flatten(2).topk(5)
        return values + x.flatten(2).gather(2, indices) + x[x > 0.5].mean()


class FirstOutput(nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        if self.names == ["x"]:
            result = self.model(*inputs)
        else:
            result = self.model(**dict(zip(self.names, inputs, strict=True)))
        return result if torch.is_tensor(result) else next(iter(result.values()))


def images(size=64):
    return {"x": torch.randn(2, 3, size, size)}


def tokens(decoder_ids=False):
    mask = torch.ones(2, 12, dtype=torch.int64)
    mask[1, 9:] = 0
    inputs = {"input_ids": torch.randint(2, 300, (2, 12)), "attention_mask": mask}
    return inputs | ({"decoder_input_ids": torch.randint(2, 300, (2, 12))} if decoder_ids else {})


def from_config(model_class, **config):
    return lambda: model_class(model_class.config_class(**config))


MODELS = {
    "resnet18": (models.resnet18, images()),
    "regnet_y": (models.regnet_y_400mf, images()),
    "densenet": (lambda: models.DenseNet(16, (2, 2, 2, 2)), images()),
    "squeezenet": (models.squeezenet1_1, images()),
    "googlenet": (lambda: models.googlenet(aux_logits=False, init_weights=False), images()),
    "shufflenet": (models.shufflenet_v2_x0_5, images()),
    "mobilenet_v3": (models.mobilenet_v3_small, images()),
    "convnext": (
        from_config(hf.ConvNextV2Model, hidden_sizes=[16, 32, 48, 64], depths=[1] * 4),
        images(),
    ),
    "swin": (lambda: models.SwinTransformer([4, 4], 24, [2, 2], [2, 4], [7, 7]), images()),
    "lraspp": (lambda: segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), images()),
    "deeplab": (lambda: segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None), images()),
    "segformer": (from_config(hf.SegformerForSemanticSegmentation, depths=[1] * 4), images()),
    "unet": (UNet, images()),
    "chunks": (Chunks, images()),
    "recurrent": (Recurrent, {"x": torch.randn(2, 10, 64)}),
    "warp": (Warp, images()),
    "vit": (from_config(hf.ViTModel, **IMAGE), images()),
    "dinov2": (from_config(hf.Dinov2Model, **IMAGE), images(96)),
    "clip_text": (from_config(hf.CLIPTextModel, **TEXT), tokens()),
    "roberta": (from_config(hf.RobertaModel, **TEXT), tokens()),
    "albert": (from_config(hf.AlbertModel, **TEXT), tokens()),
    "mpnet": (from_config(hf.MPNetModel, **TEXT), tokens()),
    "deberta": (from_config(hf.DebertaV2Model, **TEXT, relative_attention=True), tokens()),
    "gpt2": (from_config(hf.GPT2Model, n_embd=64, n_layer=2, n_head=4, use_cache=False), tokens()),
    "opt": (from_config(hf.OPTModel, **TEXT, ffn_dim=96, use_cache=False), tokens()),
    "qwen2": (from_config(hf.Qwen2ForCausalLM, **DECODER), tokens()),
    "t5": (
        from_config(hf.T5Model, d_model=64, d_ff=96, num_layers=2, vocab_size=300, use_cache=False),
        tokens(decoder_ids=True),
    ),
    "bart": (from_config(hf.BartModel, **SEQ2SEQ, vocab_size=300), tokens(decoder_ids=True)),
    "distilbert": (from_config(hf.DistilBertModel, dim=48, n_layers=2, vocab_size=300), tokens()),
    "gpt_neox": (from_config(hf.GPTNeoXModel, **TEXT, use_cache=False), tokens()),
    "gemma2": (from_config(hf.Gemma2Model, **DECODER, head_dim=16), tokens()),
    "bloom": (from_config(hf.BloomModel, n_layer=2, vocab_size=300, use_cache=False), tokens()),
    "whisper": (
        from_config(WhisperEncoder, **SEQ2SEQ, max_source_positions=20),
        {"x": torch.randn(2, 80, 40)},
    ),
    "mobilevit": (from_config(hf.MobileViTForSemanticSegmentation, output_stride=16), images()),
    "beit": (from_config(hf.BeitModel, **IMAGE, use_relative_position_bias=True), images()),
    "wav2vec2": (
        from_config(hf.Wav2Vec2Model, **TEXT, conv_dim=[32] * 7),
        {"x": torch.randn(2, 4000)},
    ),
    "encoder": (
        lambda: nn.TransformerEncoderLayer(64, 4, 96, activation="gelu"),
        {"x": torch.randn(2, 10, 64)},
    ),
}

EXPORTERS = {
    "script11": {"dynamo": False, "opset_version": 11},
    "script17": {"dynamo": False, "opset_version": 17},
    "dynamo": {"dynamo": True},
    "dynamo23": {"dynamo": True, "opset_version": 23},
}


def make(build):
    torch.manual_seed(0)
    model = build().eval()
    # Fresh norms and biases are all ones or zeros, which would hide mistakes.
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and tensor.dim() == 1 and "freq" not in name:
            tensor += torch.rand_like(tensor) / 5
    return model


def export(model, inputs, path, options):
    names = list(inputs)
    if options["dynamo"]:
        dynamic = {"dynamic_shapes": (tuple({0: torch.export.Dim.AUTO} for _ in names),)}
    else:
        dynamic = {"dynamic_axes": {name: {0: "batch"} for name in names}}
    arguments = tuple(inputs.values())
    wrapped = FirstOutput(model, names).eval()
    torch.onnx.export(wrapped, arguments, path, input_names=names, **dynamic, **options)
    np.savez(path.with_suffix(".npz"), **{name: value.numpy() for name, value in inputs.items()})


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (build, inputs) in MODELS.items():
        for exporter, options in EXPORTERS.items():
            path = folder / f"{name}-{exporter}.onnx"
            # Opset 23 differs in its Attention, RMSNormalization and RotaryEmbedding.
            wanted = exporter != "dynamo23" or name in ("qwen2", "roberta", "encoder", "unet")
            if not wanted or path.with_suffix(".npz").exists():
                continue
            try:
                export(make(build), inputs, path, options)
            except Exception as error:
                print(f"PyTorch cannot export {path.stem}: {str(error)[:200]}", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
