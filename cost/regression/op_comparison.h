#pragma once

#include "costd/v1/bench.pb.h"

namespace costd::regression {

// Two measurements or estimates, op by op. Ops are paired by name.
v1::Comparison CompareOps(const v1::CostReport& base, const v1::CostReport& next, double threshold);

}  // namespace costd::regression
