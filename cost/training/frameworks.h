#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cost/parallel/plan.h"
#include "cost/parallel/segment_work.h"

namespace costd::parallel {

// Which kernel fused attention is.
enum class AttentionKernel : uint8_t { kFlashAttention1, kFlashAttention2, kNewest };

// A model of one piece of training software: what it can do, and what it keeps.
struct Framework {
  std::string_view name;
  std::string_view alias;
  // Whose constants its own start from, or empty.
  std::string_view parent;
  // Of PlanSettings. Empty if none is its own.
  std::string_view format;
  LayerCode code = LayerCode::kEager;

  // What a search tries.
  bool tensors = false;
  bool pipelines = false;
  bool interleaves = false;
  bool sequences = false;
  bool contexts = false;
  bool experts = false;
  bool hybrid = false;
  std::vector<int> zero_stages;
  std::vector<Recompute> recomputations = {Recompute::kNone, Recompute::kFull};

  // How it runs unless a plan says otherwise.
  bool overlap = false;
  bool balance = false;
  // Its replicas exchange each tensor by itself, and beside the backward pass only without ZeRO.
  bool exchanges_each_tensor = false;
  // It trains the layers that predict later tokens.
  bool predicts_later = false;

  // For each parameter in mixed precision: of its gradient, and of that on the network.
  double gradient_bytes = 4;
  double reduced_bytes = 4;
  // Gradients live only from their backward pass to the update.
  bool frees_gradients = false;
  // Its halves are made from the master weights as they are gathered, and are not kept.
  bool casts_on_gather = false;
  // For each logit: what its cross-entropy keeps beyond a half, and what it holds beyond that at
  // most.
  double kept_logit_bytes = 0;
  double working_logit_bytes = 0;

  // transformers' checkpointing asks for the embeddings' gradient, so the backward pass goes
  // through the frozen layers that it would otherwise stop at.
  bool BacksThroughFrozen(const SegmentWork& layer, Recompute recompute) const {
    return code == LayerCode::kTransformers && recompute == Recompute::kFull &&
           layer.backward.matmul_us == 0;
  }
  bool OverlapsAt(int zero) const {
    return overlap || zero >= 2 || (zero == 0 && exchanges_each_tensor);
  }
};

// A framework at one release.
struct Release {
  const Framework* framework = nullptr;
  // When it came out, in years. Absent for a version that does not tell.
  std::optional<double> year;
  // No version was named.
  bool is_newest = false;
  AttentionKernel attention = AttentionKernel::kNewest;
};

std::span<const Framework> Frameworks();
// Throws for an unknown name.
const Framework& FrameworkNamed(std::string_view name);
// Takes any text.
Release ReleaseOf(const Framework& framework, const std::string& version);
// The code that a plan runs. Without fused attention, Megatron and DeepSpeed run Megatron's own
// layers, and not Transformer Engine's.
const Framework* ImplementationOf(const Framework& framework, bool flash);

}  // namespace costd::parallel
