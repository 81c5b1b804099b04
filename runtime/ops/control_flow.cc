#include "runtime/ops/registry.h"

namespace costd {

// GraphWalker handles these itself: it follows an If's branches, and takes a loop trip by trip.
OpDefs ControlFlowOps() {
  return {
      {.name = "If", .static_inputs = {{0, "cond"}}},
      {.name = "Loop", .static_inputs = {{0, "M"}, {1, "cond"}}},
      {.name = "Scan",
       .attributes = {{"num_scan_inputs"},
                      {"scan_input_axes"},
                      {"scan_input_directions"},
                      {"scan_output_axes"},
                      {"scan_output_directions"}}},
  };
}

}  // namespace costd
