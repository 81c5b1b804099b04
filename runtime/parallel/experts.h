#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/parallel/forward_graph.h"
#include "runtime/parallel/mesh.h"

// Expert parallelism: each device has some of the experts, or a part of each, and tokens go to
// them.
namespace costd::parallel {

// The nodes from a grouped matmul to the next with the same choices, with only elementwise work
// between.
struct ExpertBlock {
  size_t first = 0;
  size_t last = 0;
  int64_t experts = 0;
  // What the last matmul sums over, and expert-tensor parallelism divides.
  int64_t width = 0;
};

struct ExpertPlacement {
  std::vector<ExpertBlock> blocks;
  // Their weights, which are cut by experts along the first dim, and as this says within each.
  std::map<ValueId, MaybeCut> weights;

  const ExpertBlock* BlockAt(size_t node) const;
  // For one of `weights`.
  Shape ShapeOfPart(const ForwardGraph& graph, ValueId id, const Mesh& mesh) const;
};

ExpertPlacement PlaceExperts(const ForwardGraph& graph);

// The op that the origins of its nodes name.
inline constexpr std::string_view kDispatch = "Dispatch";

// Takes a device's tokens to the devices of their experts, and the results back.
class Dispatch {
 public:
  // `x` and `choices` are as a grouped matmul takes them.
  Dispatch(OpContext& op, const Mesh& mesh, int64_t experts, ValueId x, ValueId choices);

  // What this device's experts get, as [rows, 1, width], and for each row one of them.
  ValueId rows() const { return rows_; }
  ValueId choices() const { return choices_; }
  // From this device's term of each row's result, to [tokens, choices, width].
  ValueId Combine(OpContext& op, ValueId results) const;

 private:
  ValueId Send(OpContext& op, ValueId x) const;
  ValueId Trade(OpContext& op, ValueId x) const;
  Attributes AmongParts() const;

  Mesh mesh_;
  // For each token's choices, their rows in what is sent.
  ValueId slots_ = kNoValue;
  ValueId rows_ = kNoValue;
  ValueId choices_ = kNoValue;
};

}  // namespace costd::parallel
