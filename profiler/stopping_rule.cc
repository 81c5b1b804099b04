#include "profiler/stopping_rule.h"

#include "profiler/statistics.h"

namespace costd {

bool IsWarm(std::span<const float> times, double elapsed_seconds, double budget_seconds) {
  constexpr double kLeastSeconds = 0.2;
  constexpr double kStillFalling = 0.98;
  if (elapsed_seconds >= budget_seconds / 3) return true;
  const size_t third = times.size() / 3;
  if (elapsed_seconds < kLeastSeconds || third == 0) return false;
  return Median(times.last(third)) > kStillFalling * Median(times.last(2 * third).first(third));
}

bool HasEnoughSamples(std::span<const float> times, double elapsed_seconds, double budget_seconds) {
  constexpr size_t kFewest = 3;
  constexpr size_t kUsual = 10;
  constexpr size_t kMost = 1000;
  constexpr double kOverrun = 5;
  constexpr double kSettled = 0.01;
  if (times.size() < kFewest) return false;
  if (times.size() < kUsual) return elapsed_seconds >= kOverrun * budget_seconds;
  if (times.size() >= kMost || elapsed_seconds >= budget_seconds) return true;
  return elapsed_seconds >= budget_seconds / 3 && SampledHalfWidth(times) <= kSettled;
}

}  // namespace costd
