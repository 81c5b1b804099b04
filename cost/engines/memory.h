#pragma once

#include <cstdint>
#include <vector>

#include "cost/kernel/device_spec.h"
#include "costd/v1/report.pb.h"
#include "runtime/ir/program.h"

// The one model of what a run holds.
namespace costd {

// CUDA's context with its libraries' kernels and workspace, and the share of the activations that a
// caching allocator loses to gaps between its blocks. Both are assumed; published FSDP runs would
// not have fitted with 5%.
inline constexpr double kGpuContextBytes = 0.6e9;
inline constexpr double kAllocatorSlack = 0.03;

// Beside tensors, for a run with that many bytes of activations.
double ReserveBytes(bool on_gpu, double activation_bytes);

struct Liveness {
  // While each node runs.
  std::vector<int64_t> bytes;
  int64_t peak_bytes = 0;
};

// Of a lowered program's inputs and results but for those in `left_out`, if each is freed after its
// last reader. With `unfolds`, the peak is that of the whole model.
Liveness LivenessOf(const Program& program, const std::vector<bool>& left_out, bool unfolds);

struct EngineMemory {
  v1::MemoryParts parts;
  Liveness activations;
};

// Of a lowered program, in an engine that keeps its KV cache in pages of that many tokens.
// The cast copies of weights are held all through a step. So are gradients, unless the engine frees
// them after each update; activations are then what the peak has beyond all gradients.
EngineMemory MemoryOf(const Program& program, const DeviceSpec& device, int64_t page_tokens,
                      bool has_master_weights, bool frees_gradients);

}  // namespace costd
