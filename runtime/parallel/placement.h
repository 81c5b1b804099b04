#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/ops/sharding/sharding.h"
#include "runtime/parallel/forward_graph.h"

namespace costd::parallel {

// A count that the number of devices must divide.
struct Divisible {
  int64_t count = 0;
  // "heads", "columns" or "positions".
  std::string what;
  std::string node;
};

// How tensor parallelism cuts a graph. It holds for any number of devices that divides its counts.
struct Placement {
  // By value: as it is held, once any terms are summed.
  std::vector<MaybeCut> cuts;
  // By node. Absent for one that all devices run alike.
  std::vector<std::optional<Sharding>> shardings;
  // The smallest first.
  std::vector<Divisible> counts;
  // The share of the multiply-adds that is divided.
  double reach = 0;
};

// Every device holds and computes everything.
Placement WholePlacement(const ForwardGraph& graph);

// Megatron's scheme, found with the ops' sharding rules. A product's weights are cut by columns
// wherever that cut can be followed to a product that sums over it, or to the loss. The largest
// table that the inputs index is cut by rows. With `by_sequence`, sums are scattered over the
// positions, and stay so until the next product.
Placement PlaceTensors(const ForwardGraph& graph, bool by_sequence);

}  // namespace costd::parallel
