#include "cost/regression/steadier.h"

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>

#include "cost/regression/levels.h"

namespace costd::regression {
namespace {

using Speeds = Eigen::Vector2d;
using Results = std::vector<const v1::CaseResult*>;

bool HasSpeeds(const v1::CaseResult& result) {
  return !result.times_us().empty() && result.arithmetic_gflops_size() == result.times_us_size() &&
         result.exchange_gb_per_s_size() == result.times_us_size();
}

Speeds SpeedsAt(const v1::CaseResult& result, int round) {
  return {std::log(double{result.arithmetic_gflops(round)}),
          std::log(double{result.exchange_gb_per_s(round)})};
}

double ResidueAt(const v1::CaseResult& result, int round, const Speeds& slopes) {
  return std::log(double{result.times_us(round)}) - slopes.dot(SpeedsAt(result, round));
}

// From the rounds within each run alone, since the code may have changed between runs. A round in
// which the speed changed midway lies far off, and counts little.
Speeds FitSlopes(const Results& results) {
  constexpr int kFits = 5;
  constexpr double kUsualResidue = 0.04;
  // Until rounds say otherwise, a case follows the arithmetic alone.
  const Speeds usual(-1, 0);
  constexpr double kStiffness = kUsualResidue * kUsualResidue / (0.4 * 0.4);
  Speeds slopes = usual;
  for (int fit = 0; fit < kFits; ++fit) {
    Eigen::Matrix2d curvature = kStiffness * Eigen::Matrix2d::Identity();
    Speeds pull = kStiffness * (usual - slopes);
    for (const v1::CaseResult* result : results) {
      std::vector<double> residues;
      for (int round = 0; round < result->times_us_size(); ++round)
        residues.push_back(ResidueAt(*result, round, slopes));
      const double center = MedianOf(residues);
      const auto weight_at = [&](int round) {
        return kUsualResidue / std::hypot(residues[round] - center, kUsualResidue);
      };
      Speeds mean = Speeds::Zero();
      double weights = 0;
      for (int round = 0; round < result->times_us_size(); ++round) {
        mean += weight_at(round) * SpeedsAt(*result, round);
        weights += weight_at(round);
      }
      for (int round = 0; round < result->times_us_size(); ++round) {
        const Speeds away = SpeedsAt(*result, round) - mean / weights;
        curvature += weight_at(round) * away * away.transpose();
        pull += weight_at(round) * (residues[round] - center) * away;
      }
    }
    slopes += curvature.inverse() * pull;
  }
  return slopes;
}

}  // namespace

Steadier::Steadier(const std::vector<std::vector<v1::CaseResult>>& runs) {
  std::map<std::string, Results> cases;
  for (const std::vector<v1::CaseResult>& run : runs) {
    for (const v1::CaseResult& result : run) {
      if (HasSpeeds(result)) cases[result.name()].push_back(&result);
    }
  }
  for (const auto& [name, results] : cases) {
    Speeds sum = Speeds::Zero();
    double count = 0;
    for (const v1::CaseResult* result : results) {
      for (int round = 0; round < result->times_us_size(); ++round) sum += SpeedsAt(*result, round);
      count += result->times_us_size();
    }
    const Speeds slopes = FitSlopes(results).cwiseMax(-3).cwiseMin(1);
    responses_[name] = {{sum[0] / count, sum[1] / count}, {slopes[0], slopes[1]}};
  }
}

void Steadier::Apply(v1::CaseResult& result) const {
  const auto response = HasSpeeds(result) ? responses_.find(result.name()) : responses_.end();
  if (response == responses_.end()) return;
  const Speeds slopes(response->second.slopes.data());
  const double usual = slopes.dot(Speeds(response->second.usual.data()));
  for (int round = 0; round < result.times_us_size(); ++round)
    result.set_times_us(round, static_cast<float>(std::exp(std::clamp(
                                   ResidueAt(result, round, slopes) + usual, -80.0, 80.0))));
}

}  // namespace costd::regression
