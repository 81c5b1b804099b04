#pragma once

#include <functional>
#include <string>

#include "client/bench/suite.h"
#include "client/cpp/client.h"

namespace costd::bench {

// Which of a suite's cases one process takes.
struct Shard {
  size_t index = 0;
  size_t count = 1;
};

struct RunObserver {
  // Before each measurement.
  std::function<void(int round, size_t done, size_t all, const std::string& name)> on_case;
  std::function<void(const std::string& name, const std::string& error)> on_failure;
};

// Times what the store lacks of a run, and stores each time as it is taken. `run` has its label,
// host, commit and build. Returns the shard's results, and how many times were taken now.
std::pair<v1::GetRunResponse, int> RunSuite(const Suite& suite, v1::BenchRun run, Shard shard,
                                            Client& timer, Client& store,
                                            const RunObserver& observer);

}  // namespace costd::bench
