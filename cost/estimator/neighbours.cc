#include "cost/estimator/neighbours.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <queue>
#include <random>

namespace costd {
namespace {

constexpr size_t kNeighbours = 40;
constexpr size_t kTraits = kCoordinateCount;
constexpr size_t kSmooth = kTraits + 1;
constexpr size_t kRun = kTraits + 2;
constexpr size_t kNoise = kTraits + 3;
constexpr size_t kBriefNoise = kTraits + 4;

using Point = Neighbours::Point;
using Tuning = Neighbours::Tuning;

Tuning UsualTuning() {
  Tuning tuning;
  tuning.fill(std::log(0.1));
  tuning[kTraits] = std::log(0.3);
  tuning[kSmooth] = 2 * std::log(0.15);
  tuning[kRun] = 2 * std::log(0.05);
  tuning[kNoise] = 2 * std::log(0.025);
  tuning[kBriefNoise] = 2 * std::log(0.1);
  return tuning;
}

Tuning Exponentials(Tuning values) {
  for (double& value : values) value = std::exp(value);
  return values;
}

// What each coordinate, and the traits, add to the squared distance.
std::array<double, kTraits + 1> Gaps(const Point& a, const Point& b, const Tuning& scales) {
  std::array<double, kTraits + 1> gaps{};
  for (size_t i = 0; i < kCoordinateCount; ++i) {
    const double gap = a.coordinates[i] - b.coordinates[i];
    gaps[i] = scales[i] * gap * gap;
  }
  gaps[kTraits] = a.traits != b.traits ? scales[kTraits] : 0;
  return gaps;
}

double Distance(const std::array<double, kTraits + 1>& gaps) {
  double sum = 1e-12;
  for (const double gap : gaps) sum += gap;
  return std::sqrt(sum);
}

}  // namespace

Neighbours::Neighbours(std::vector<Point> points)
    : points_(std::move(points)), tuning_(UsualTuning()) {
  for (size_t i = 0; i < kCoordinateCount; ++i) {
    for (const Point& point : points_) columns_.push_back(point.coordinates[i]);
  }
}

Neighbours::Omit Neighbours::OmissionFor(size_t index) const {
  return points_[index].run != 0 || index % 2 == 0 ? Omit::kItsFold : Omit::kItself;
}

double Neighbours::RepeatVariance(const Point& point) const {
  const Tuning scales = Exponentials(tuning_);
  return 2 * (scales[kNoise] + point.brevity * scales[kBriefNoise] +
              (point.run != 0 ? scales[kRun] : 0));
}

std::vector<size_t> Neighbours::Nearest(const Point& point, const Tuning& scales, Omit omit) const {
  const auto count = std::ssize(points_);
  const Eigen::Map<const Eigen::ArrayXXf> columns(columns_.data(), count, kCoordinateCount);
  Eigen::ArrayXf distances = Eigen::ArrayXf::Zero(count);
  for (int i = 0; std::cmp_less(i, kCoordinateCount); ++i)
    distances += (columns.col(i) - point.coordinates[i]).square() * static_cast<float>(scales[i]);
  std::priority_queue<std::pair<float, size_t>> nearest;
  for (int64_t index = 0; index < count; ++index) {
    if (nearest.size() == kNeighbours && distances[index] >= nearest.top().first) continue;
    const Point& other = points_[index];
    if (omit == Omit::kItsFold ? other.fold == point.fold : &other == &point) continue;
    nearest.emplace(
        distances[index] + (other.traits != point.traits ? static_cast<float>(scales[kTraits]) : 0),
        index);
    if (nearest.size() > kNeighbours) nearest.pop();
  }
  std::vector<size_t> indices;
  for (; !nearest.empty(); nearest.pop()) indices.push_back(nearest.top().second);
  return indices;
}

Neighbours::Guess Neighbours::Solve(const Point& point, Omit omit, Tuning* gradient) const {
  const Tuning scales = Exponentials(tuning_);
  const std::vector<size_t> near = Nearest(point, scales, omit);
  // The point itself comes last.
  const auto count = std::ssize(near);
  const auto at = [&](int64_t i) -> const Point& { return i < count ? points_[near[i]] : point; };
  const auto unrest = [&](int64_t i) {
    return i < count || gradient != nullptr ? at(i).unrest : 1;
  };
  const auto shared_by_run = [&](int64_t i, int64_t j) {
    return at(i).run != 0 && at(i).run == at(j).run ? scales[kRun] * unrest(i) : 0;
  };
  Eigen::MatrixXd covariance(count + 1, count + 1);
  Eigen::VectorXd misses(count);
  for (int64_t i = 0; i <= count; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      covariance(j, i) =
          scales[kSmooth] * std::exp(-Distance(Gaps(at(i), at(j), scales))) + shared_by_run(i, j);
    }
    covariance(i, i) += unrest(i) * (scales[kNoise] + at(i).brevity * scales[kBriefNoise]);
    if (i < count) misses[i] = at(i).miss;
  }
  const Eigen::LLT<Eigen::MatrixXd, Eigen::Upper> factors(covariance.topLeftCorner(count, count));
  const Eigen::VectorXd toward = covariance.col(count).head(count);
  const Eigen::VectorXd weights = factors.solve(toward);
  Guess guess{.miss = weights.dot(misses),
              .variance = covariance(count, count) - weights.dot(toward)};
  for (int64_t i = 0; i < count; ++i) guess.weights.emplace_back(near[i], weights[i]);
  if (gradient == nullptr) return guess;

