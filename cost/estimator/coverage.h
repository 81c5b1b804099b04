#pragma once

#include <vector>

namespace costd {

// What to multiply sigmas by, so that a new error has 9 chances in 10 to lie within its interval.
// `ratios` are held-out errors over their sigmas. With few of them, it stays near `usual`.
double ScaleToCover(std::vector<double> ratios, double usual);

// A sigma, or its scale, for each side of an estimate.
struct Spread {
  double below = 0;
  double above = 0;
};

// The same, leaving 1 in 20 on each side: a run is far more often very slow than very quick.
Spread SpreadToCover(const std::vector<double>& ratios, double usual);

}  // namespace costd
