#pragma once

#include "kernels/cuda/plan/plan.h"

namespace costd::cuda {

// A kernel along the last dim. The operands are in the order of Rows; those that it reads are
// broadcast to the first, and each is adjacent along a row or the same all along it.
void AddRows(Rows::Kind kind, double number, std::vector<Region> operands, Plan& plan);

}  // namespace costd::cuda
