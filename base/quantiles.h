#pragma once

#include <vector>

namespace costd {

// A normal error lies within this many sigmas 9 times in 10.
inline constexpr double kNinetyPercent = 1.645;

// The value that this share of them does not pass. They must not be empty.
double Quantile(std::vector<double> values, double share);

// Of an even number, the mean of the middle two. They must not be empty.
double MedianOf(std::vector<double> values);

}  // namespace costd
