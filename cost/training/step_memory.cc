#include "cost/training/step_memory.h"

#include <algorithm>

#include "cost/engines/memory.h"
#include "cost/training/schedule.h"

namespace costd::parallel {
namespace {

// NCCL's buffers. They are assumed.
constexpr double kCollectiveBytes = 0.4e9;
constexpr double kF32Bytes = 4;

class StageMemory {
 public:
  StageMemory(const ShardedModel& model, const Plan& plan, const Framework& framework)
      : model_(model),
        plan_(plan),
        framework_(framework),
        is_mixed_(model.element_bytes < kF32Bytes),
        gradient_bytes_(is_mixed_ ? framework.gradient_bytes : kF32Bytes) {}

  StepMemory Of(const Stages& stages, int64_t stage) const {
    StepMemory memory{.stage = stage};
    double working = 0;
    // In bytes: the weights, and the gradients, of the largest layer.
    double largest_weights = 0;
    double largest_gradients = 0;
    for (int64_t chunk = stage; const int64_t waiting : InFlight(plan_, stage)) {
      const Pass pass = PassThrough(stages.begin(chunk), stages.end(chunk));
      memory.activations += static_cast<double>(waiting) * pass.kept;
      working = std::max(working, pass.peak - pass.kept);
      if (FreesGradients()) working = pass.peak - pass.kept;
      for (size_t at = stages.begin(chunk); plan_.zero >= 2 && at < stages.end(chunk); ++at) {
        const Weights& weights = model_.parts[at].weights;
        largest_gradients = std::max(largest_gradients, model_.element_bytes * weights.trained());
        largest_weights = std::max(largest_weights, model_.element_bytes * weights.trained() +
                                                        weights.dense.frozen_bytes +
                                                        weights.experts.frozen_bytes);
      }
      memory.weights -= DroppedCasts(stages.begin(chunk), stages.end(chunk));
      chunk += plan_.pp;
    }
    memory.activations += working;
    memory.reserve = ReserveBytes(/*on_gpu=*/true, memory.activations) +
                     (plan_.devices() > 1 ? kCollectiveBytes : 0);
    for (const bool of_experts : {false, true})
      AddState(stages.weights(stage).of(of_experts), of_experts, memory);
    if (FreesGradients()) memory.activations = std::max(memory.activations - memory.gradients, 0.0);
    // One layer is in use, and one is gathered ahead.
    if (plan_.zero == 3) memory.weights += 2 * largest_weights;
    memory.gradients += largest_gradients;
    return memory;
  }

 private:
  // Of one micro-batch through some parts.
  struct Pass {
    double kept = 0;
    double peak = 0;
  };

  // A pass's peak then holds the gradients that it has made so far.
  bool FreesGradients() const {
    return framework_.frees_gradients && plan_.micro_batches == 1 && plan_.devices() == 1 &&
           !plan_.offload;
  }

  // Autocast's copies of frozen weights and of PEFT's f32 adapters are kept only for a backward
  // pass.
  double DroppedCasts(size_t begin, size_t end) const {
    if (!is_mixed_ || framework_.code != LayerCode::kTransformers || plan_.zero == 3) return 0;
    double bytes = 0;
    double in_use = 0;
    for (size_t at = begin; at < end; ++at) {
      const ShardedModel::Part& part = model_.parts[at];
      const bool is_recomputed = plan_.recompute == Recompute::kFull && model_.IsLayer(at);
      const double frozen = part.weights.dense.cast_bytes + part.weights.experts.cast_bytes;
      if (is_recomputed || part.work->backward.matmul_us == 0) bytes += frozen;
      if (!is_recomputed) continue;
      in_use = std::max(in_use, frozen);
      if (part.weights.dense.frozen_bytes > 0)
        bytes += model_.element_bytes * part.weights.trained();
    }
    return bytes - in_use;
  }

  Pass PassThrough(size_t begin, size_t end) const {
    Pass pass;
    double later_gradients = 0;
    for (size_t at = begin; FreesGradients() && at < end; ++at)
      later_gradients += gradient_bytes_ * model_.parts[at].weights.trained();
    for (size_t at = begin; at < end; ++at) {
      const ShardedModel::Part& part = model_.parts[at];
      const SegmentWork& work = *part.work;
      if (model_.IsLayer(at) && framework_.BacksThroughFrozen(work, plan_.recompute)) {
        const SegmentWork& last = *model_.parts[model_.first_layer + model_.layers - 1].work;
        pass.peak = std::max(pass.peak, pass.kept + last.peak_bytes + later_gradients);
        pass.kept += part.handed_bytes;
        continue;
      }
      const double logits = is_mixed_ ? work.forward.logits : 0;
      pass.kept += framework_.kept_logit_bytes * logits;
      if (FreesGradients()) later_gradients -= gradient_bytes_ * part.weights.trained();
      const double own =
          FreesGradients() ? work.peak_with_gradients_bytes + later_gradients : work.peak_bytes;
      pass.peak = std::max(pass.peak, pass.kept + own + framework_.working_logit_bytes * logits);
      pass.kept += work.with(model_.IsLayer(at) ? plan_.recompute : Recompute::kNone).kept_bytes;
    }
    return pass;
  }

  void AddState(const Weights::Kind& weights, bool of_experts, StepMemory& memory) const {
    const auto share_from = [&](int zero) {
      return plan_.zero >= zero ? 1 / static_cast<double>(plan_.shards(of_experts)) : 1;
    };
    const bool keeps_halves = plan_.zero < 3 || !is_mixed_ || !framework_.casts_on_gather;
    memory.weights += share_from(3) * (weights.frozen_bytes +
                                       (keeps_halves ? model_.element_bytes * weights.trained : 0));
    // Divided gradients go to the host as they are made.
    if (!plan_.offload || plan_.zero < 2)
      memory.gradients += share_from(2) * gradient_bytes_ * weights.trained;
    if (plan_.offload) {
      memory.on_host +=
          share_from(1) * weights.trained * (2 * kF32Bytes + model_.state_bytes.value_or(0));
      return;
    }
    // The update takes its gradients in f32.
    const double masters =
        is_mixed_ ? kF32Bytes + (gradient_bytes_ < kF32Bytes ? kF32Bytes : 0) : 0;
    memory.optimizer +=
        share_from(1) * weights.trained * (model_.state_bytes.value_or(0) + masters);
  }

  const ShardedModel& model_;
  const Plan& plan_;
  const Framework& framework_;
  bool is_mixed_;
  double gradient_bytes_;
};

}  // namespace

StepMemory MemoryOf(const ShardedModel& model, const Plan& plan, const Stages& stages,
                    const Framework& framework) {
  const StageMemory memory_of(model, plan, framework);
  StepMemory fullest;
  for (int64_t stage = 0; stage < plan.pp; ++stage) {
    const StepMemory memory = memory_of.Of(stages, stage);
    if (memory.total() > fullest.total()) fullest = memory;
  }
  return fullest;
}

}  // namespace costd::parallel
