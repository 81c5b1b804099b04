#pragma once

#include "kernels/cuda/plan/plan.h"

namespace costd::cuda {

// result = left x right, with their leading dims broadcast. With cuBLASLt, what it cannot read or
// write where it lies goes through a copy. Without, the product is a slow reduction.
void AddProduct(const Op& op, const Region& left, const Region& right, const Region& result,
                bool with_library, Plan& plan);

}  // namespace costd::cuda
