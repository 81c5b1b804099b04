#pragma once

#include "kernels/cuda/plan/plan.h"
#include "runtime/ops/window.h"

namespace costd::cuda {

// A window between tensors of these shapes, as three dims. It spoils the plan unless every position
// that the kernels work out fits an int.
inline std::array<Slide, 3> SlidesOf(const Window& window, const Shape& input, const Shape& output,
                                     Plan& plan) {
  constexpr int64_t kLimit = 1 << 29;
  std::array<Slide, 3> slides;
  for (size_t dim = 0; dim < window.rank(); ++dim) {
    const int64_t from = input[dim + 2];
    const int64_t to = output[dim + 2];
    if (std::min(from, to) < 1 || window.strides[dim] > kLimit / to ||
        std::max({from, window.Extent(dim), window.dilations[dim], std::abs(window.pad_begin[dim]),
                  Product(window.kernel)}) > kLimit) {
      plan.Spoil();
      break;
    }
    slides[3 - window.rank() + dim] = {Divisor::Of(from),
                                       Divisor::Of(to),
                                       static_cast<int>(window.kernel[dim]),
                                       static_cast<int>(window.strides[dim]),
                                       static_cast<int>(window.dilations[dim]),
                                       static_cast<int>(window.pad_begin[dim])};
  }
  return slides;
}

}  // namespace costd::cuda
