#pragma once

namespace costd {

// Keys' cubic convolution kernel.
inline double CubicWeight(double distance, double a) {
  if (distance >= 2) return 0;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

}  // namespace costd
