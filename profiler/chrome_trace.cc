#include "profiler/chrome_trace.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "profiler/statistics.h"

namespace costd {
namespace {

using Json = nlohmann::ordered_json;

Json Metadata(const char* kind, const std::string& name, int thread = 1) {
  return {{"ph", "M"}, {"name", kind}, {"pid", 1}, {"tid", thread}, {"args", {{"name", name}}}};
}

Json Slice(const TraceLabel& label, int thread, double start_ns, double duration_ns) {
  return {{"ph", "X"},
          {"name", label.name},
          {"cat", label.category},
          {"pid", 1},
          {"tid", thread},
          {"ts", start_ns / 1000},
          {"dur", duration_ns / 1000},
          {"args", label.details}};
}

Json ArrowEnd(const char* phase, size_t id, int thread, double at_ns) {
  return {{"ph", phase}, {"name", "launch"}, {"cat", "launch"},    {"id", id},
          {"pid", 1},    {"tid", thread},    {"ts", at_ns / 1000}, {"bp", "e"}};
}

std::string TraceText(Json events) {
  return Json{{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}}.dump() + "\n";
}

}  // namespace

std::string ChromeTrace(const std::vector<TraceSlice>& slices, const std::string& process,
                        const std::vector<std::string>& threads) {
  Json events = Json::array({Metadata("process_name", process)});
  for (int thread = 0; const std::string& name : threads)
    events.push_back(Metadata("thread_name", name, ++thread));
  for (const TraceSlice& slice : slices) {
    const double start_ns = std::ceil(1000 * slice.start_us);
    events.push_back(Slice(slice.label, static_cast<int>(slice.thread) + 1, start_ns,
                           std::max(std::floor(1000 * slice.end_us) - start_ns - 1, 0.0)));
  }
  return TraceText(std::move(events));
}

std::string ChromeTrace(const Profile& profile, const std::vector<TraceLabel>& steps,
                        const std::string& process, const std::string& thread) {
  const std::vector<size_t> runs = RunsByLength(profile.step_us);
  Json events = Json::array({Metadata("process_name", process), Metadata("thread_name", thread)});
  // In whole nanoseconds with one between slices, since viewers drop slices that overlap by a
  // rounding error.
  double start_ns = 0;
  for (size_t step = 0; step < steps.size(); ++step) {
    const double duration_ns = std::ceil(profile.step_us[step][runs[runs.size() / 2]] * 1000.0);
    events.push_back(Slice(steps[step], 1, start_ns, duration_ns));
    start_ns += duration_ns + 1;
  }
  return TraceText(std::move(events));
}

std::string ChromeTrace(const TracedRun& timeline, const std::vector<TraceLabel>& steps,
                        const std::string& process, const std::string& device) {
  constexpr int kHost = 1;
  constexpr int kDevice = 2;
  const auto launch_ns = [&](size_t step) -> int64_t {
    return std::chrono::nanoseconds(timeline.launches[step].time_since_epoch()).count();
  };
  // The two clocks agree only to some microseconds.
  const int64_t origin_ns =
      std::min<int64_t>(launch_ns(0), timeline.steps[0].activities[0].start_ns);
  const auto since = [=](int64_t at_ns) { return static_cast<double>(at_ns - origin_ns); };
  Json events =
      Json::array({Metadata("process_name", process), Metadata("thread_name", "host", kHost),
                   Metadata("thread_name", device, kDevice)});
  double device_free_ns = 0;
  for (size_t step = 0; step < steps.size(); ++step) {
    const double launched_ns = since(launch_ns(step));
    events.push_back(
        Slice(steps[step], kHost, launched_ns, since(launch_ns(step + 1)) - launched_ns - 1));
    events.push_back(ArrowEnd("s", step, kHost, launched_ns));
    for (bool first = true; const Activity& activity : timeline.steps[step].activities) {
      // One kernel may start as another drains, and slices of one thread must not overlap.
      const double start_ns = std::max(since(activity.start_ns), device_free_ns);
      const double end_ns = std::max(since(activity.end_ns), start_ns + 1);
      events.push_back(
          Slice({ValidUtf8(activity.name), steps[step].category, {{"op", steps[step].name}}},
                kDevice, start_ns, end_ns - start_ns));
      if (std::exchange(first, false)) events.push_back(ArrowEnd("f", step, kDevice, start_ns));
      device_free_ns = end_ns + 1;
    }
  }
  return TraceText(std::move(events));
}

}  // namespace costd
