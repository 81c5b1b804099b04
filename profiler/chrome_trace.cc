#include "profiler/chrome_trace.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace costd {
namespace {

using Json = nlohmann::ordered_json;

size_t MedianSample(const Profile& profile) {
  std::vector<std::pair<double, size_t>> sums;
  for (size_t sample = 0; sample < profile.total_us.size(); ++sample) {
    double sum = 0;
    for (const std::vector<float>& step : profile.step_us) sum += step[sample];
    sums.emplace_back(sum, sample);
  }
  std::ranges::sort(sums);
  return sums[sums.size() / 2].second;
}

Json Metadata(const char* kind, const std::string& name) {
  return {{"ph", "M"}, {"name", kind}, {"pid", 1}, {"tid", 1}, {"args", {{"name", name}}}};
}

}  // namespace

std::string ChromeTrace(const Profile& profile, const std::vector<TraceLabel>& steps,
                        const std::string& process, const std::string& thread) {
  const size_t sample = MedianSample(profile);
  Json events = Json::array({Metadata("process_name", process), Metadata("thread_name", thread)});
  // In whole nanoseconds with one between slices, since viewers drop slices that overlap by a
  // rounding error.
  double start_ns = 0;
  for (size_t step = 0; step < steps.size(); ++step) {
    const double duration_ns = std::ceil(profile.step_us[step][sample] * 1000.0);
    events.push_back({{"ph", "X"},
                      {"name", steps[step].name},
                      {"cat", steps[step].category},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start_ns / 1000},
                      {"dur", duration_ns / 1000},
                      {"args", steps[step].details}});
    start_ns += duration_ns + 1;
  }
  return Json{{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}}.dump() + "\n";
}

}  // namespace costd
