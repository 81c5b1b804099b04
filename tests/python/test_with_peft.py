"""The memory of fine-tunes, against what PyTorch and PEFT allocate on the CPU."""

import itertools
import json

import pytest

import costd

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")

SIZES = {"hidden_size": 256, "intermediate_size": 704, "num_hidden_layers": 6, "vocab_size": 4000}
SIZES |= {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 32, "pad_token_id": 0}
BATCH = 2


def allocated_peak(config, length, lora=None, lora_targets=None, freeze=None, recomputes=False):
    """Of a step after the first, with all that outlasts one."""
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(**config)
    )
    for module in [model.model.embed_tokens, *model.model.layers[:freeze]] if freeze else []:
        module.requires_grad_(False)
    if recomputes:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    if lora:
        adapters = peft.LoraConfig(r=lora, target_modules=lora_targets or "all-linear")
        model = peft.get_peft_model(model, adapters)
    model.train()
    trained = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(trained, fused=True)
    ids = torch.randint(config["vocab_size"], (BATCH, length))

    def step():
        with torch.autocast("cpu", torch.bfloat16, config.get("dtype") == "bfloat16"):
            loss = model(ids, labels=ids, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    step()
    states = [each for state in optimizer.state.values() for each in state.values()]
    held = sum(each.nbytes for each in [*model.parameters(), *states])
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = [
        each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"
    ]
    changes = (each.nbytes() for each in sorted(events, key=lambda each: each.start_ns()))
    return held + max(itertools.accumulate(changes))


@pytest.mark.parametrize("length", [64, 512])
@pytest.mark.parametrize("recomputes", [False, True])
@pytest.mark.parametrize(
    ("family", "dtype", "tuning"),
    [
        ("llama", "f32", {}),
        ("llama", "f32", {"freeze": 4}),
        ("llama", "f32", {"lora": 8}),
        ("llama", "f32", {"lora": 32, "lora_targets": ["q_proj", "v_proj"]}),
        ("llama", "bf16", {"lora": 8}),
        ("qwen2", "f32", {"lora": 8}),
        ("qwen3", "f32", {}),
        ("qwen3", "bf16", {"lora": 16}),
        ("phi3", "f32", {"lora": 8}),
    ],
)
def test_a_step_allocates_what_is_planned(tmp_path, family, dtype, tuning, recomputes, length):
    config = SIZES | {"model_type": family, "tie_word_embeddings": family == "qwen2"}
    config["dtype"] = "bfloat16" if dtype == "bf16" else "float32"
    path = tmp_path / "config.json"
    path.write_text(json.dumps(config))
    wanted = allocated_peak(config, length, recomputes=recomputes, **tuning)
    only = {"micro_batch": BATCH, "recompute": "full" if recomputes else "none"}
    where = {"gpus": 1, "device": "rtx-4090", "dtype": dtype, "dims": {"seq": length}}
    (plan,) = costd.plan(path, global_batch=BATCH, only=only, **where, **tuning).plans
    assert plan.allocated_bytes == pytest.approx(wanted, rel=0.03)
    if dtype == "f32" and not recomputes:
        dims = {"batch": BATCH, "seq": length}
        report = costd.estimate(path, engine="pytorch", train=True, dims=dims, **tuning)
        allocated = report.peak_bytes - report.memory.parts.reserve_bytes
        assert allocated == pytest.approx(wanted, rel=0.03)
