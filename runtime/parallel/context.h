#pragma once

#include <string>

#include "runtime/parallel/mesh.h"
#include "runtime/parallel/placement.h"

// Context parallelism: each device has some of every sample's positions.
namespace costd::parallel {

struct ContextPlacement : Placement {
  int64_t positions = 0;
  // Why the positions cannot be divided, or empty.
  std::string obstacle;
};

ContextPlacement PlaceContext(const ForwardGraph& graph);

// The typed forward pass of one device. It reads the whole batch and gives the whole loss, and the
// gradient of each parameter is the sum of the devices'.
Program ContextProgram(const ForwardGraph& graph, const ContextPlacement& placement,
                       const Mesh& mesh, const Evaluator& evaluate);

}  // namespace costd::parallel
