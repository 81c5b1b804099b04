"""Printed settings go through each framework's own checks, and come out as the plan."""

import json
import math
import shlex
import sys
import types

import pytest
from packaging.version import Version

import costd
from training_logs import megatron_steps

LLAMA = {"model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192, "vocab_size": 32000}
LLAMA |= {"num_hidden_layers": 24, "num_attention_heads": 16, "num_key_value_heads": 8}
MIXTRAL = LLAMA | {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}
DEEPSEEK = LLAMA | {"model_type": "deepseek_v3", "num_key_value_heads": 16, "n_routed_experts": 32}
DEEPSEEK |= {"moe_intermediate_size": 1024, "first_k_dense_replace": 0, "n_group": 4}
DEEPSEEK |= {"num_nextn_predict_layers": 0}
GPUS, BATCH, SEQ = 32, 128, 8192


@pytest.fixture
def printed(tmp_path, empty_store):
    def first(framework, only, config=LLAMA, **options):
        path = tmp_path / "config.json"
        path.write_text(json.dumps(config))
        where = {"gpus": GPUS, "device": "h100-sxm", "dims": {"seq": SEQ}, "dtype": "bf16"}
        ranking = costd.plan(path, None, BATCH, format=framework, only=only, **where | options)
        return ranking.plans[0], ranking.settings_for(framework)

    return first


@pytest.mark.parametrize(
    ("only", "config", "options"),
    [
        ({}, LLAMA, {}),
        ({"tp": 2, "pp": 4, "interleave": 3, "zero": 1, "overlap": 1, "tp_overlap": 1}, LLAMA, {}),
        ({"tp": 2, "pp": 4, "interleave": 1, "balance": 1, "recompute": "full"}, LLAMA, {}),
        ({"tp": 1, "pp": 16, "interleave": 1, "balance": 1}, LLAMA, {}),
        ({"tp": 2, "cp": 2, "context": "all_to_all", "zero": 1}, LLAMA, {"dtype": "f8"}),
        ({"tp": 1, "pp": 1, "cp": 2, "zero": 3}, LLAMA, {}),
        ({"tp": 4, "attention": "unfused", "recompute": "selective"}, LLAMA, {"dtype": "f16"}),
        ({"tp": 2, "zero": 1, "offload": 1}, LLAMA, {}),
        ({"tp": 2, "pp": 1, "cp": 1, "zero": 1, "shard": 4}, LLAMA, {"engine": "nemo"}),
        ({"tp": 2, "pp": 2, "ep": 4, "expert_tp": 2, "zero": 1}, MIXTRAL, {}),
        ({"ep": 8, "pp": 2, "balance": 1, "mtp": 1, "zero": 1}, MIXTRAL, {}),
        ({"tp": 2, "recompute": "selective"}, LLAMA, {}),
        ({"ep": 8, "recompute": "selective"}, MIXTRAL, {}),
        ({"ep": 16, "recompute": "selective"}, DEEPSEEK, {}),
        ({"ep": 8, "recompute": "selective", "fp8": "block"}, DEEPSEEK, {"dtype": "f8"}),
    ],
)
def test_megatron(printed, tmp_path, monkeypatch, capsys, only, config, options):
    arguments = pytest.importorskip("megatron.training.arguments")
    configs = pytest.importorskip("megatron.training.argument_utils")
    plan, settings = printed("megatron", only, config, **options)
    model = f"--num-layers 24 --hidden-size 2048 --num-attention-heads 16 --seq-length {SEQ}"
    model += f" --max-position-embeddings {SEQ} --position-embedding-type rope --swiglu"
    model += " --normalization RMSNorm --disable-bias-linear --untie-embeddings-and-output-weights"
    model += " --no-rope-fusion"
    if config is DEEPSEEK:
        model += " --multi-latent-attention --num-experts 32"
    else:
        model += " --group-query-attention --num-query-groups 8"
        model += " --num-experts 8" * (config is MIXTRAL)
    flags = shlex.split(f"{model} {settings.text}".replace("\\\n", ""))
    monkeypatch.setattr(sys, "argv", ["pretrain_gpt.py", *flags])
    monkeypatch.setenv("WORLD_SIZE", str(GPUS))
    if any("CUDA_DEVICE_MAX_CONNECTIONS=1" in notice for notice in settings.notices):
        monkeypatch.setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    # It asks the GPU for its generation, and Transformer Engine, which needs one, for its release.
    hopper = types.SimpleNamespace(major=9, minor=0)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda *_: hopper)
    monkeypatch.setattr("megatron.core.utils._te_version", Version("2.14"))
    found = arguments.validate_args(arguments.parse_args())
    assert (found.data_parallel_size, found.context_parallel_size) == (plan.dp, plan.cp)
    assert (found.virtual_pipeline_model_parallel_size or 1) == plan.interleave
    assert found.expert_model_parallel_size == plan.ep
    assert found.accumulate_allreduce_grads_in_fp32 == ("engine" not in options)
    layers = configs.core_transformer_config_from_args(found)
    layout = layers.pipeline_model_parallel_layout
    assert (layout is None) == (len(set(plan.layers)) == 1)
    if layout:
        chunks = "megatron.core.parallel_state._VIRTUAL_PIPELINE_MODEL_PARALLEL_WORLD_SIZE"
        monkeypatch.setattr(chunks, found.virtual_pipeline_model_parallel_size)
        built = [
            layout.get_num_layers_to_build(vp_stage=chunk // plan.pp, pp_rank=chunk % plan.pp)
            for chunk in range(plan.pp * plan.interleave)
        ]
        assert built == list(plan.layers)
    assert (layers.recompute_granularity or "none") == plan.recompute
    if plan.recompute == "selective":
        modules = ["core_attn"] if config is LLAMA else ["layernorm", "moe_act"]
        assert layers.recompute_modules == modules + ["mla_up_proj"] * (config is DEEPSEEK)

    # The arguments that it has printed, with the times of a slow run, are read as the same plan.
    seconds = round(1.5 * plan.time_us.value / 1e6, 3)
    log = tmp_path / "train.log"
    log.write_text(capsys.readouterr().out + megatron_steps(seconds, batch=BATCH))
    where = {"device": "h100-sxm", "engine": options.get("engine")}
    costd.import_records(log, model=tmp_path / "config.json", **where)
    keys = "tp pp cp ep expert_tp micro_batch interleave zero recompute overlap tp_overlap"
    pins = only | {key: getattr(plan, key) for key in keys.split()}
    pins |= {"balance": layout is not None}
    pins |= {"shard": plan.shard} if plan.zero else {}
    observed, _ = printed("megatron", pins, config, **options)
    assert observed.time_us.value == pytest.approx(1e6 * seconds)


def test_megatron_cannot_shard_gradients_without_overlap(printed):
    with pytest.raises(costd.InvalidArgumentError, match="zero=2 or 3 with overlap=0"):
        printed("megatron", {"pp": 1, "zero": 2, "overlap": 0})


@pytest.mark.parametrize(
    "only", [{}, {"tp": 2, "pp": 1}, {"tp": 1, "zero": 3, "offload": 1}, {"tp": 1, "pp": 4}]
)
def test_deepspeed(printed, monkeypatch, only):
    config = pytest.importorskip("deepspeed.runtime.config")
    plan, settings = printed("deepspeed", only)
    monkeypatch.setattr(config.dist, "get_rank", lambda: 0)
    monkeypatch.setattr(config.dist, "get_world_size", lambda: GPUS)
    # A PipelineModule tells the replicas, and AutoTP does not.
    grid = types.SimpleNamespace(get_data_parallel_world_size=lambda: plan.dp)
    found = config.DeepSpeedConfig(json.loads(settings.text), grid if plan.pp > 1 else None)
    assert found.train_micro_batch_size_per_gpu == plan.micro_batch
    assert found.gradient_accumulation_steps * plan.micro_batch * plan.dp == BATCH
    assert found.zero_optimization_stage == plan.zero
    assert max(found.tensor_parallel_config.autotp_size, 1) == plan.tp


@pytest.mark.parametrize(
    ("only", "config", "options"),
    [
        ({}, LLAMA, {}),
        ({"tp": 2, "cp": 2, "pp": 1, "shard": 4, "recompute": "per_op"}, LLAMA, {}),
        ({"tp": 4, "compile": 1, "tp_overlap": 1, "fp8": "row"}, LLAMA, {"dtype": "f8"}),
        ({"pp": 4, "interleave": 2, "recompute": "full"}, LLAMA, {}),
        ({"tp": 2, "ep": 4, "expert_tp": 2}, MIXTRAL, {}),
    ],
)
def test_torchtitan(printed, tmp_path, only, config, options):
    manager = pytest.importorskip("torchtitan.config")
    distributed = pytest.importorskip("torchtitan.distributed")
    plan, settings = printed("torchtitan", only, config, **options)
    (tmp_path / "job.toml").write_text(settings.text)
    found = manager.ConfigManager().parse_args(["--job.config_file", str(tmp_path / "job.toml")])
    split = found.parallelism
    mesh = distributed.ParallelDims(
        dp_replicate=split.data_parallel_replicate_degree,
        dp_shard=split.data_parallel_shard_degree,
        cp=split.context_parallel_degree,
        tp=split.tensor_parallel_degree,
        pp=split.pipeline_parallel_degree,
        ep=split.expert_parallel_degree,
        etp=split.expert_tensor_parallel_degree,
        world_size=GPUS,
    )
    assert (mesh.dp_replicate * mesh.dp_shard, mesh.dp_shard * mesh.cp) == (plan.dp, plan.shard)
    assert BATCH % (found.training.local_batch_size * plan.dp) == 0
    assert found.compile.enable == plan.compile
    chunks = split.module_fqns_per_model_part or []
    counts = [sum(name.startswith("layers.") for name in chunk) for chunk in chunks]
    assert counts == (list(plan.layers) if plan.pp > 1 else [])


@pytest.mark.parametrize("only", [{}, {"tp": 2, "pp": 4, "zero": 1}, {"tp": 4, "zero": 0}])
def test_paddle(printed, only):
    fleet = pytest.importorskip("paddle.distributed.fleet")
    plan, settings = printed("paddle", only)
    strategy = fleet.DistributedStrategy()
    for name, value in json.loads(settings.text).items():
        setattr(strategy, name, value)
    degrees = [strategy.hybrid_configs[f"{axis}_degree"] for axis in ("dp", "mp", "pp", "sharding")]
    assert (math.prod(degrees), degrees[1:3]) == (GPUS, [plan.tp, plan.pp])
    assert strategy.pipeline_configs["accumulate_steps"] == plan.micro_batches
    assert (plan.zero < 2, plan.recompute) == (True, "none")
