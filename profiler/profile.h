#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "profiler/interference.h"
#include "profiler/stopping_rule.h"
#include "runtime/exec/executable.h"

namespace costd {

// Raw times in microseconds, in the order taken.
struct Profile {
  // A sample is the mean of this many runs, so that short programs outlast the clock's grain.
  int runs_per_sample = 1;
  // From runs with no timers inside.
  std::vector<float> total_us;
  // By step, from other runs.
  std::vector<std::vector<float>> step_us;
  // Taken off each step.
  double timer_us = 0;

  // Whether the samples above are all that were taken, as too few were clean.
  bool disturbed = false;
  int discarded_samples = 0;
  // These are of all samples.
  Interference interference;
  double reference_slowdown = 1;
  double exchange_rate = 0;
};

struct ProfileOptions {
  double budget_seconds = kDefaultBudgetSeconds;
  // Spends no time on whole runs: the steps' sum stands for the total.
  bool steps_only = false;
  // If set, it is called before every run, outside the times.
  std::function<void()> flush_caches;
  // Runs a short, fixed kernel, and gives its time over its best.
  std::function<double()> reference_slowdown = [] { return 1.0; };
  // Runs one that passes data between threads, and gives its GB/s.
  std::function<double()> exchange_rate = [] { return 0.0; };
  // Called after each sample with the totals so far.
  std::function<void(std::span<const float> total_us)> observe;
};

// Warms a loaded executable up, then takes whole and per-step samples in turn, so that drift
// touches both alike. Disturbed samples are taken again.
Profile TakeProfile(Executable& executable, const ProfileOptions& options);

// Whole times of two loaded executables, taken in turn. Each has the budget.
std::array<std::vector<float>, 2> TimeInTurn(Executable& first, Executable& second,
                                             double budget_seconds);

}  // namespace costd
