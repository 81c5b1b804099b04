#include "cost/regression/noise.h"

#include <algorithm>

#include "cost/regression/change_points.h"

namespace costd::regression {

Variance Pooled(Variance a, Variance b) {
  const double freedom = a.freedom + b.freedom;
  return {freedom > 0 ? (a.value * a.freedom + b.value * b.freedom) / freedom : 0, freedom};
}

Noise LearnNoise(const std::vector<RunLevels>& runs) {
  // A smaller step counts as noise, even if it lasts.
  constexpr double kLeastStep = 0.03;
  struct Series {
    std::vector<double> values;
    double within = 0;
  };
  Noise noise;
  if (runs.size() < 2) return noise;
  std::map<std::string, Series> cases;
  std::vector<double> shifts;
  for (size_t i = 0; i < runs.size(); ++i) {
    shifts.push_back(CommonShift(runs.back(), runs[i]));
    for (const auto& [name, level] : runs[i]) {
      cases[name].values.push_back(level.center - shifts.back());
      cases[name].within += level.variance;
    }
  }
  const Plateaus shared = FindPlateaus(shifts, kLeastStep, 1);
  noise.machine = {shared.variance, shared.freedom};
  for (const auto& [name, series] : cases) {
    const Plateaus plateaus = FindPlateaus(series.values, kLeastStep, 1);
    const double within = series.within / static_cast<double>(series.values.size());
    if (plateaus.freedom > 0)
      noise.own[name] = {std::max(plateaus.variance - within, 0.0), plateaus.freedom};
  }
  return noise;
}

}  // namespace costd::regression
