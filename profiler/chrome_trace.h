#pragma once

#include <map>
#include <string>
#include <vector>

#include "profiler/gpu_profile.h"

namespace costd {

struct TraceLabel {
  std::string name;
  std::string category;
  std::map<std::string, std::string> details;
};

struct TraceSlice {
  TraceLabel label;
  size_t thread = 0;
  double start_us = 0;
  double end_us = 0;
};

// Slices of one thread must be in order.
std::string ChromeTrace(const std::vector<TraceSlice>& slices, const std::string& process,
                        const std::vector<std::string>& threads);

// The per-step sample of median length, as Chrome trace JSON with one slice for each step.
// All text must be UTF-8.
std::string ChromeTrace(const Profile& profile, const std::vector<TraceLabel>& steps,
                        const std::string& process, const std::string& thread);

// The same with two threads on one clock: the host's launches, and the device's kernels. An arrow
// leads from each step to its first kernel.
std::string ChromeTrace(const TracedRun& timeline, const std::vector<TraceLabel>& steps,
                        const std::string& process, const std::string& device);

}  // namespace costd
