#include "profiler/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace costd {
namespace {

// The 95th percentile of Student's t, for 1 to 5 degrees of freedom.
constexpr std::array kStudentT = {6.314, 2.920, 2.353, 2.132, 2.015};
constexpr size_t kMostBlocks = kStudentT.size() + 1;

// What no sample can show: a new process gets other pages and addresses, and meets other
// neighbours. docs/measuring.md has the coverage that this value gives.
constexpr double kBetweenProcessHalfWidth = 0.03;

}  // namespace

double Median(std::span<const float> samples) {
  std::vector<float> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted);
  return (double{sorted[(sorted.size() - 1) / 2]} + sorted[sorted.size() / 2]) / 2;
}

double SampledHalfWidth(std::span<const float> samples) {
  const size_t blocks = std::min(samples.size(), kMostBlocks);
  if (blocks < 2) return std::numeric_limits<double>::infinity();
  std::vector<double> levels;
  for (size_t block = 0; block < blocks; ++block) {
    const size_t begin = block * samples.size() / blocks;
    const size_t end = (block + 1) * samples.size() / blocks;
    levels.push_back(std::log(Median(samples.subspan(begin, end - begin))));
  }
  const auto count = static_cast<double>(blocks);
  const double mean = std::accumulate(levels.begin(), levels.end(), 0.0) / count;
  double squares = 0;
  for (const double level : levels) squares += (level - mean) * (level - mean);
  return kStudentT[blocks - 2] * std::sqrt(squares / (count - 1) * (1 + 1 / count));
}

TimeEstimate Summarize(std::span<const float> samples) {
  const double value = Median(samples);
  const double factor = std::exp(std::hypot(SampledHalfWidth(samples), kBetweenProcessHalfWidth));
  return {value, value / factor, value * factor};
}

}  // namespace costd
