#pragma once

#include "runtime/exec/backend.h"
#include "runtime/ops/emitter.h"

namespace costd {

// Computes single nodes with a back end's own kernels, so that no op is written a second time
// for constant folding. The back end must work on host memory, and outlive the evaluator.
Evaluator EvaluatorOn(Backend& backend);

// Whether a node writes anything. One that doesn't needs no kernel.
bool HasOutputElements(const Program& program, const Node& node);

}  // namespace costd
