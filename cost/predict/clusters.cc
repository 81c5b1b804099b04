#include "cost/predict/clusters.h"

#include <cmath>

#include "base/checked_math.h"
#include "cost/predict/program_cost.h"

namespace costd {
namespace {

constexpr int64_t kUsualNode = 8;

// A file's nodes keep their size.
void SetDevices(int64_t devices, const DeviceSpec& spec, parallel::Cluster& cluster) {
  constexpr int64_t kTrayOfARack = 4;
  if (devices < 1) BadInput("--gpus is {}; it must be 1 or more", devices);
  const int64_t node = cluster.devices_per_node > 0 ? cluster.devices_per_node
                       : spec.link_domain > 0       ? kTrayOfARack
                                                    : kUsualNode;
  if (devices > node && devices % node != 0)
    BadInput("{} devices do not fill nodes of {}; use --gpus {}, or a cluster file", devices, node,
             RoundUp(devices, node));
  cluster.devices_per_node = std::min(devices, node);
  cluster.nodes = devices / cluster.devices_per_node;
}

void SettleBandwidth(const char* key, double usual, bool is_used, const std::string& device,
                     double& bandwidth, std::vector<std::string>& notices) {
  if (bandwidth == 0) {
    bandwidth = usual;
    if (is_used)
      notices.push_back(
          fmt::format("the cluster gives no {}; it is taken to be {:g}, as is usual for {}", key,
                      usual, device));
  }
  if (std::isnan(bandwidth) || bandwidth < 1e-3 || bandwidth > 1e5)
    BadInput("the cluster's {} is {:g}; it must be from 0.001 to 100,000 gigabytes a second", key,
             bandwidth);
}

Collective CollectiveIn(const v1::EstimateCollectiveRequest& request) {
  const std::string& name = v1::Collective_Name(request.collective());
  const std::optional<Collective> collective = CollectiveNamed(name.substr(name.find('_') + 1));
  if (!collective)
    BadInput(
        "name a collective: all_reduce, all_gather, reduce_scatter, all_to_all, send_receive or "
        "broadcast");
  return *collective;
}

}  // namespace

parallel::Cluster GivenCluster(const v1::Cluster& given) {
  parallel::Cluster cluster;
  if (!given.file().empty())
    cluster = WithContext([] { return "the cluster file"; },
                          [&] { return parallel::ReadClusterFile(given.file()); });
  if (!given.device().empty()) cluster.device = given.device();
  if (given.nodes() != 0) cluster.nodes = given.nodes();
  if (given.devices_per_node() != 0) cluster.devices_per_node = given.devices_per_node();
  if (given.intra_node_gb_per_s() != 0) cluster.intra_node_gb_per_s = given.intra_node_gb_per_s();
  if (given.inter_node_gb_per_s() != 0) cluster.inter_node_gb_per_s = given.inter_node_gb_per_s();
  if (given.link_domain() != 0) cluster.link_domain = given.link_domain();
  if (!given.name().empty()) cluster.name = given.name();
  if (given.memory_bytes() != 0) cluster.memory_bytes = static_cast<double>(given.memory_bytes());
  return cluster;
}

parallel::Cluster ClusterOf(const Snapshot& snapshot, const v1::Cluster& given,
                            std::vector<std::string>& notices) {
  parallel::Cluster cluster = GivenCluster(given);
  if (cluster.device.empty())
    BadInput("the cluster names no device; give it, or --device, one that `costctl devices` lists");
  const DeviceSpec* spec = FindSpec(snapshot.specs(), cluster.device);
  if (spec == nullptr) {
    Fail(ErrorKind::kNotFound,
         "the cluster's device '{}' has no spec; add --device with one that `costctl devices` "
         "lists, or `costctl import` a spec",
         cluster.device);
  }
  cluster.device = spec->id;
  if (given.devices() != 0) SetDevices(given.devices(), *spec, cluster);
  if (cluster.nodes < 1 || cluster.devices_per_node < 1)
    BadInput("the cluster needs nodes and devices_per_node, each 1 or more");
  if (cluster.devices() > parallel::kMaxDevices)
    Fail(ErrorKind::kTooLarge, "the cluster has {} devices; at most {} are supported",
         cluster.devices(), parallel::kMaxDevices);
  if (cluster.link_domain < 0) BadInput("a cluster's link_domain cannot be negative");
  if (cluster.link_domain == 0)
    cluster.link_domain =
        std::max<int64_t>(std::llround(spec->link_domain), cluster.devices_per_node);
  cluster.reduces_in_switch = !spec->IsOnPcie() && cluster.link_domain >= kUsualNode &&
                              (spec->architecture == "hopper" || spec->architecture == "blackwell");
  if (cluster.memory_bytes < 0) BadInput("a device's memory cannot be negative");
  if (cluster.memory_bytes == 0) cluster.memory_bytes = spec->memory_bytes;
  const auto describe = [&](double known) { return known > 0 ? spec->id : "a PCIe card"; };
  SettleBandwidth("intra_node_gb_per_s", spec->LinkGbPerS(), cluster.devices_per_node > 1,
                  describe(spec->link_gb_per_s), cluster.intra_node_gb_per_s, notices);
  SettleBandwidth("inter_node_gb_per_s", spec->NetworkGbPerS(), cluster.nodes > 1,
                  describe(spec->network_gb_per_s), cluster.inter_node_gb_per_s, notices);
  return cluster;
}

v1::Cluster MessageOf(const parallel::Cluster& cluster) {
  v1::Cluster message;
  message.set_device(cluster.device);
  message.set_nodes(static_cast<int>(cluster.nodes));
  message.set_devices_per_node(static_cast<int>(cluster.devices_per_node));
  message.set_intra_node_gb_per_s(cluster.intra_node_gb_per_s);
  message.set_inter_node_gb_per_s(cluster.inter_node_gb_per_s);
  message.set_memory_bytes(std::llround(std::min(cluster.memory_bytes, 9e18)));
  message.set_link_domain(static_cast<int>(cluster.link_domain));
  message.set_name(cluster.name);
  return message;
}

v1::CollectiveCost EstimateCollective(const Snapshot& snapshot,
                                      const v1::EstimateCollectiveRequest& request) {
  std::vector<std::string> notices;
  const parallel::Cluster cluster = ClusterOf(snapshot, request.cluster(), notices);
  CollectiveCall call{CollectiveIn(request),
                      {request.ranks(), request.nodes()},
                      static_cast<double>(request.bytes())};
  auto& [ranks, nodes] = call.group;
  if (ranks == 0) ranks = call.collective == Collective::kSendRecv ? 2 : cluster.devices();
  if (request.bytes() < 0) BadInput("a collective's size cannot be negative");
  if (ranks < 2 || ranks > cluster.devices())
    BadInput(
        "a collective needs 2 ranks or more, and no more than the cluster's {} devices; this has "
        "{}",
        cluster.devices(), ranks);
  const int64_t fewest = CeilDiv(ranks, cluster.devices_per_node);
  if (nodes == 0) nodes = fewest;
  if (nodes < fewest || nodes > std::min(ranks, cluster.nodes))
    BadInput("{} ranks cannot lie on {} of these nodes; use {} to {}", ranks, nodes, fewest,
             std::min(ranks, cluster.nodes));

  // To the network, the nodes of one NVLink are one.
  CollectiveCall by_domains = call;
  const int64_t domain = cluster.DomainOf(nodes * cluster.devices_per_node);
  by_domains.group.nodes = std::min(ranks, domain >= cluster.devices_per_node
                                               ? CeilDiv(nodes * cluster.devices_per_node, domain)
                                               : std::max(nodes, CeilDiv(ranks, domain)));
  const parallel::Transfer transfer =
      parallel::Network(cluster, snapshot.CurvesOf(cluster.device, cluster.name))
          .Estimate(by_domains);
  v1::CollectiveCost cost;
  *cost.mutable_time_us() = Around(transfer.time_us, transfer.sigma);
  cost.set_ranks(static_cast<int>(ranks));
  cost.set_nodes(static_cast<int>(nodes));
  cost.set_bus_gb_per_s(call.BusBytes() / transfer.time_us / 1e3);
  cost.mutable_notices()->Assign(notices.begin(), notices.end());
  if (transfer.curve == nullptr) {
    cost.set_source(v1::SOURCE_ANALYTIC);
    cost.set_basis(
        "latency and nominal bandwidth; `costctl import` nccl-tests output to narrow the interval");
  } else {
    const auto& [collective, group] = *transfer.curve;
    cost.set_source(transfer.measured ? v1::SOURCE_MEASURED : v1::SOURCE_LEARNED);
    cost.set_basis(fmt::format("the measured curve of {} with ranks={} and nodes={}",
                               Name(collective), group.ranks, group.nodes));
  }
  return cost;
}

}  // namespace costd
