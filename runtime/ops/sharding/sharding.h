#pragma once

#include <optional>
#include <vector>

#include "runtime/ops/op_context.h"

// How an op's work is shared among devices that each hold a part of its tensors.
namespace costd {

// A tensor's `dim` is `runs` equal runs, and each device holds its part of every run. A fused
// projection to queries, keys and values has three.
struct Cut {
  int64_t dim = 0;
  int64_t runs = 1;

  auto operator<=>(const Cut&) const = default;
};

// Absent where every device holds the whole.
using MaybeCut = std::optional<Cut>;

// The devices that a collective is among, which its attribute tells. The default is the first.
enum class MeshAxis : uint8_t { kTensor, kContext, kExpert, kExpertTensor };
inline constexpr std::string_view kGroupAttribute = "group";
inline MeshAxis AxisOf(const Node& collective) {
  return static_cast<MeshAxis>(collective.attrs.Int(kGroupAttribute, 0));
}

// A dim that the devices do not divide is padded with zeros, as Megatron pads a vocabulary.
Shape ShapeOfPart(Shape whole, const MaybeCut& cut, int64_t devices);

struct Sharding {
  std::vector<MaybeCut> inputs;
  MaybeCut output;
  // Each device has a term of the output, and the terms must be summed.
  bool partial = false;
};

// What a rule sees of a node on one device: its inputs are that device's parts.
class Shard : public OpContext {
 public:
  struct Place {
    int64_t device = 0;
    int64_t devices = 1;
  };

  Shard(Emitter& emitter, Node& node, Place place, Cut cut, Shape whole)
      : OpContext(emitter, node), place_(place), cut_(cut), whole_(std::move(whole)) {}

  int64_t devices() const { return place_.devices; }
  // These are of the first input.
  int64_t dim() const { return cut_.dim; }
  const Shape& whole() const { return whole_; }
  // Where this device's part begins.
  int64_t offset() const { return place_.device * shape(0)[dim()]; }

 private:
  Place place_;
  Cut cut_;
  Shape whole_;
};

struct ShardingRule {
  // What one input's cut asks of the others, and gives. Absent if the op needs that dim whole.
  std::optional<Sharding> (*follow)(const Program&, const Node&, size_t input, Cut);
  // For a node whose first input is cut. It writes one device's work and returns the result, or
  // returns kNoValue where the node itself does that work. It may be null.
  ValueId (*rewrite)(Shard&) = nullptr;
};

// Null if there is none.
const ShardingRule* ShardingRuleFor(const OpDef& def);

// The rewrites of ops that work along the very dim that is cut.
ValueId GatherAcross(Shard& op);
ValueId LogSoftmaxAcross(Shard& op);
ValueId ReduceAcross(Shard& op);
ValueId SliceAcross(Shard& op);

}  // namespace costd
