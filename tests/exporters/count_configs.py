"""Writes FOLDER/counts.json: for some configs, the parameters and MACs that transformers has."""

import json
import sys
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForPreTraining

SIZES = {"vocab_size": 101, "hidden_size": 48, "num_hidden_layers": 3, "num_attention_heads": 6}
GATED = SIZES | {"intermediate_size": 80, "num_key_value_heads": 2}
CONFIGS = {
    "bert": [
        SIZES,
        SIZES | {"intermediate_size": 50, "type_vocab_size": 1},
        SIZES | {"architectures": ["BertForPreTraining"]},
    ],
    "distilbert": [SIZES, {"dim": 48, "n_layers": 2, "n_heads": 3, "hidden_dim": 50}],
    "roberta": [{}, SIZES | {"max_position_embeddings": 514, "type_vocab_size": 1}],
    "xlm-roberta": [{}, SIZES],
    "gpt2": [
        {"n_embd": 48, "n_layer": 2, "n_head": 3},
        SIZES | {"n_inner": 70, "tie_word_embeddings": False, "n_positions": 40},
    ],
    "opt": [
        SIZES,
        SIZES | {"word_embed_proj_dim": 20, "do_layer_norm_before": False, "ffn_dim": 64},
        SIZES | {"enable_bias": False, "layer_norm_elementwise_affine": False},
        SIZES | {"_remove_final_layer_norm": True, "tie_word_embeddings": False},
    ],
    "llama": [
        SIZES,
        GATED | {"head_dim": 20, "tie_word_embeddings": True},
        GATED | {"attention_bias": True, "mlp_bias": True},
    ],
    "mistral": [GATED, GATED | {"head_dim": 4, "sliding_window": None}],
    "qwen2": [GATED, GATED | {"tie_word_embeddings": True}, SIZES | {"num_key_value_heads": None}],
    "qwen3": [GATED, GATED | {"head_dim": 20, "attention_bias": True, "tie_word_embeddings": True}],
}


def build(family, keys):
    kind = AutoModel if "bert" in family else AutoModelForCausalLM
    kind = AutoModelForPreTraining if "architectures" in keys else kind
    return kind.from_config(
        AutoConfig.for_model(family, **keys), attn_implementation="eager"
    ).eval()


def macs(model, batch, seq, past=0):
    cache = {}
    if past:
        warm = model(torch.zeros(batch, past, dtype=torch.long), use_cache=True)
        cache = {"past_key_values": warm.past_key_values}
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(batch, seq, dtype=torch.long), **cache)
    # It works out the rotary angles by a matrix product with nothing to sum.
    angles = sum(
        sum(ops.values())
        for name, ops in counter.get_flop_counts().items()
        if name.endswith("rotary_emb")
    )
    return (counter.get_total_flops() - angles) // 2


def main():
    cases = []
    torch.set_grad_enabled(False)
    for family, variants in CONFIGS.items():
        for keys in variants:
            model = build(family, keys)
            decode = [] if "bert" in family else [{"batch": 3, "seq": 1, "past": 11}]
            cases += [
                {
                    "config": {"model_type": family} | keys,
                    "dims": dims,
                    "parameters": sum(weight.numel() for weight in model.parameters()),
                    "macs": macs(model, **dims),
                }
                for dims in [{"batch": 2, "seq": 7}, *decode]
            ]
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    Path(sys.argv[1], "counts.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main()
