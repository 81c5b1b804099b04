#pragma once

#include <functional>

#include "cost/engines/engine.h"

namespace costd {

// What is left to say of an engine once it has rewritten a program.
struct Assembly {
  // The kernels of one node, its main one first.
  std::function<std::vector<Launch>(const Node&)> launches;
  double dispatch_us = 0;
  int64_t page_tokens = 1;
  bool has_master_weights = false;
  bool frees_gradients = false;
  // Beside what any engine reserves.
  int64_t workspace_bytes = 0;
};

// For a program in which each node is one op of the report.
Lowering Assemble(const EngineJob& job, SpecializedProgram& typed, const Assembly& assembly);

}  // namespace costd
