#pragma once

#include <string>
#include <vector>

#include "cost/predict/snapshot.h"
#include "costd/v1/plan.pb.h"

namespace costd {

// Reads and checks a request's cluster, and fills in what its device's spec knows.
parallel::Cluster ClusterOf(const Snapshot& snapshot, const v1::Cluster& given,
                            std::vector<std::string>& notices);
// Only what the message and its file say.
parallel::Cluster GivenCluster(const v1::Cluster& given);
v1::Cluster MessageOf(const parallel::Cluster& cluster);

v1::CollectiveCost EstimateCollective(const Snapshot& snapshot,
                                      const v1::EstimateCollectiveRequest& request);

}  // namespace costd
