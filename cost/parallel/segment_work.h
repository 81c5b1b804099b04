#pragma once

#include <array>
#include <compare>
#include <map>
#include <vector>

#include "cost/engines/version.h"
#include "cost/parallel/kernel_times.h"
#include "cost/parallel/plan.h"
#include "cost/records/collective.h"
#include "runtime/parallel/device_program.h"

namespace costd::parallel {

// Whose code a layer runs.
enum class LayerCode : uint8_t {
  // PyTorch's ops, with a softmax and a loss that are fused.
  kEager,
  // Also fused norms, gates and rotations, and one matmul for those that read the same input.
  kFused,
  // transformers' and PEFT's, with the dtypes that they give each tensor.
  kTransformers,
};

struct Exchange {
  MeshAxis axis = MeshAxis::kTensor;
  Collective collective = Collective::kAllReduce;
  double bytes = 0;

  auto operator<=>(const Exchange&) const = default;
};

// What one device does in one pass of a micro-batch, before a framework's constants.
struct PassWork {
  double matmul_us = 0;
  double expert_us = 0;
  double attention_us = 0;
  double stream_us = 0;
  // That a cross-entropy goes through.
  double logits = 0;
  // The activations' elements that are cast for matmuls in fp8.
  double fp8_elements = 0;
  double launches = 0;
  // One for each expert of each grouped matmul.
  double expert_launches = 0;
  // Among the devices that share the layer: how many there are of each.
  std::map<Exchange, int> exchanges;
};

struct SegmentWork {
  struct Recomputation {
    // The part of `forward` that the backward pass repeats.
    PassWork work;
    // What the forward pass then keeps for the backward pass.
    double kept_bytes = 0;
  };

  PassWork forward;
  PassWork backward;
  // By Recompute.
  std::array<Recomputation, 4> recomputations;
  // The most that it holds at once, what is kept included: without its parameters' gradients, and
  // with them.
  double peak_bytes = 0;
  double peak_with_gradients_bytes = 0;

  bool has_attention = false;
  std::vector<Share> kernels;

  const Recomputation& with(Recompute recompute) const {
    return recomputations.at(static_cast<size_t>(recompute));
  }
};

struct LayerSetting {
  LayerCode code = LayerCode::kEager;
  bool compile = false;
  // Of the matmuls by weights.
  bool fp8 = false;
};

SegmentWork WorkOf(DeviceProgram device, const ForwardGraph& graph, const LayerSetting& setting,
                   KernelTimes& times);

}  // namespace costd::parallel
