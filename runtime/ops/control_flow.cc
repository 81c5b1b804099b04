#include "runtime/ops/registry.h"

namespace costd {

// Specialize replaces an If by the branch that is taken and unrolls a Loop, so conditions and trip
// counts must be known, like anything else that decides a shape.
OpDefs ControlFlowOps() {
  return {
      {.name = "If", .static_inputs = {{0, "cond"}}},
      {.name = "Loop", .static_inputs = {{0, "M"}, {1, "cond"}}},
  };
}

}  // namespace costd
