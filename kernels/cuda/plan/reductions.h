#pragma once

#include "kernels/cuda/plan/plan.h"

namespace costd::cuda {

// Of (value - centre) * factor * second factor, each broadcast to the value.
struct Reduction {
  Region value;
  Ints axes;
  Fold fold = Fold::kSum;
  bool averages = false;
  Region centre;
  // Of value - centre.
  bool squares = false;
  Region factor;
  Region second_factor;
};

// The result has the value's other dims, with or without dims of size 1 among them.
void AddReduction(const Reduction& reduction, const Region& result, Plan& plan);

// The fewest threads, as a power of 2 and within a block, that leave each at most `each` items.
int LanesFor(int64_t items, int64_t each);

}  // namespace costd::cuda
