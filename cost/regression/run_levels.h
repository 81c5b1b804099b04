#pragma once

#include <map>
#include <string>
#include <vector>

#include "cost/regression/levels.h"
#include "costd/v1/bench.pb.h"

namespace costd::regression {

// It takes this many cases to tell what they share from what is one's own.
inline constexpr size_t kFewestToShare = 5;

// By case, of the logs of its times. One that failed has none.
using RunLevels = std::map<std::string, Level>;

RunLevels LevelsOf(const std::vector<v1::CaseResult>& results);

// The median over their common cases of `later` less `earlier`, or 0 if they share too few.
double CommonShift(const RunLevels& earlier, const RunLevels& later);

}  // namespace costd::regression
