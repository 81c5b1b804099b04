#pragma once

#include <vector>

#include "runtime/ops/emitter.h"
#include "runtime/passes/bind.h"

namespace costd {

struct SpecializedProgram {
  // Its inputs are those of the source that decide no shape.
  Program program;
  // Of the graph as written.
  Work work;
  int64_t param_count = 0;
};

// Gives every value of an imported program its type, for these inputs. Composite ops are
// expanded, and shape arithmetic, branches, loops and sequences are resolved. It reads no large
// weight.
SpecializedProgram Specialize(const Program& source, const std::vector<BoundInput>& inputs,
                              const Evaluator& evaluate);

}  // namespace costd
