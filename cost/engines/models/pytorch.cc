// Eager PyTorch: one call for each op, and nothing folded ahead.

#include "cost/engines/torch.h"

namespace costd::engines::pytorch {
namespace {

class Eager final : public Engine {
 public:
  Eager()
      : Engine({.name = "pytorch",
                .alias = "torch",
                .family = "pytorch",
                .oldest = torch::kOldest,
                .newest = torch::kNewest,
                .dispatch_us = 12}) {}

  Lowering Lower(const EngineJob& job) const override {
    torch::Run run = torch::TraceOps(job, /*compiled=*/false);
    Program& program = run.typed.program;
    if (job.channels_last) torch::SetInputsChannelsLast(program);
    torch::LowerEagerly(program, job.channels_last, run.is_transformers);
    const torch::Setting setting{job.device, job.version, run.precision};
    return Assemble(
        job, run.typed,
        {.launches = [&](const Node& node) { return torch::LaunchesOf(setting, program, node); },
         .dispatch_us = facts().dispatch_us,
         .has_master_weights = run.has_master_weights,
         .frees_gradients = run.is_transformers});
  }
};

}  // namespace

const Engine& Model() {
  static const Eager engine;
  return engine;
}

}  // namespace costd::engines::pytorch
