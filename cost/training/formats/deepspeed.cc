// DeepSpeed's JSON config.

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cost/training/settings.h"

namespace costd::parallel {
namespace {

std::string DeepSpeedObstacle(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  return FirstObstacle({{plan.interleave > 1, "interleave"},
                        {plan.gpipe && plan.pp > 1, "schedule=gpipe"},
                        {plan.zero > 1 && plan.pp > 1, "zero=2 or 3 with a pipeline"},
                        {job.by_sequence(), "sequence_parallel=1"},
                        {plan.cp > 1, "cp"},
                        {plan.ep * plan.expert_tp > 1, "ep or expert_tp"},
                        {plan.tp_overlap && plan.tp > 1, "tp_overlap=1"},
                        {plan.recompute == Recompute::kPerOp, "recompute=per_op"},
                        {job.is_hybrid(), "shard"},
                        {plan.offload && plan.zero == 0, "offload with zero=0"},
                        {plan.fp8 != Fp8::kNo, "f8"},
                        {plan.compile, "compile=1"}});
}

Settings DeepSpeedConfig(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  nlohmann::ordered_json json;
  // DeepSpeed checks it against all ranks, before it knows that some share a replica.
  if (plan.tp == 1) json["train_batch_size"] = plan.global_batch();
  json["train_micro_batch_size_per_gpu"] = plan.micro_batch;
  json["gradient_accumulation_steps"] = plan.micro_batches;
  json["zero_optimization"] = {{"stage", plan.zero}, {"overlap_comm", plan.overlap}};
  if (plan.offload)
    json["zero_optimization"]["offload_optimizer"] = {{"device", "cpu"}, {"pin_memory", true}};
  if (job.is_half()) json[job.dtype == "f16" ? "fp16" : "bf16"]["enabled"] = true;
  if (job.is_half() && job.framework.gradient_bytes > 2)
    json["data_types"]["grad_accum_dtype"] = "fp32";
  if (plan.tp > 1) json["tensor_parallel"]["autotp_size"] = plan.tp;
  Settings settings{json.dump(2) + "\n"};
  if (plan.pp > 1)
    settings.notices.push_back(
        fmt::format("stages are set in code: PipelineModule(num_stages={}), with {} layers",
                    plan.pp, fmt::join(job.layers, ", ")));
  if (plan.recompute != Recompute::kNone)
    settings.notices.push_back(
        fmt::format("recomputation is set in code, and the plan needs it: checkpoint each layer{}",
                    plan.recompute == Recompute::kFull ? "" : "'s attention"));
  return settings;
}

}  // namespace

const SettingsFormat kDeepSpeedFormat = {"deepspeed", "deepspeed", DeepSpeedObstacle,
                                         DeepSpeedConfig};

}  // namespace costd::parallel
