#include "runtime/ops/registry.h"

namespace costd {

OpDefs ControlFlowOps() {
  // Specialize replaces an If by the branch that is taken, so its condition decides shapes.
  return {{.name = "If", .max_outputs = kVariadic, .static_inputs = {{0, "cond"}}}};
}

}  // namespace costd
