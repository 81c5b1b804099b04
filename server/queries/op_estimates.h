#pragma once

#include "costd/v1/estimate.pb.h"
#include "server/cancel_check.h"
#include "server/queries/catalogue.h"

namespace costd {

// Fills `response` in place, since it may be large and in an arena.
void EstimateOps(const Catalogue& catalogue, const v1::EstimateOpsRequest& request, int most_ops,
                 const CancelCheck& cancelled, v1::EstimateOpsResponse& response);

}  // namespace costd
