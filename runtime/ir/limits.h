#pragma once

#include <cstdint>

// How large a graph may be. docs/models.md states these.
namespace costd {

// As written, with functions inlined, and with loops unrolled.
inline constexpr int64_t kMostNodes = 1'000'000;
// Of subgraphs, and of calls among local functions.
inline constexpr int kDeepestNesting = 24;
// Without its weights.
inline constexpr int64_t kLargestGraphBytes = 256'000'000;

}  // namespace costd
