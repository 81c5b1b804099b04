// The attributes of Paddle's fleet.DistributedStrategy, for its dynamic hybrid parallelism.

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cost/training/settings.h"

namespace costd::parallel {
namespace {

// It accepts the first three, and then ignores them.
std::string PaddleObstacle(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  return FirstObstacle({{plan.zero > 1, "zero=2 or 3"},
                        {plan.recompute != Recompute::kNone, "recompute"},
                        {plan.gpipe && plan.pp > 1, "schedule=gpipe"},
                        {plan.cp > 1, "cp"},
                        {plan.ep * plan.expert_tp > 1, "ep or expert_tp"},
                        {plan.tp_overlap && plan.tp > 1, "tp_overlap=1"},
                        {plan.fp8 != Fp8::kNo, "f8"},
                        {plan.offload, "offload=1"},
                        {plan.compile, "compile=1"}});
}

Settings PaddleStrategy(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  const int64_t shards = plan.zero > 0 ? plan.shards() : 1;
  nlohmann::ordered_json json = {
      {"hybrid_configs",
       {{"dp_degree", plan.dp / shards},
        {"mp_degree", plan.tp},
        {"pp_degree", plan.pp},
        {"sharding_degree", shards}}},
      {"pipeline_configs",
       {{"micro_batch_size", plan.micro_batch}, {"accumulate_steps", plan.micro_batches}}},
      {"amp", job.is_half()}};
  if (job.is_half())
    json["amp_configs"][job.dtype == "f16" ? "use_pure_fp16" : "use_pure_bf16"] = true;
  Settings settings{json.dump(2) + "\n"};
  if (plan.interleave > 1 || !job.is_even()) {
    settings.notices.push_back(fmt::format(
        "chunks are set in code: PipelineLayer(num_virtual_pipeline_stages={}), with {} layers",
        plan.interleave, fmt::join(job.layers, ", ")));
  }
  if (job.by_sequence())
    settings.notices.emplace_back(
        "sequence parallelism is set in the model: use ColumnSequenceParallelLinear and "
        "RowSequenceParallelLinear");
  return settings;
}

}  // namespace

const SettingsFormat kPaddleFormat = {"paddle", "megatron", PaddleObstacle, PaddleStrategy};

}  // namespace costd::parallel
