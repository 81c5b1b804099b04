#include "cost/parallel/cluster.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "base/checked_math.h"
#include "base/csv.h"
#include "base/json.h"
#include "base/text.h"

namespace costd::parallel {
namespace {

constexpr size_t kLargestClusterFileBytes = 256'000'000;
constexpr double kBytesInGib = 1 << 30;

// Paddle writes some numbers as text. 0 if it is absent.
double NumberAt(const Json& object, std::string_view key) {
  const Json* value = FindMember(object, key);
  if (value == nullptr || value->is_null()) return 0;
  const std::optional<double> number = value->is_string()
                                           ? ParseNumber(Trim(value->get<std::string>()))
                                       : value->is_number() ? std::optional(value->get<double>())
                                                            : std::nullopt;
  if (!number || *number < 0 || *number > 1e9)
    BadInput("'{}' must be a number from 0 to 10^9", key);
  return *number;
}

std::string TextAt(const Json& object, std::string_view key) {
  const Json* value = FindMember(object, key);
  return value == nullptr || value->is_null() ? "" : std::string(Trim(value->get<std::string>()));
}

const Json& ListAt(const Json& object, std::string_view key) {
  static const Json empty = Json::array();
  const Json* value = FindMember(object, key);
  if (value != nullptr && !value->is_array()) BadInput("'{}' must be a list", key);
  return value == nullptr ? empty : *value;
}

Cluster ReadOwnCluster(const Json& json) {
  static const std::vector<std::string> keys = {"device",
                                                "nodes",
                                                "devices_per_node",
                                                "intra_node_gb_per_s",
                                                "inter_node_gb_per_s",
                                                "link_domain",
                                                "memory_gib",
                                                "name",
                                                "comment"};
  for (const auto& [key, value] : json.items()) {
    if (std::ranges::count(keys, Lowercase(key)) == 0 && !key.starts_with('_'))
      BadInput("'{}' is not a key of a cluster; use {}", key, Join(keys, ", "));
  }
  const auto positive = [&](std::string_view key) {
    const Json* value = FindMember(json, key);
    if (value != nullptr && !value->is_null() && NumberAt(json, key) == 0)
      BadInput("'{}' is 0; it must be positive", key);
    return NumberAt(json, key);
  };
  const auto count = [&](std::string_view key) {
    if (positive(key) != std::floor(positive(key))) BadInput("'{}' must be a whole number", key);
    return static_cast<int64_t>(positive(key));
  };
  return {TextAt(json, "device"),
          count("nodes"),
          count("devices_per_node"),
          positive("intra_node_gb_per_s"),
          positive("inter_node_gb_per_s"),
          positive("memory_gib") * kBytesInGib,
          count("link_domain"),
          TextAt(json, "name")};
}

void KeepLeast(double& least, double value) {
  if (value > 0 && (least == 0 || value < least)) least = value;
}

// As in Paddle, the slowest link between two accelerators sets the pace.
Cluster ReadPaddleCluster(const Json& machines) {
  Cluster cluster;
  std::map<double, const Json*> machine_of;
  for (const Json& machine : machines) {
    int64_t count = 0;
    for (const Json& device : ListAt(machine, "devices")) {
      const std::string type = Lowercase(TextAt(device, "type"));
      if (type.empty() || type == "cpu" || type == "nic" || type == "unknown") continue;
      const std::string model = TextAt(device, "model");
      if (!machine_of.empty() && model != cluster.device)
        BadInput("it has both '{}' and '{}'; plan for one kind of device", cluster.device, model);
      cluster.device = model;
      machine_of[NumberAt(device, "global_id")] = &machine;
      KeepLeast(cluster.memory_bytes, NumberAt(device, "memory") * kBytesInGib);
      ++count;
    }
    if (count == 0) continue;
    if (cluster.nodes++ > 0 && count != cluster.devices_per_node)
      BadInput("its machines have {} and {} devices; plan for equal ones", cluster.devices_per_node,
               count);
    cluster.devices_per_node = count;
  }
  if (cluster.nodes == 0) BadInput("no machine in it has a GPU");
  for (const Json& machine : machines) {
    for (const Json& link : ListAt(machine, "links")) {
      const auto from = machine_of.find(NumberAt(link, "source_global_id"));
      const auto to = machine_of.find(NumberAt(link, "target_global_id"));
      if (from == machine_of.end() || to == machine_of.end() || from == to) continue;
      KeepLeast(
          from->second == to->second ? cluster.intra_node_gb_per_s : cluster.inter_node_gb_per_s,
          NumberAt(link, "bandwidth"));
    }
  }
  return cluster;
}

}  // namespace

int64_t Cluster::DomainOf(int64_t used) const {
  if (link_domain <= devices_per_node) return link_domain > 0 ? link_domain : devices_per_node;
  if (used <= link_domain || used % link_domain == 0) return link_domain;
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(link_domain)));
}

Group Cluster::GroupOf(int64_t ranks, int64_t stride, int64_t used) const {
  const int64_t domain = DomainOf(used);
  const int64_t span = ranks * stride;
  const bool straddles = used > domain && domain % span != 0;
  return {ranks, std::min(ranks, std::max<int64_t>(CeilDiv(span, domain), straddles ? 2 : 1))};
}

Cluster ReadClusterFile(std::string_view bytes) {
  if (bytes.size() > kLargestClusterFileBytes)
    Fail(ErrorKind::kTooLarge, "it cannot pass {}", FormatBytes(kLargestClusterFileBytes));
  const Json json = ParseJson(bytes);
  if (!json.is_object())
    BadInput("it must be a JSON object, with device, nodes and devices_per_node");
  return ReadingJson("a cluster", [&] {
    return FindMember(json, "machines") != nullptr ? ReadPaddleCluster(ListAt(json, "machines"))
                                                   : ReadOwnCluster(json);
  });
}

}  // namespace costd::parallel
