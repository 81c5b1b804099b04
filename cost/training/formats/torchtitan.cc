// The tables of a job's TOML file in torchtitan 0.2.

#include <fmt/ranges.h>

#include "base/text.h"
#include "cost/training/settings.h"

namespace costd::parallel {
namespace {

std::string TorchtitanObstacle(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  // Its stages keep their weights whole through a step, which is what zero=1 does.
  const bool is_fsdp = plan.shards() == 1 || (plan.pp > 1 ? plan.zero == 1 : plan.zero == 3);
  return FirstObstacle(
      {{!is_fsdp, "that zero, as it has zero=3, and zero=1 in a pipeline"},
       {plan.tp > 1 && !job.by_sequence(), "tp without sequence_parallel"},
       {plan.expert_tp != 1 && plan.expert_tp != plan.tp, "an expert_tp other than 1 or tp"},
       {job.has_experts && plan.ep == 1 && plan.expert_tp != plan.tp,
        "tp with whole experts on every device"},
       {plan.ep > 1 && (plan.ep * plan.expert_tp % (plan.cp * plan.tp) != 0 ||
                        plan.shards() * plan.tp % (plan.ep * plan.expert_tp) != 0),
        "an ep that does not take in all of cp and tp, within one shard"},
       {plan.shards() % plan.cp != 0, "a shard that cp does not divide"},
       {plan.cp > 1 && plan.exchanges_heads, "context=all_to_all"},
       {plan.tp_overlap && plan.tp > 1 && !plan.compile, "tp_overlap without compile"},
       {plan.recompute == Recompute::kSelective, "recompute=selective"},
       {!plan.flash, "unfused attention"},
       {job.dtype == "f16", "f16"},
       {plan.fp8 == Fp8::kBlock, "fp8=block"},
       {job.optimizer != "adamw", "that optimizer"},
       {job.mtp_layers > 0, "mtp"},
       {job.is_tuned, "--lora or --freeze"},
       {job.positions == 0, "a model that reads no tokens"}});
}

std::string ModulesOfChunks(const std::vector<int64_t>& layers) {
  std::vector<std::string> chunks;
  for (int64_t next = 0; const int64_t count : layers) {
    std::vector<std::string> names;
    if (chunks.empty()) names.emplace_back("tok_embeddings");
    for (const int64_t end = next + count; next < end; ++next)
      names.push_back(fmt::format("layers.{}", next));
    if (chunks.size() + 1 == layers.size()) names.insert(names.end(), {"norm", "output"});
    chunks.push_back(fmt::format("  [\"{}\"],\n", Join(names, "\", \"")));
  }
  return fmt::format("[\n{}]", Join(chunks, ""));
}

Settings TorchtitanToml(const PlanToPrint& job) {
  const Plan& plan = job.plan;
  std::string text = fmt::format(
      "[training]\nlocal_batch_size = {}\nglobal_batch_size = {}\nseq_len = {}\n"
      "mixed_precision_param = \"{}\"\nenable_cpu_offload = {}\n\n"
      "[parallelism]\ndata_parallel_replicate_degree = {}\ndata_parallel_shard_degree = {}\n"
      "tensor_parallel_degree = {}\nenable_async_tensor_parallel = {}\ncontext_parallel_degree = "
      "{}\n"
      "expert_parallel_degree = {}\nexpert_tensor_parallel_degree = {}\npipeline_parallel_degree = "
      "{}\n",
      plan.micro_batch * (plan.pp > 1 ? plan.micro_batches : 1), plan.global_batch(), job.positions,
      job.is_half() ? "bfloat16" : "float32", plan.offload, plan.replicas() / plan.shards(),
      plan.shards() / plan.cp, plan.tp, plan.tp_overlap && plan.tp > 1, plan.cp, plan.ep,
      plan.expert_tp, plan.pp);
  if (plan.pp > 1) {
    text += fmt::format(
        "pipeline_parallel_schedule = \"{}\"\npipeline_parallel_microbatch_size = {}\n"
        "module_fqns_per_model_part = {}\n",
        plan.gpipe            ? "GPipe"
        : plan.interleave > 1 ? "Interleaved1F1B"
                              : "1F1B",
        plan.micro_batch, ModulesOfChunks(job.layers));
  }
  text += plan.recompute == Recompute::kPerOp
              ? "\n[activation_checkpoint]\nmode = \"selective\"\nselective_ac_option = \"op\"\n"
              : fmt::format("\n[activation_checkpoint]\nmode = \"{}\"\n", Name(plan.recompute));
  text += fmt::format("\n[compile]\nenable = {}\n", plan.compile);
  Settings settings{
      std::move(text),
      {fmt::format(
          "start {} processes; these are the tables of torchtitan 0.2, whose later releases "
          "take a Python recipe",
          plan.devices())}};
  if (plan.fp8 != Fp8::kNo) {
    settings.text += fmt::format(
        "\n[model]\nconverters = [\"quantize.linear.float8\"]\n\n[quantize.linear.float8]\n"
        "filter_fqns = [\"output\"]\n{}",
        plan.fp8 == Fp8::kRow ? "recipe_name = \"rowwise\"\n" : "");
  }
  return settings;
}

}  // namespace

const SettingsFormat kTorchtitanFormat = {"torchtitan", "fsdp2", TorchtitanObstacle,
                                          TorchtitanToml};

}  // namespace costd::parallel
