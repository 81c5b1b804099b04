#include "cost/records/collective.h"
#include "client/costctl/support/cluster_flags.h"
#include "client/costctl/support/command.h"
#include "client/costctl/support/flags.h"
#include "client/costctl/support/output.h"
#include "client/costctl/text/plan_text.h"

namespace costd {
namespace {

struct CollectiveOptions {
  std::string kind;
  int64_t bytes = 0;
  ClusterFlags cluster;
  int ranks = 0;
  int nodes = 0;
};

void CollectiveCommand(Context& context, const CollectiveOptions& options) {
  v1::EstimateCollectiveRequest request;
  *request.mutable_cluster() = ReadCluster(options.cluster);
  // The API lists them in the same order, after its unspecified one.
  if (const std::optional<Collective> collective = CollectiveNamed(options.kind))
    request.set_collective(static_cast<v1::Collective>(static_cast<int>(*collective) + 1));
  request.set_bytes(options.bytes);
  request.set_ranks(options.ranks);
  request.set_nodes(options.nodes);
  const v1::CollectiveCost cost = context.client().EstimateCollective(request);
  PrintNotices(cost.notices());
  context.Print(cost, PlanText(cost));
}

}  // namespace

void AddCollectiveCommand(Commands& commands) {
  auto [command, options] = commands.Add(
      "collective", "Predict the time of one collective on a cluster",
      "collective all_reduce --bytes 1GiB --cluster cluster.json --ranks 16", CollectiveCommand);
  AddArgument(command, "KIND", options.kind,
              "all_reduce, all_gather, reduce_scatter, all_to_all, send_receive or broadcast");
  command
      .add_option("--bytes", options.bytes,
                  "The larger of one rank's input and output, as in 256MB")
      ->type_name("SIZE")
      ->required()
      ->transform(InBytes());
  AddClusterFlags(command, options.cluster);
  command.add_option("--ranks", options.ranks, "Default: all devices, or 2 for send_receive")
      ->type_name("N");
  command
      .add_option("--nodes", options.nodes,
                  "How many the ranks lie on. Default: as few as hold them")
      ->type_name("N");
}

}  // namespace costd
