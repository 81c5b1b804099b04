#include "cost/parallel/network.h"

#include <algorithm>
#include <cmath>
#include <vector>
#include "base/quantiles.h"

namespace costd::parallel {
namespace {

// docs/planning.md says where these come from.
constexpr double kStartUs = 15;
constexpr double kHopInNodeUs = 2.5;
constexpr double kHopAcrossNodesUs = 20;
constexpr double kLinkShare = 0.8;
// Two ranks use fewer of their links than eight do.
constexpr double kFewRanksLoss = 0.35;
constexpr double kSwitchShare = 0.68;
constexpr double kNetworkShare = 0.85;
// Pairs have no ring to spread their data over the node's adapters.
constexpr double kPairNetworkShare = 0.5;
// Middling messages are slower than latency and bandwidth alone would make them.
constexpr double kKnee = 0.4;

constexpr double kRepeatSigma = 0.04;
constexpr double kOtherGroupSigma = 0.15;

bool GoesRoundARing(Collective collective) {
  return collective != Collective::kAllToAll && collective != Collective::kSendRecv;
}

double LatencyUs(const CollectiveCall& call) {
  const auto ranks = static_cast<double>(call.group.ranks);
  const auto nodes = static_cast<double>(call.group.nodes);
  if (call.collective == Collective::kSendRecv)
    return kStartUs + (nodes > 1 ? kHopAcrossNodesUs : kHopInNodeUs);
  // Small sums go up and down a tree of the nodes.
  if (call.collective == Collective::kAllReduce)
    return kStartUs + (ranks / nodes - 1) * kHopInNodeUs + 2 * std::log2(nodes) * kHopAcrossNodesUs;
  return kStartUs + (ranks - nodes) * kHopInNodeUs + (nodes - 1) * kHopAcrossNodesUs;
}

// Small messages rest on the software's latency, which differs more than links do.
double AnalyticSigma(const CollectiveCall& call, double time_us) {
  const double of_bandwidth = call.group.nodes == 1             ? 0.15
                              : GoesRoundARing(call.collective) ? 0.25
                                                                : 0.45;
  return std::lerp(of_bandwidth, 0.7, LatencyUs(call) / time_us);
}

// One time far above what the sizes on either side allow was disturbed, or is a mistake.
void DropSpikes(Curve& curve) {
  constexpr double kSpike = 2.5;
  if (curve.size() < 3) return;
  const std::vector<std::pair<double, double>> points(curve.begin(), curve.end());
  for (size_t i = 0; i < points.size(); ++i) {
    const auto& [bytes, time_us] = points[i];
    const auto& [low_bytes, low_us] = points[i == 0 ? 1 : i - 1];
    const auto& [high_bytes, high_us] = points[std::min(i + 1, points.size() - 1)];
    // Time grows with size, and at most in step with it.
    double most_us = i == 0 ? high_us : low_us * bytes / low_bytes;
    if (i > 0 && i + 1 < points.size())
      most_us = std::lerp(low_us, high_us, (bytes - low_bytes) / (high_bytes - low_bytes));
    if (time_us > kSpike * most_us) curve.erase(bytes);
  }
}

}  // namespace

Curves CurvesFrom(const std::function<void(const RecordSink&)>& read) {
  std::map<Curves::key_type, std::map<double, std::vector<double>>> repeats;
  read([&](const Record& record) {
    const std::optional<CollectiveCall> call = CollectiveOf(record.kernel);
    if (!call || record.disturbed) return;
    std::vector<double>& times = repeats[{call->collective, call->group}][call->bytes];
    if (std::ssize(times) < kMaxRepeats) times.push_back(record.time_us);
  });
  Curves curves;
  for (const auto& [key, sizes] : repeats) {
    for (const auto& [bytes, times] : sizes) curves[key][bytes] = Quantile(times, 0.5);
    DropSpikes(curves[key]);
  }
  return curves;
}

double Network::AnalyticUs(const CollectiveCall& call) const {
  const auto ranks = static_cast<double>(call.group.ranks);
  const double in_a_node = ranks / static_cast<double>(call.group.nodes);
  const double link = 1e3 * cluster_.intra_node_gb_per_s * kLinkShare * (1 - kFewRanksLoss / ranks);
  const double network = 1e3 * cluster_.inter_node_gb_per_s;
  double flow_us = in_a_node > 1 ? call.BusBytes() / link : 0;
  // Each rank then sends its data once, and its own part of the sums once more.
  if (cluster_.reduces_in_switch && call.collective == Collective::kAllReduce && in_a_node > 2)
    flow_us = std::min(flow_us, call.bytes * (1 + 1 / in_a_node) /
                                    (1e3 * cluster_.intra_node_gb_per_s * kSwitchShare));
  if (call.group.nodes > 1) {
    // Each of a node's ranks brings a ring of its own, and so its own adapter.
    double across_us = call.BusBytes() / (kNetworkShare * network * in_a_node);
    if (call.collective == Collective::kAllToAll)
      across_us = call.bytes * (1 - in_a_node / ranks) / (kPairNetworkShare * network);
    if (call.collective == Collective::kSendRecv)
      across_us = call.bytes / (kPairNetworkShare * network);
    flow_us = std::max(flow_us, across_us);
  }
  const double latency_us = LatencyUs(call);
  return latency_us + flow_us + kKnee * std::sqrt(latency_us * flow_us);
}

const Curves::value_type* Network::NearestCurve(const CollectiveCall& call) const {
  const Curves::value_type* nearest = nullptr;
  double least = INFINITY;
  for (const Curves::value_type& entry : curves_) {
    const auto& [collective, group] = entry.first;
    const bool alike = collective == call.collective ||
                       (GoesRoundARing(collective) && GoesRoundARing(call.collective));
    if (!alike || (group.nodes > 1) != (call.group.nodes > 1)) continue;
    const auto apart = [](int64_t a, int64_t b) {
      return std::abs(std::log(static_cast<double>(a) / static_cast<double>(b)));
    };
    // Switches may add up an all-reduce themselves, which tells little of the others.
    const bool one_reduces =
        (collective == Collective::kAllReduce) != (call.collective == Collective::kAllReduce);
    const double distance = apart(group.ranks, call.group.ranks) +
                            apart(group.nodes, call.group.nodes) +
                            (collective == call.collective ? 0
                             : one_reduces                 ? 4
                                                           : 0.5);
    if (distance >= least) continue;
    least = distance;
    nearest = &entry;
  }
  return nearest;
}

Transfer Network::Estimate(const CollectiveCall& call) const {
  if (call.group.ranks < 2) return {};
  const double analytic_us = AnalyticUs(call);
  const Curves::value_type* nearest = NearestCurve(call);
  if (nearest == nullptr) return {analytic_us, AnalyticSigma(call, analytic_us)};

  // What carries over, to other sizes and groups, is how far the curve lies from the formula.
  const auto& [key, curve] = *nearest;
  const auto miss = [&](const Curve::value_type& point) {
    return std::log(point.second / AnalyticUs({key.first, key.second, point.first}));
  };
  const double bytes = std::max(call.bytes, 1.0);
  const auto above = curve.lower_bound(bytes);
  const auto& high = above == curve.end() ? *curve.rbegin() : *above;
  const auto& low = above == curve.begin() || above == curve.end() ? high : *std::prev(above);
  const double along =
      low == high ? 0 : std::log(bytes / low.first) / std::log(high.first / low.first);
  const double octaves =
      std::min(std::abs(std::log2(bytes / low.first)), std::abs(std::log2(bytes / high.first)));
  const bool same_group = key == std::pair(call.collective, call.group);
  const double of_size =
      std::min((bytes < low.first ? 0.1 : 0.05) * octaves, AnalyticSigma(call, analytic_us));
  return {analytic_us * std::exp(std::lerp(miss(low), miss(high), along)),
          std::hypot(kRepeatSigma, of_size, same_group ? 0 : kOtherGroupSigma), &key,
          same_group && octaves == 0};
}

}  // namespace costd::parallel
