"""Logs as Megatron-LM 0.21 and torchtitan 0.2.2 print them."""

import json

SEQ, BATCH, GPUS = 4096, 64, 16
# The first step compiles, and one in the middle saves a checkpoint. These multiply the usual time.
SLOWDOWNS = (30, 1.02, 0.98, 1, 7, 0.99)
ARGUMENTS = {
    "attention_backend": "AttnBackend.auto",
    "bf16": True,
    "context_parallel_size": 1,
    "cp_comm_type": ["p2p"],
    "data_parallel_sharding_strategy": "optim_grads_params",
    "ddp_pad_buckets_for_high_nccl_busbw": False,
    "expert_model_parallel_size": 1,
    "expert_tensor_parallel_size": 2,
    "fp16": False,
    "fp8": None,
    "fp8_recipe": "delayed",
    "micro_batch_size": 2,
    "mtp_num_layers": None,
    "num_distributed_optimizer_instances": 1,
    "num_experts": None,
    "num_layers": 12,
    "overlap_grad_reduce": True,
    "pipeline_model_parallel_size": 2,
    "recompute_granularity": None,
    "rl_inference_tensor_model_parallel_size": None,
    "seq_length": SEQ,
    "sequence_parallel": True,
    "tensor_model_parallel_size": 2,
    "transformer_impl": "transformer_engine",
    "transformer_pipeline_model_parallel_size": 2,
    "use_distributed_optimizer": True,
    "use_flash_attn": False,
    "use_megatron_fsdp": False,
    "virtual_pipeline_model_parallel_size": None,
    "world_size": GPUS,
}
MESH = {"pp": 1, "dp_replicate": 1, "dp_shard": GPUS, "cp": 1, "tp": 1, "ep": 1, "etp": 1}
COLOURS = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36, "reset": 39}
COLOURS |= {"orange": "38;2;180;60;0", "turquoise": "38;2;54;234;195"}


def megatron_arguments(**changes):
    table = sorted((ARGUMENTS | changes).items())
    lines = [f"  {name} {'.' * (48 - len(name))} {value}\n" for name, value in table]
    return (
        f"------------------------ arguments ------------------------\n{''.join(lines)}"
        "-------------------- end of arguments ---------------------\n"
    )


def megatron_steps(seconds=2.0, slowdowns=SLOWDOWNS, batch=BATCH):
    return "".join(
        f" [2026-03-01 10:00:{step:02}.123456] iteration {step:8}/    1000 |"
        f" consumed samples: {step * batch:12} |"
        f" elapsed time per iteration (ms): {1000 * seconds * slowdown:.1f} |"
        " throughput per GPU (TFLOP/s/GPU): 140.2 | learning rate: 3.000000E-04 |"
        f" global batch size: {batch:5} | lm loss: 1.049203E+01 | loss scale: 1.0 |"
        " grad norm: 4.512 | number of skipped iterations:   0 | number of nan iterations:   0 |\n"
        for step, slowdown in enumerate(slowdowns, 1)
    )


def megatron_log(seconds=2.0, **changes):
    building = "> building train, validation, and test datasets ...\ntraining ...\n"
    return megatron_arguments(**changes) + building + megatron_steps(seconds)


def titan_log(seconds=2.0, said=(), batch=2, coloured=True, slowdowns=SLOWDOWNS, **mesh):
    ink = {name: f"\033[{code}m" * coloured for name, code in COLOURS.items()}
    degrees = ", ".join(f"{name}={size}" for name, size in (MESH | mesh).items())
    lines = [
        "Starting job: Llama 3 training",
        f"Building device mesh with parallelism: {degrees}",
        "CUDA capacity: NVIDIA H100 80GB HBM3 with 79.19GiB memory",
        *said,
        "Applied FSDP to the model",
        f"Trainer is initialized with local batch size {batch}, global batch size {BATCH}, "
        f"gradient accumulation steps 2, sequence length {SEQ}, total steps 1000 (warmup 200)",
        "Training starts at step 1",
    ]
    memory = "{turquoise}memory: 39.61GiB(50.02%)  ".format(**ink)
    for at, slowdown in enumerate(slowdowns):
        step, rate = max(10 * at, 1), round(BATCH * SEQ / GPUS / seconds / slowdown)
        lines += [
            f"{ink['red']}step: {step:2}  {ink['green']}loss:  9.91824  "
            f"{ink['orange']}grad_norm:  4.0911  {memory}{ink['blue']}tps: {rate:,}  "
            f"{ink['cyan']}tflops: 333.71  {ink['magenta']}mfu: 33.74%{ink['reset']}",
            f"{ink['yellow']}validate step: {step:2}  {ink['green']}loss:  9.9182  "
            f"{memory}{ink['blue']}tps: {3 * rate:,}{ink['reset']}",
        ]
    return "".join(f"[titan] 2026-03-01 10:00:00,123 - root - INFO - {line}\n" for line in lines)


def qwen3_arguments(**arguments):
    arguments["moe_args"] = {"num_experts": 8}
    return f"Building qwen3 debugmodelwith {json.dumps(arguments, indent=2)}"


def prefixed(prefix, log):
    return "".join(prefix + line for line in log.splitlines(keepends=True))
