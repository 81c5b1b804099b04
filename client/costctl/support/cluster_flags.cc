#include "client/costctl/support/cluster_flags.h"

#include "base/error.h"
#include "client/costctl/support/input_file.h"

namespace costd {

void AddClusterFlags(CLI::App& command, ClusterFlags& flags) {
  command.add_option("--cluster", flags.file, "costd's cluster JSON, or Paddle's")
      ->type_name("FILE");
  command
      .add_option("--device", flags.device,
                  "A GPU that `costctl devices` lists, in place of the cluster's")
      ->type_name("ID");
  command.add_option("--gpus", flags.gpus, "How many of them, in place of the cluster's")
      ->type_name("N")
      ->check(CLI::Range(1, INT32_MAX).description(""));
}

v1::Cluster ReadCluster(const ClusterFlags& flags) {
  if (flags.file.empty() && (flags.device.empty() || flags.gpus == 0))
    BadInput("name the GPUs, as in --device h100-sxm --gpus 8, or give a file with --cluster");
  v1::Cluster cluster;
  if (!flags.file.empty()) cluster.set_file(ReadFileToSend(flags.file, "a cluster file"));
  cluster.set_device(flags.device);
  cluster.set_devices(flags.gpus);
  return cluster;
}

}  // namespace costd
