#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cost/records/collective.h"

namespace costd::parallel {

inline constexpr int64_t kMaxDevices = 1 << 20;

// As costd.v1.Cluster. 0 or empty is unknown.
struct Cluster {
  std::string device;
  int64_t nodes = 0;
  int64_t devices_per_node = 0;
  double intra_node_gb_per_s = 0;
  double inter_node_gb_per_s = 0;
  double memory_bytes = 0;
  int64_t link_domain = 0;
  std::string name;
  // Its NVLink switches add up an all-reduce themselves.
  bool reduces_in_switch = false;

  int64_t devices() const { return nodes * devices_per_node; }
  // How many of a job's `used` devices share an NVLink. A rack that they do not fill evenly gives
  // them a power of two.
  int64_t DomainOf(int64_t used) const;
  // That many ranks, each `stride` after the last, from device 0, with a domain as a node. Where
  // groups of that kind fill `used` devices and some straddle two, it is one of those.
  Group GroupOf(int64_t ranks, int64_t stride, int64_t used) const;
};

// costd's format or Paddle's.
Cluster ReadClusterFile(std::string_view bytes);

}  // namespace costd::parallel
