#include "cost/estimator/law.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace costd {
namespace {

using Parts = std::array<double, kPartCount>;

// The log error that is typical of a law, and beyond which a record counts as an outlier.
constexpr double kTypicalError = 0.12;
constexpr int kMostRounds = 25;
// So that a file full of distinct names cannot make a fit slow.
constexpr size_t kMostCoefficients = 400;

double Overlap(const Parts& parts, double power) {
  const auto [less, more] = std::minmax(parts[kArithmetic], parts[kMemory]);
  return more * std::pow(1 + std::pow(less / more, power), 1 / power);
}

double Total(const Parts& parts, double power) {
  return parts[kLaunch] + Overlap(parts, power) + parts[kResult] + parts[kLatency];
}

// The slope of the log of the total, over the log of each part.
Parts Shares(Parts parts, double power) {
  const double total = Total(parts, power);
  const double overlap = Overlap(parts, power);
  for (const Part part : {kArithmetic, kMemory})
    parts[part] = overlap * std::pow(parts[part] / overlap, power);
  for (double& part : parts) part /= total;
  return parts;
}

Parts Scaled(Parts parts, const Parts& exponents) {
  for (size_t part = 0; part < kPartCount; ++part)
    parts[part] *= std::exp(std::clamp(exponents[part], -30.0, 30.0));
  return parts;
}

// Levenberg and Marquardt's method, on the coefficients' distance from the prior's.
struct Problem {
  struct Entry {
    Part part;
    int index;
    double value;
  };
  struct Row {
    Parts prior_parts;
    std::vector<Entry> entries;
    double time_us;
    double typical_error;
    double overlap;
  };

  static Parts PartsOf(const Row& row, const Eigen::VectorXd& shift) {
    Parts exponents{};
    for (const Entry& entry : row.entries)
      exponents[entry.part] += entry.value * shift[entry.index];
    return Scaled(row.prior_parts, exponents);
  }

  // With errors that follow Student's distribution, of 3 degrees of freedom.
  double Loss(const Eigen::VectorXd& shift) const {
    double loss = shift.cwiseAbs2().dot(stiffness) / 2;
    for (const Row& row : rows) {
      const double error =
          std::log(row.time_us / Total(PartsOf(row, shift), row.overlap)) / row.typical_error;
      loss += 2 * std::log1p(error * error / 3);
    }
    return loss;
  }

  void Linearize(const Eigen::VectorXd& shift) {
    curvature = stiffness.asDiagonal();
    pull = -stiffness.cwiseProduct(shift);
    std::vector<double> slopes;
    for (const Row& row : rows) {
      const Parts parts = PartsOf(row, shift);
      const Parts shares = Shares(parts, row.overlap);
      const double error = std::log(row.time_us / Total(parts, row.overlap));
      const double weight = 4 / (3 * row.typical_error * row.typical_error + error * error);
      slopes.clear();
      for (const Entry& entry : row.entries) {
        slopes.push_back(shares[entry.part] * entry.value);
        const double weighted = weight * slopes.back();
        pull[entry.index] += weighted * error;
        double* column = &curvature(0, entry.index);
        for (size_t i = 0; i < slopes.size(); ++i)
          column[row.entries[i].index] += weighted * slopes[i];
      }
    }
  }

  Eigen::VectorXd Solve() {
    Eigen::VectorXd shift = Eigen::VectorXd::Zero(stiffness.size());
    double loss = Loss(shift);
    double damping = 1e-3;
    for (int round = 0; round < kMostRounds; ++round) {
      Linearize(shift);
      const double before = loss;
      while (damping < 1e3) {
        Eigen::MatrixXd damped = curvature;
        damped.diagonal().array() += damping * static_cast<double>(rows.size());
        const Eigen::VectorXd next =
            shift + damped.selfadjointView<Eigen::Upper>().llt().solve(pull);
        if (const double next_loss = Loss(next); next_loss < loss) {
          shift = next;
          loss = next_loss;
          break;
        }
        damping *= 8;
      }
      damping /= 4;
      if (before - loss < 2e-3 * loss && damping < 1e-3) break;
    }
    return shift;
  }

  // Each row's entries are sorted by index, so only the upper half of the curvature is filled.
  std::vector<Row> rows;
  Eigen::VectorXd stiffness;
  Eigen::MatrixXd curvature;
  Eigen::VectorXd pull;
};

}  // namespace

Parts Law::PartsAt(const Features& features) const {
  Parts exponents{};
  for (const Term& term : features.terms) {
    const auto& known = coefficients_[term.part];
    if (const auto entry = known.find(term.name); entry != known.end())
      exponents[term.part] += entry->second * term.value;
  }
  return Scaled(features.base_us, exponents);
}

Law::Value Law::PlainAt(const Features& features) const {
  const Parts parts = PartsAt(features);
  return {.time_us = Total(parts, features.overlap), .launch_us = parts[kLaunch]};
}

Law::Value Law::At(const Features& features) const {
  const Parts parts = PartsAt(features);
  const Parts shares = Shares(parts, features.overlap);
  Value value{.time_us = Total(parts, features.overlap), .launch_us = parts[kLaunch]};
  std::vector<std::pair<size_t, double>> slopes;
  for (const Term& term : features.terms) {
    const double slope = shares[term.part] * term.value;
    if (const auto index = doubt_.indices[term.part].find(term.name);
        index != doubt_.indices[term.part].end()) {
      slopes.emplace_back(index->second, slope);
    } else if (!coefficients_[term.part].contains(term.name)) {
      value.variance += std::pow(slope * term.spread, 2);
    }
  }
  size_t fitted = 0;
  for (const auto& part : doubt_.indices) fitted += part.size();
  for (const auto& [row, row_slope] : slopes) {
    for (const auto& [column, slope] : slopes)
      value.variance += row_slope * doubt_.covariance[row * fitted + column] * slope;
  }
  return value;
}

Law Law::Fit(const std::vector<Observation>& observations, const Law& prior, double looseness) {
  Law law(prior.coefficients_);
  Problem problem;
  std::vector<double> stiffness;
  for (const auto& [features, time_us, noise] : observations) {
    Problem::Row& row = problem.rows.emplace_back(Problem::Row{
        prior.PartsAt(features), {}, time_us, noise * kTypicalError, features.overlap});
    for (const Term& term : features.terms) {
      auto& indices = law.doubt_.indices[term.part];
      if (stiffness.size() >= kMostCoefficients && !indices.contains(term.name)) continue;
      const auto [entry, is_new] = indices.try_emplace(term.name, stiffness.size());
      if (is_new) stiffness.push_back(std::pow(looseness * term.spread, -2));
      const auto same = std::ranges::find(row.entries, entry->second, &Problem::Entry::index);
      if (same != row.entries.end()) {
        same->value += term.value;
      } else {
        row.entries.push_back({term.part, entry->second, term.value});
      }
    }
    std::ranges::sort(row.entries, {}, &Problem::Entry::index);
  }
  const auto count = std::ssize(stiffness);
  problem.stiffness = Eigen::Map<Eigen::VectorXd>(stiffness.data(), count);
  const Eigen::VectorXd shift = problem.Solve();
  for (size_t part = 0; part < kPartCount; ++part) {
    for (const auto& [name, index] : law.doubt_.indices[part])
      law.coefficients_[part][name] += shift[index];
  }
  const Eigen::MatrixXd covariance = problem.curvature.selfadjointView<Eigen::Upper>().llt().solve(
      Eigen::MatrixXd::Identity(count, count));
  law.doubt_.covariance.assign(covariance.data(), covariance.data() + covariance.size());
  return law;
}

}  // namespace costd
