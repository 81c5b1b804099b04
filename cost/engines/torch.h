#pragma once

#include "cost/engines/assemble.h"

// What eager PyTorch and torch.compile share: the ops that a model calls, autocast, and the kernels
// of cuDNN, cuBLAS and attention.
namespace costd::torch {

inline constexpr Version kOldest{1, 12};
inline constexpr Version kNewest{2, 16};

// What decides which kernels an op launches.
struct Setting {
  const DeviceSpec& device;
  Version version = kNewest;
  Precision precision;
};

struct Run {
  SpecializedProgram typed;
  Precision precision;
  bool has_master_weights = false;
  bool is_transformers = false;
};

// How a forward pass is run.
struct Trace {
  const Machine& machine;
  Setting setting;
  // Its weights are f32, and are cast in each step.
  bool autocasts = false;
  // Norms and activations stay whole.
  bool compiled = false;
  // A training step runs transformers' and PEFT's code as it is, and not a framework's own norm and
  // loss.
  bool is_transformers = false;
};

// Gives a forward pass the ops that the model calls, and their dtypes.
void TraceForward(const Trace& trace, Program& forward);

// The job's ops with their dtypes and gradients, and no strides yet. `compiled` keeps norms and
// activations whole.
Run TraceOps(const EngineJob& job, bool compiled);

// Stores the images among a program's inputs as channels-last.
void SetInputsChannelsLast(Program& program);

// Makes each node of a program that has its dtypes and gradients one call of ATen, with strides.
// The planner lowers each device's program with this too.
void LowerEagerly(Program& program, bool channels_last, bool is_transformers = false);

// How much longer FlashAttention-2 takes than the best kernel of such a GPU.
double FlashAttention2Slowdown(const std::string& architecture);

// The kernels that ATen launches for a node.
std::vector<Launch> LaunchesOf(const Setting& setting, const Program& program, const Node& node);

}  // namespace costd::torch
