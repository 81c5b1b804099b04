#pragma once

#include <set>
#include <string>

#include "profiler/clock.h"
#include "profiler/correlation.h"
#include "profiler/profile.h"

namespace costd {

// One run that launched each step from the host.
struct TracedRun {
  // When the host began each step, and last when it had queued them all.
  std::vector<Clock::time_point> launches;
  std::vector<StepActivity> steps;
};

// Its totals are those of a CUDA graph, and its steps' times are the device's.
struct GpuProfile : Profile {
  // Why the totals are of eager runs instead, and why events timed the steps. Empty if not so.
  std::string graph_problem;
  std::string tracer_problem;

  std::vector<float> eager_us;
  // By step. Idle times and the timeline come only from a tracer.
  std::vector<std::vector<float>> launch_us;
  std::vector<std::vector<float>> idle_us;
  TracedRun timeline;
  int void_samples = 0;

  std::vector<float> clock_mhz;
  std::set<std::string> clock_limits;
  int throttled_samples = 0;
  int other_processes = 0;
  // By all processes, before a tracer took its own.
  int64_t used_bytes = 0;
};

struct GpuProfileOptions {
  double budget_seconds = kDefaultBudgetSeconds;
  // Whether the device's cache is flushed before every run.
  bool cold = false;
  std::function<void(std::span<const float> total_us)> observe;
};

// For an executable that is loaded on the stream's device. A tracer slows launches even once it is
// off again, so all that needs none comes first.
GpuProfile TakeGpuProfile(Executable& executable, Stream& stream, const GpuProfileOptions& options);

}  // namespace costd
