#pragma once

#include <set>
#include <span>
#include <string_view>

#include "runtime/ir/program.h"

namespace costd {

struct PassOptions {
  // What to compute in, where that is safe.
  DType precision = DType::kF32;
  // The half types that the device has arithmetic for.
  std::set<DType> native_halves;
  // A GPU's kernels read and write any floating-point type, so they need few casts.
  bool for_gpu = false;
  // Whether products in f32 may round their operands to TF32.
  bool tf32 = false;
};

struct Pass {
  std::string_view name;
  void (*run)(Program&, const PassOptions&);
  // Without it, the program cannot run. The others only make it faster.
  bool required = false;
};

// From a specialised program to a list of kernels.
std::span<const Pass> StandardPipeline();

// Runs each pass, and verifies the program after it.
void RunPasses(Program& program, const PassOptions& options,
               std::span<const Pass> passes = StandardPipeline());

// Throws kInternal unless each value is made once, before it is read, by the right list of nodes.
void Verify(const Program& program);

}  // namespace costd
