#include "cost/regression/levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unsupported/Eigen/SpecialFunctions>

namespace costd::regression {

Level LevelOf(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t cut = values.size() / 5;
  const std::span kept = std::span(values).subspan(cut, values.size() - 2 * cut);
  const auto count = static_cast<double>(kept.size());
  Level level{.center = std::accumulate(kept.begin(), kept.end(), 0.0) / count,
              .freedom = count - 1};
  if (kept.size() == 1) return level;
  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (const double value : values)
    level.variance += (value - mean) * (value - mean) / (count * (count - 1));
  return level;
}

std::vector<double> LogsOf(std::span<const float> times) {
  std::vector<double> logs(times.size());
  std::ranges::transform(times, logs.begin(), [](double time) { return std::log(time); });
  return logs;
}

double TwoSidedChance(double t, double freedom) {
  return Eigen::numext::betainc(freedom / 2, 0.5, freedom / (freedom + t * t));
}

double CriticalT(double chance, double freedom) {
  constexpr int kHalvings = 24;
  double low = 1e-2;
  double high = 1e6;
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = std::sqrt(low * high);
    (TwoSidedChance(middle, freedom) > chance ? low : high) = middle;
  }
  return high;
}

std::vector<double> DiscoveryRates(const std::vector<double>& chances) {
  std::vector<size_t> order(chances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return chances[index]; });
  std::vector<double> rates(chances.size());
  double least = 1;
  for (size_t rank = order.size(); rank > 0; --rank) {
    least = std::min(least, chances[order[rank - 1]] * static_cast<double>(order.size()) /
                                static_cast<double>(rank));
    rates[order[rank - 1]] = least;
  }
  return rates;
}

}  // namespace costd::regression
