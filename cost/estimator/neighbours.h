#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "cost/estimator/features.h"

namespace costd {

// Predicts how a kernel misses its law from how its nearest records do: a Gaussian process on the
// few dozen nearest.
class Neighbours {
 public:
  struct Point {
    std::array<float, kCoordinateCount> coordinates{};
    uint64_t traits = 0;
    // Points of one run are off by the same amount. 0 is no run.
    uint64_t run = 0;
    // What is held out together: a run, or else a class of shapes.
    uint64_t fold = 0;
    // From 0 for a long kernel to 1 for one that is all launch, which is noisier.
    float brevity = 0;
    // What the variances of its run and of its noise are multiplied by, when it teaches.
    float unrest = 1;
    // The log of its time over the law's.
    float miss = 0;
  };

  struct Guess {
    double miss = 0;
    double variance = 0;
    // Indices of points.
    std::vector<std::pair<size_t, double>> weights;
  };

  // The logs of: the weight of each coordinate and of differing traits in a squared distance; then
  // the variances of the smooth part, of a run, of noise and of a brief kernel's noise.
  using Tuning = std::array<double, kCoordinateCount + 5>;

  enum class Omit : uint8_t { kNothing, kItself, kItsFold };

  explicit Neighbours(std::vector<Point> points);

  // Learns the tuning that best predicts points which are held out.
  void Tune();
  const Tuning& tuning() const { return tuning_; }
  void set_tuning(const Tuning& tuning) { tuning_ = tuning; }

  const std::vector<Point>& points() const { return points_; }
  // For kItself, `point` is one of `points()`.
  Guess At(const Point& point, Omit omit = Omit::kNothing) const {
    return Solve(point, omit, nullptr);
  }
  // How a test is best like real use: a run is always new, and a shape class half of the time.
  Omit OmissionFor(size_t index) const;
  // Between two timings of one kernel.
  double RepeatVariance(const Point& point) const;

 private:
  std::vector<size_t> Nearest(const Point& point, const Tuning& scales, Omit omit) const;
  // Adds the slope of the point's loss to `gradient`, if that is given.
  Guess Solve(const Point& point, Omit omit, Tuning* gradient) const;

  std::vector<Point> points_;
  // By coordinate, for the search.
  std::vector<float> columns_;
  Tuning tuning_{};
};

}  // namespace costd
