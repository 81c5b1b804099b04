#pragma once

#include <cstddef>

namespace costd {

// Of a convolution, and of a product that has taken its bias in.
inline constexpr size_t kBiasInput = 2;

}  // namespace costd
