#pragma once

#include <string>
#include <vector>

#include "costd/v1/plan.pb.h"
#include "server/queries/catalogue.h"

namespace costd {

// Reads and checks a request's cluster, and fills in what its device's sheet knows.
parallel::Cluster ClusterOf(const Catalogue& catalogue, const v1::Cluster& given,
                            std::vector<std::string>& notices);
v1::Cluster MessageOf(const parallel::Cluster& cluster);

v1::CollectiveCost EstimateCollective(const Catalogue& catalogue,
                                      const v1::EstimateCollectiveRequest& request);

}  // namespace costd
