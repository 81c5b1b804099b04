#include "client/bench/static_export.h"

#include <fmt/chrono.h>

#include <cmath>
#include <map>

#include "base/json.h"
#include "base/text.h"
#include "cost/regression/levels.h"

namespace costd::bench {

std::string StaticTableOf(const v1::GetRunResponse& run) {
  // By op and config: the forward time, and that of both passes. Of rows that differ only in their
  // threads, the first counts.
  std::map<std::pair<std::string, std::string>, std::map<bool, double>> times_us;
  for (const v1::CaseResult& result : run.results()) {
    if (!result.has_static_case() || !result.error().empty()) continue;
    const v1::StaticCase& row = result.static_case();
    times_us[{row.op(), row.config()}].emplace(
        row.backward(),
        std::exp(regression::LevelOf(regression::LogsOf(result.times_us())).center));
  }
  if (times_us.empty())
    BadInput("the run '{}' has timed no single op; make one that has with `costctl bench ops`",
             run.run().label());
  const std::chrono::sys_seconds created(std::chrono::seconds(run.run().create_time().seconds()));
  std::map<std::string, int> numbers;
  std::vector<std::string> rows;
  for (const auto& [key, passes] : times_us) {
    const auto milliseconds = [&](bool backward) {
      return passes.contains(backward) ? fmt::format("{:.4g}", passes.at(backward) / 1000) : "--";
    };
    const nlohmann::ordered_json row = {
        {"name", fmt::format("{}_{}", key.first, numbers[key.first]++)},
        {"op", key.first},
        {"op_count", 0},
        {"config", key.second},
        {"timestamp", fmt::format("{:%Y.%m%d.%H%M%S}", created)},
        {"device", run.run().machine()},
        {"paddle_gpu_time", milliseconds(false)},
        {"paddle_gpu_time_backward", milliseconds(true)}};
    rows.push_back(row.dump());
  }
  return "[\n" + Join(rows, ",\n") + "\n]\n";
}

}  // namespace costd::bench
