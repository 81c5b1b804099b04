// The flags of Megatron-LM's pretrain_gpt.py.

#include <fmt/ranges.h>

#include "base/text.h"
#include "cost/training/settings.h"

namespace costd::parallel {
namespace {

std::string MegatronObstacle(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  return FirstObstacle({{plan.gpipe && plan.pp > 1, "schedule=gpipe"},
                        {plan.recompute == Recompute::kPerOp, "recompute=per_op"},
                        {plan.zero > 1 && plan.pp > 1, "zero=2 or 3 with a pipeline"},
                        {plan.zero > 1 && !plan.overlap, "zero=2 or 3 with overlap=0"},
                        {plan.tp_overlap && plan.tp > 1 && !job.by_sequence(),
                         "tp_overlap without sequence_parallel"},
                        {!plan.flash && plan.cp > 1, "cp with unfused attention"},
                        {!plan.flash && (plan.tp_overlap || plan.fp8 != Fp8::kNo),
                         "tp_overlap or f8 with unfused attention"},
                        {plan.offload && plan.zero != 1, "offload without zero=1"},
                        {plan.fp8 == Fp8::kRow, "fp8=row"},
                        {plan.compile, "compile=1"},
                        {job.optimizer == "adamw8bit" || job.optimizer == "none", "that optimizer"},
                        {job.is_tuned, "--lora or --freeze"}});
}

Settings MegatronFlags(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  std::vector<std::string> flags = {fmt::format("--tensor-model-parallel-size {}", plan.tp),
                                    fmt::format("--pipeline-model-parallel-size {}", plan.pp),
                                    fmt::format("--micro-batch-size {}", plan.micro_batch),
                                    fmt::format("--global-batch-size {}", plan.global_batch())};
  const auto add = [&](bool wanted, std::string flag) {
    if (wanted) flags.push_back(std::move(flag));
  };
  add(!job.is_even(), fmt::format("--pipeline-model-parallel-layout \"Et*{}{}L\"",
                                  fmt::join(job.layers, "|t*"), std::string(job.mtp_layers, 'm')));
  add(job.is_even() && plan.interleave > 1,
      fmt::format("--num-layers-per-virtual-pipeline-stage {}", job.layers[0]));
  add(job.by_sequence(), "--sequence-parallel");
  add(plan.tp_overlap && plan.tp > 1, "--tp-comm-overlap");
  add(plan.cp > 1, fmt::format("--context-parallel-size {} --cp-comm-type {}", plan.cp,
                               plan.exchanges_heads ? "a2a" : "p2p"));
  // The times of dispatch between nodes are DeepEP's, which sends a token to each node once.
  constexpr int64_t kUsualNode = 8;
  const bool spans_nodes = plan.flash && plan.ep * plan.expert_tp > kUsualNode;
  add(job.has_experts,
      fmt::format("--expert-model-parallel-size {} --expert-tensor-parallel-size {} "
                  "--moe-token-dispatcher-type {} --moe-grouped-gemm",
                  plan.ep, plan.expert_tp,
                  spans_nodes ? "flex --moe-router-dtype fp32" : "alltoall"));
  add(job.mtp_layers > 0, fmt::format("--mtp-num-layers {}", job.mtp_layers));
  const bool by_module = plan.flash && (job.has_experts || job.has_latent_attention);
  add(plan.recompute == Recompute::kSelective,
      fmt::format("--recompute-granularity selective{}{}{}",
                  by_module ? " --recompute-modules" : "",
                  by_module && job.has_experts ? " layernorm moe_act" : "",
                  by_module && job.has_latent_attention ? " mla_up_proj" : ""));
  add(plan.recompute == Recompute::kFull,
      "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1");
  add(plan.zero > 0, "--use-distributed-optimizer");
  add(job.is_hybrid(),
      fmt::format("--num-distributed-optimizer-instances {}", plan.replicas() / plan.shards()));
  add(plan.zero > 1, fmt::format("--use-megatron-fsdp --data-parallel-sharding-strategy "
                                 "optim_grads{} --ckpt-format fsdp_dtensor",
                                 plan.zero == 3 ? "_params" : ""));
  add(plan.overlap && plan.replicas() > 1,
      plan.zero > 0 ? "--overlap-grad-reduce --overlap-param-gather" : "--overlap-grad-reduce");
  add(plan.offload, "--optimizer-cpu-offload --use-precision-aware-optimizer");
  add(job.optimizer == "sgd", "--optimizer sgd --sgd-momentum 0");
  add(job.optimizer == "momentum", "--optimizer sgd");
  // Left to choose, Transformer Engine takes the best fused kernel of the GPU.
  add(!plan.flash, "--transformer-impl local --attention-backend unfused");
  const bool wide_gradients = job.framework.gradient_bytes > 2;
  add(job.dtype == "f16",
      wide_gradients ? "--fp16 --accumulate-allreduce-grads-in-fp32" : "--fp16");
  add(job.dtype == "bf16", wide_gradients ? "--bf16" : "--bf16 --grad-reduce-in-bf16");
  add(plan.fp8 != Fp8::kNo,
      fmt::format(
          "--fp8-format hybrid --fp8-recipe {}{}",
          plan.fp8 == Fp8::kTensor          ? "tensorwise"
          : job.architecture == "blackwell" ? "mxfp8"
                                            : "blockwise",
          plan.zero > 0 && plan.fp8 == Fp8::kTensor && !plan.offload ? " --fp8-param-gather" : ""));
  Settings settings{
      Join(flags, " \\\n") + "\n",
      {fmt::format("start {} processes, which gives dp={}", plan.devices(), plan.dp)}};
  if ((plan.tp > 1 || plan.cp > 1) && plan.zero < 2 && job.architecture != "blackwell")
    settings.notices[0] += ", with CUDA_DEVICE_MAX_CONNECTIONS=1 in their environment";
  return settings;
}

}  // namespace

const SettingsFormat kMegatronFormat = {"megatron", "megatron", MegatronObstacle, MegatronFlags};

}  // namespace costd::parallel
