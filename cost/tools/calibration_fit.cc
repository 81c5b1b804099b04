#include "cost/tools/calibration_fit.h"

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>

#include "base/quantiles.h"
#include "cost/training/risk.h"

namespace costd::parallel {
namespace {

double MissOf(const Run& run, const Constants& constants) {
  return std::log(run.Priced(constants).time.total_us() / run.time_us);
}

void NoteRun(const Stack& stack, Calibration::Runs& known) {
  if (std::ranges::count(known.settings, stack.Setting()) == 0)
    known.settings.push_back(stack.Setting());
  std::ranges::sort(known.settings);
  if (!stack.release.year) return;
  known.first_year =
      known.last_year == 0 ? *stack.release.year : std::min(known.first_year, *stack.release.year);
  known.last_year = std::max(known.last_year, *stack.release.year);
}

// The least that holds 9 in 10 of them, and at least 85 in 100 of each source's.
double Covering(const std::map<std::string, std::vector<double>>& by_source) {
  constexpr size_t kFewRuns = 10;
  const auto quantile = [](const std::vector<double>& sizes, double share) {
    return Quantile(sizes, std::min(share * (1 + 1 / static_cast<double>(sizes.size())), 1.0));
  };
  std::vector<double> all;
  double size = 0;
  for (const auto& [source, sizes] : by_source) {
    all.insert(all.end(), sizes.begin(), sizes.end());
    if (sizes.size() >= kFewRuns) size = std::max(size, quantile(sizes, 0.85));
  }
  return all.size() < kFewRuns ? 0 : std::max(size, quantile(all, 0.9));
}

double MarginOf(const std::vector<const Residual*>& residuals, double usual) {
  constexpr size_t kFewPairs = 10;
  // Only plans near the best are ever compared.
  constexpr double kNear = 0.2;
  std::vector<double> gaps;
  for (const Residual* one : residuals) {
    for (const Residual* other : residuals) {
      if (other < one && other->run->group == one->run->group &&
          std::abs(std::log(other->run->time_us / one->run->time_us)) < kNear)
        gaps.push_back(std::abs(one->miss - other->miss));
    }
  }
  return gaps.size() < kFewPairs ? usual : Quantile(gaps, 0.5);
}

}  // namespace

EstimatedPlan Run::Priced(const Constants& constants) const {
  EstimatedPlan priced = estimated;
  priced.time = StepTime(*priced.model, priced.plan, Stages(*priced.model, priced.plan),
                         {stack(), constants, job->platform().network})
                    .Play();
  priced.sigma_of_terms = SigmaOfTerms(priced.plan, stack(), priced.time, priced.is_analytic);
  return priced;
}

// Gauss-Newton on the levels' offsets. Misses count by their size and not its square, so that a run
// which was slow for no reason moves little, and each source counts as much as any other.
Calibration FitConstants(const Runs& runs) {
  constexpr int kRounds = 16;
  constexpr double kNudge = 1e-3;
  constexpr double kSmallMiss = 0.02;
  constexpr double kLongestStep = 0.5;
  // Against the usual values, a source weighs as 20 runs that miss by 5%.
  constexpr double kSourceRuns = 20;
  constexpr double kUsualMiss = 0.05;
  const std::span<const Constant> constants = FittedConstants();
  const auto count = static_cast<Eigen::Index>(constants.size());
  Calibration calibration;
  std::map<std::string, double> sizes;
  for (const Run* run : runs) {
    ++sizes[run->source];
    NoteRun(run->stack(), calibration.runs[std::string(run->stack().release.framework->name)]);
  }
  // Each unknown is an offset over its sigma.
  std::map<std::string, Eigen::Index> starts;
  std::vector<double> sigmas;
  for (const Run* run : runs) {
    for (const Level& level : calibration.LevelsOf(run->stack())) {
      if (!starts.try_emplace(level.name, std::ssize(sigmas)).second) continue;
      for (const Constant& each : constants)
        sigmas.push_back(level.sigma_scale * each.*level.sigma);
    }
  }
  const Eigen::Map<Eigen::VectorXd> scales(sigmas.data(), std::ssize(sigmas));
  Eigen::VectorXd unknowns = Eigen::VectorXd::Zero(scales.size());
  for (int round = 0; round < kRounds; ++round) {
    Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(std::ssize(runs), scales.size());
    Eigen::VectorXd misses(std::ssize(runs));
    for (Eigen::Index row = 0; const Run* run : runs) {
      const Constants here = calibration.ConstantsOf(run->stack());
      const double miss = MissOf(*run, here);
      const double size = sizes.at(run->source);
      const double root_weight = std::sqrt(std::min(kSourceRuns, 2 * size) / kUsualMiss / size /
                                           std::hypot(miss, kSmallMiss));
      Eigen::VectorXd changes(count);
      for (Eigen::Index at = 0; const Constant& each : constants) {
        Constants nudged = here;
        nudged.*each.member *= std::exp(kNudge);
        changes[at++] = root_weight * (MissOf(*run, nudged) - miss) / kNudge;
      }
      for (const Level& level : calibration.LevelsOf(run->stack()))
        slopes.row(row).segment(starts.at(level.name), count) = level.weight * changes;
      misses[row++] = root_weight * miss;
    }
    slopes = slopes * scales.asDiagonal();
    Eigen::MatrixXd curvature = slopes.transpose() * slopes;
    curvature.diagonal().array() += 1;
    const Eigen::VectorXd step = curvature.ldlt().solve(slopes.transpose() * misses + unknowns);
    unknowns -=
        step * std::min(1.0, kLongestStep / step.cwiseProduct(scales).cwiseAbs().maxCoeff());
    for (const auto& [level, start] : starts) {
      const Eigen::VectorXd offsets = unknowns.cwiseProduct(scales).segment(start, count);
      calibration.offsets[level].assign(offsets.begin(), offsets.end());
    }
  }
  return calibration;
}

Residual ResidualOf(const Run& run, const Calibration& calibration) {
  const EstimatedPlan priced = run.Priced(calibration.ConstantsOf(run.stack()));
  return {&run, std::log(priced.time.total_us() / run.time_us), priced.sigma_of_terms,
          calibration.HasSeen(run.stack())};
}

void SetSigmas(const std::vector<Residual>& by_group, const std::vector<Residual>& by_source,
               Calibration& calibration) {
  for (auto& [name, known] : calibration.runs) {
    std::map<std::string, std::vector<double>> scales;
    std::vector<const Residual*> own;
    for (const Residual& each : by_group) {
      if (each.run->stack().release.framework->name != name || !each.is_seen) continue;
      scales[each.run->source].push_back(std::abs(each.miss) / kNinetyPercent /
                                         each.sigma_of_terms);
      own.push_back(&each);
    }
    // A stack that has runs is met again at other sites.
    for (const Residual& each : by_source) {
      if (each.run->stack().release.framework->name == name && each.is_seen)
        scales[each.run->source + ", left out"].push_back(std::abs(each.miss) / kNinetyPercent /
                                                          each.sigma_of_terms);
    }
    if (const double scale = Covering(scales); scale > 0) known.scale = scale;
    known.margin = MarginOf(own, known.margin);
  }
  for (const bool experts : {false, true}) {
    std::map<std::string, std::vector<double>> sigmas;
    for (const Residual& each : by_source) {
      if (each.is_seen || each.run->stack().experts != experts) continue;
      const double variance =
          std::pow(each.miss / kNinetyPercent, 2) - std::pow(each.sigma_of_terms, 2);
      sigmas[each.run->source].push_back(std::sqrt(std::max(variance, 0.0)));
    }
    if (const double sigma = Covering(sigmas); sigma > 0)
      (experts ? calibration.unseen_experts_sigma : calibration.unseen_sigma) = sigma;
  }
  // Few sources have experts, and one such plan's time has differed 1.8 times between releases.
  calibration.unseen_experts_sigma =
      std::max(calibration.unseen_experts_sigma, std::log(1.8) / kNinetyPercent);
}

}  // namespace costd::parallel
