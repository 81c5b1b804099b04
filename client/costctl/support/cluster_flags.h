#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "costd/v1/plan.pb.h"

namespace costd {

struct ClusterFlags {
  std::string file;
  std::string device;
  int gpus = 0;
};

// Adds --cluster, --device and --gpus.
void AddClusterFlags(CLI::App& command, ClusterFlags& flags);
v1::Cluster ReadCluster(const ClusterFlags& flags);

}  // namespace costd
