#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "cost/records/record.h"

// Times of collectives are kept as records of an engine of their own.
namespace costd {

inline constexpr const char* kCollectivesEngine = "nccl";

// The engine version of a named cluster's is this and the name.
inline constexpr std::string_view kClusterPrefix = "cluster ";
inline std::string ClusterNameOf(const Target& target) {
  const std::string& version = target.engine_version;
  return version.starts_with(kClusterPrefix) ? version.substr(kClusterPrefix.size()) : "";
}

enum class Collective : uint8_t {
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
  kSendRecv,
  kBroadcast,
};

// "AllReduce".
std::string_view Name(Collective collective);
// In any letter case, with or without underscores.
std::optional<Collective> CollectiveNamed(std::string_view name);

// The devices that take part.
struct Group {
  int64_t ranks = 1;
  int64_t nodes = 1;

  auto operator<=>(const Group&) const = default;
};

struct CollectiveCall {
  Collective collective = Collective::kAllReduce;
  Group group;
  // The larger of one rank's input and output.
  double bytes = 0;

  // What each rank sends: nccl-tests' busbw is this over the time.
  double BusBytes() const;
};

KernelCall KernelOf(const CollectiveCall& call);
// Absent for any other kernel.
std::optional<CollectiveCall> CollectiveOf(const KernelCall& kernel);

}  // namespace costd
