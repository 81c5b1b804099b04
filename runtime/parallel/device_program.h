#pragma once

#include <vector>

#include "runtime/parallel/experts.h"
#include "runtime/parallel/placement.h"

namespace costd::parallel {

// A value of the whole graph, as one device's program has it.
struct Port {
  ValueId whole = kNoValue;
  ValueId part = kNoValue;
  // kNoValue if it has none.
  ValueId gradient = kNoValue;
};

// One device's forward and backward pass through some of a graph's nodes. The program is typed, and
// has been through no pass.
struct DeviceProgram {
  // Its inputs are those of `inputs`, and the gradients of `outputs` but for the loss. Its outputs
  // are those of `outputs`, and the gradients of `inputs` and `parameters`.
  Program program;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> parameters;
};

// For the nodes [begin, end). What depends on the batch alone, such as a mask, is computed by the
// segment that begins at 0. What depends on weights alone is computed wherever it is read.
// The gradient of an expert's weight is from the tokens that were sent to this device alone.
DeviceProgram ProgramFor(const ForwardGraph& graph, const Placement& placement,
                         const ExpertPlacement& experts, size_t begin, size_t end, const Mesh& mesh,
                         const Evaluator& evaluate, bool fuses_attention = false);

// Whether a node is attention itself, or a piece of it or of its gradient.
bool IsInAttention(const Node& node);

// The parameters that those nodes read, each once.
ValueIds ParametersOf(const ForwardGraph& graph, size_t begin, size_t end);

}  // namespace costd::parallel
