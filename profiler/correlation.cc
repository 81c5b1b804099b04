#include "profiler/correlation.h"

#include <algorithm>
#include <unordered_map>

namespace costd {

std::optional<std::vector<StepActivity>> Correlate(const ActivityLog& log, uint64_t first_tag,
                                                   size_t step_count) {
  if (log.dropped > 0) return std::nullopt;
  // A kernel's record may come before that of its tag.
  std::unordered_map<uint32_t, size_t> step_of;
  for (const auto& [correlation, tag] : log.tags) {
    if (tag >= first_tag && tag - first_tag < step_count) step_of[correlation] = tag - first_tag;
  }
  std::vector<StepActivity> steps(step_count);
  for (const Activity& activity : log.activities) {
    const auto step = step_of.find(activity.correlation);
    if (step == step_of.end()) continue;
    if (activity.start_ns == 0 || activity.end_ns < activity.start_ns) return std::nullopt;
    steps[step->second].activities.push_back(activity);
  }
  uint64_t busy_until_ns = 0;
  for (StepActivity& step : steps) {
    if (step.activities.empty()) return std::nullopt;
    std::ranges::sort(step.activities, {}, &Activity::start_ns);
    for (const Activity& activity : step.activities) {
      step.busy_us += static_cast<double>(activity.end_ns - activity.start_ns) / 1000;
      if (busy_until_ns != 0 && activity.start_ns > busy_until_ns)
        step.idle_us += static_cast<double>(activity.start_ns - busy_until_ns) / 1000;
      busy_until_ns = std::max(busy_until_ns, activity.end_ns);
    }
  }
  return steps;
}

}  // namespace costd
