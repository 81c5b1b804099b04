#pragma once

#include "runtime/ops/sharding/sharding.h"

namespace costd::parallel {

// Where one device is among those that share a layer. The groups of experts are made of the same
// devices as the others, and of other replicas' too.
struct Mesh {
  Shard::Place tensor;
  Shard::Place context;
  Shard::Place expert;
  Shard::Place expert_tensor;
  // Whether a context group trades positions for heads around attention, in place of a ring.
  bool exchanges_heads = false;
  // The rows that a device's experts have room for, over the mean.
  double expert_load = 1;
};

}  // namespace costd::parallel
