#include "base/quantiles.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace costd {

double Quantile(std::vector<double> values, double share) {
  const double rank = std::ceil(share * static_cast<double>(values.size())) - 1;
  const auto at =
      values.begin() + std::clamp<int64_t>(std::llround(rank), 0, std::ssize(values) - 1);
  std::ranges::nth_element(values, at);
  return *at;
}

double MedianOf(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1 ? *middle
                                : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

}  // namespace costd
