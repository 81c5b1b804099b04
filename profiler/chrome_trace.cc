#include "profiler/chrome_trace.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "profiler/statistics.h"

namespace costd {
namespace {

using Json = nlohmann::ordered_json;

Json Metadata(const char* kind, const std::string& name) {
  return {{"ph", "M"}, {"name", kind}, {"pid", 1}, {"tid", 1}, {"args", {{"name", name}}}};
}

}  // namespace

std::string ChromeTrace(const Profile& profile, const std::vector<TraceLabel>& steps,
                        const std::string& process, const std::string& thread) {
  const std::vector<size_t> runs = RunsByLength(profile.step_us);
  Json events = Json::array({Metadata("process_name", process), Metadata("thread_name", thread)});
  // In whole nanoseconds with one between slices, since viewers drop slices that overlap by a
  // rounding error.
  double start_ns = 0;
  for (size_t step = 0; step < steps.size(); ++step) {
    const double duration_ns = std::ceil(profile.step_us[step][runs[runs.size() / 2]] * 1000.0);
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
