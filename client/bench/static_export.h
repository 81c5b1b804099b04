#pragma once

#include <string>

#include "costd/v1/bench.pb.h"

namespace costd::bench {

// A run's ops, in the format of Paddle's static_op_benchmark.json. Throws if it has none.
std::string StaticTableOf(const v1::GetRunResponse& run);

}  // namespace costd::bench
