#pragma once

#include <optional>
#include <vector>

#include "runtime/exec/stream.h"

namespace costd {

// What the device did for one step, in the order that it started.
struct StepActivity {
  std::vector<Activity> activities;
  // Time in which two overlap counts for both, as other profilers have it.
  double busy_us = 0;
  // In which the device did nothing, from the end of the step before to the end of this one.
  double idle_us = 0;
};

// Ties a run's activities to its steps, which were tagged `first_tag` and up. Other activities are
// left out. Absent unless the log is whole: with nothing dropped, and times for every step.
std::optional<std::vector<StepActivity>> Correlate(const ActivityLog& log, uint64_t first_tag,
                                                   size_t step_count);

}  // namespace costd
