#pragma once

#include <functional>

#include "runtime/ir/program.h"
#include "server/queries/estimate.h"

namespace costd {

// Estimates the program that is ranked.
using ProgramPricer = std::function<v1::CostReport(const v1::EstimateRequest&)>;

v1::RankResponse Rank(const Catalogue& catalogue, const Program& source,
                      const v1::RankRequest& request, const ProgramPricer& price);

}  // namespace costd