  // The loss is that of Student's distribution with 4 degrees of freedom. With v = (-weights, 1)
  // and a = (covariance^-1 misses, 0), a change D of the covariance moves the guess by v'Da and its
  // variance by v'Dv.
  const double error = point.miss - guess.miss;
  const double tail = 4 * guess.variance + error * error;
  const double by_miss = -5 * error / tail;
  const double by_variance = (0.5 - 2.5 * error * error / tail) / guess.variance;
  Eigen::VectorXd v = Eigen::VectorXd::Ones(count + 1);
  v.head(count) = -weights;
  Eigen::VectorXd mixed = by_variance * v;
  mixed.head(count) += by_miss * factors.solve(misses);
  for (int64_t i = 0; i <= count; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      const double slope = v[i] * mixed[j] + (i == j ? 0 : v[j] * mixed[i]);
      const auto gaps = Gaps(at(i), at(j), scales);
      const double distance = Distance(gaps);
      const double smooth = slope * scales[kSmooth] * std::exp(-distance);
      for (size_t k = 0; k <= kTraits; ++k) (*gradient)[k] -= smooth / (2 * distance) * gaps[k];
      (*gradient)[kSmooth] += smooth;
      (*gradient)[kRun] += slope * shared_by_run(i, j);
    }
    (*gradient)[kNoise] += v[i] * mixed[i] * unrest(i) * scales[kNoise];
    (*gradient)[kBriefNoise] += v[i] * mixed[i] * unrest(i) * at(i).brevity * scales[kBriefNoise];
  }
  return guess;
}

// Adam, on a few points at a time. The fewer there are, the more the usual tuning holds.
void Neighbours::Tune() {
  constexpr size_t kFewestPoints = 30;
  constexpr int kPointsInAStep = 4;
  if (points_.size() < kFewestPoints) return;
  const Tuning usual = UsualTuning();
  const int steps = std::clamp(static_cast<int>(points_.size() / 8), 40, 500);
  std::mt19937_64 random(1);
  Tuning speed{};
  Tuning size{};
  for (int step = 1; step <= steps; ++step) {
    Tuning gradient{};
    for (int i = 0; i < kPointsInAStep; ++i) {
      const size_t index = random() % points_.size();
      Solve(points_[index], OmissionFor(index), &gradient);
    }
    const double rate = 0.25 * (1.02 - static_cast<double>(step) / steps);
    for (size_t k = 0; k < tuning_.size(); ++k) {
      const double slope = gradient[k] / kPointsInAStep +
                           (tuning_[k] - usual[k]) / static_cast<double>(points_.size());
      speed[k] = std::lerp(slope, speed[k], 0.8);
      size[k] = std::lerp(slope * slope, size[k], 0.98);
      tuning_[k] -= rate * speed[k] / (std::sqrt(size[k] / (1 - std::pow(0.98, step))) + 1e-3);
      tuning_[k] = std::clamp(tuning_[k], usual[k] - 6, usual[k] + 6);
    }
  }
}

}  // namespace costd
