#pragma once

#include <vector>

#include "runtime/ir/program.h"

// Every mode of Resize is separable: one pass for each resized dim, from a table that says which
// input positions each output position mixes.
namespace costd {

// For each output position, `count` input positions and their weights. Nearest has no weights.
struct ResizeTaps {
  int64_t count = 1;
  Ints positions;
  std::vector<float> weights;
  // For each output position, whether a crop puts it outside the input.
  std::vector<bool> outside;
};

// From [outer, from, inner] to [outer, to, inner].
struct ResizePass {
  int64_t outer;
  int64_t from;
  int64_t to;
  int64_t inner;
  ResizeTaps taps;
};

// Between tensors that are both row-major or both channels-last.
std::vector<ResizePass> ResizePasses(const Attributes& attrs, const Value& input,
                                     const Value& output);

}  // namespace costd
