#pragma once

#include <array>

#include "cost/estimator/point_index.h"

namespace costd {

// A Gaussian process on one point's neighbours, laid out for vectors. Each array has a row for each
// neighbour, and then one for the point.
struct alignas(64) LocalProcess {
  static constexpr size_t kRows = 48;
  static constexpr size_t kOwnRow = kNeighbourCount;

  struct Result {
    double mean = 0;
    // How much of the point's variance its neighbours account for.
    double explained = 0;
  };

  // Times the square roots of their weights.
  std::array<std::array<float, kRows>, kCoordinateCount> coordinates{};
  std::array<uint32_t, kRows> traits{};
  // Rows of one run share its variance.
  std::array<uint32_t, kRows> runs{};
  std::array<float, kRows> run_variances{};
  std::array<float, kRows> noise_variances{};
  std::array<float, kRows> values{};
  size_t neighbours = 0;
  float traits_weight = 0;
  float smooth_variance = 0;

  Result Solve() const;
};

}  // namespace costd
