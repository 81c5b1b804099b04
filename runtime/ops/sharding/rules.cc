// Which dims of an op's tensors go together.

#include <algorithm>
#include <map>

#include "runtime/ops/attention.h"
#include "runtime/ops/sharding/sharding.h"

namespace costd {
namespace {

using Followed = std::optional<Sharding>;

const Shape& InputShape(const Program& program, const Node& node, size_t index) {
  return program.type(node.inputs[index]).shape;
}

// The others stay whole.
Sharding CutOnly(const Node& node, size_t input, Cut cut, MaybeCut output) {
  Sharding sharding{std::vector<MaybeCut>(node.inputs.size()), output, !output};
  sharding.inputs[input] = cut;
  return sharding;
}

// Dims are matched from the last, and one of size 1 is broadcast.
Followed FollowBroadcast(const Program& program, const Node& node, size_t input, Cut cut) {
  const int64_t from_end = std::ssize(InputShape(program, node, input)) - cut.dim;
  Sharding sharding{.output = Cut{program.type(node.output()).rank() - from_end, cut.runs}};
  for (const ValueId id : node.inputs) {
    const int64_t dim = id == kNoValue ? -1 : program.type(id).rank() - from_end;
    const bool has_it = dim >= 0 && program.type(id).shape[dim] != 1;
    sharding.inputs.push_back(has_it ? MaybeCut({dim, cut.runs}) : std::nullopt);
  }
  return sharding;
}

Followed FollowProduct(const Program& program, const Node& node, size_t input, Cut cut) {
  const auto rank = [&](size_t index) { return std::ssize(InputShape(program, node, index)); };
  const int64_t from_end = rank(input) - cut.dim;
  if (from_end > 2) return FollowBroadcast(program, node, input, cut);
  if (from_end == (input == 0 ? 1 : 2)) {
    return Sharding{.inputs = {Cut{rank(0) - 1, cut.runs}, Cut{rank(1) - 2, cut.runs}},
                    .partial = true};
  }
  return CutOnly(node, input, cut, Cut{program.type(node.output()).rank() - from_end, cut.runs});
}

// Heads and samples attend apart from each other.
Followed FollowAttention(const Program& program, const Node& node, size_t input, Cut cut) {
  if (std::ssize(InputShape(program, node, input)) - cut.dim <= 2) return std::nullopt;
  Followed sharding = FollowBroadcast(program, node, input, cut);
  if (constexpr size_t kSinks = 4; sharding && node.HasInput(kSinks))
    sharding->inputs[kSinks] = cut.dim == 1 ? MaybeCut({0, cut.runs}) : std::nullopt;
  return sharding;
}

// Flattened, the tensor is a number of runs, which must end within one dim of the result too.
Followed FollowReshape(const Program& program, const Node& node, size_t input, Cut cut) {
  const Shape& output = program.type(node.output()).shape;
  int64_t runs = cut.runs * Product(InputShape(program, node, input), 0, cut.dim);
  for (int64_t dim = 0; dim < std::ssize(output) && runs > 0; ++dim) {
    if (output[dim] > runs && output[dim] % runs == 0)
      return CutOnly(node, input, cut, Cut{dim, runs});
    if (runs % output[dim] != 0) break;
    runs /= output[dim];
  }
  return std::nullopt;
}

Followed FollowTranspose(const Program& /*program*/, const Node& node, size_t input, Cut cut) {
  const Ints perm = node.attrs.IntList("perm");
  return CutOnly(node, input, cut, Cut{std::ranges::find(perm, cut.dim) - perm.begin(), cut.runs});
}

// It may take whole runs.
Followed FollowSlice(const Program& program, const Node& node, size_t input, Cut cut) {
  const int64_t run = InputShape(program, node, input)[cut.dim] / cut.runs;
  const int64_t taken = program.type(node.output()).shape[cut.dim];
  if (node.attrs.IntList("steps")[cut.dim] != 1 || taken == 0 || taken % run != 0 ||
      node.attrs.IntList("starts")[cut.dim] % run != 0)
    return std::nullopt;
  return CutOnly(node, input, cut, Cut{cut.dim, taken / run});
}

Followed FollowConcat(const Program& /*program*/, const Node& node, size_t /*input*/, Cut cut) {
  if (cut.dim == node.attrs.Int("axis")) return std::nullopt;
  return Sharding{std::vector<MaybeCut>(node.inputs.size(), cut), cut};
}

Followed FollowPad(const Program& /*program*/, const Node& node, size_t input, Cut cut) {
  const Ints pads = node.attrs.IntList("pads");
  if (input != 0 || pads[cut.dim] != 0 || pads[pads.size() / 2 + cut.dim] != 0) return std::nullopt;
  return CutOnly(node, input, cut, cut);
}

Followed FollowSoftmax(const Program& /*program*/, const Node& node, size_t input, Cut cut) {
  if (cut.dim == node.attrs.Int("axis") && node.op != "LogSoftmax") return std::nullopt;
  return CutOnly(node, input, cut, cut);
}

Followed FollowRowNorm(const Program& /*program*/, const Node& node, size_t input, Cut cut) {
  if (input != 0 || cut.dim >= node.attrs.Int("axis")) return std::nullopt;
  return CutOnly(node, input, cut, cut);
}

Followed FollowReduction(const Program& program, const Node& node, size_t input, Cut cut) {
  const Ints axes = node.attrs.IntList("axes");
  if (std::ranges::count(axes, cut.dim) > 0) return CutOnly(node, input, cut, std::nullopt);
  const bool keeps_dims = program.type(node.output()).rank() == program.type(node.inputs[0]).rank();
  const int64_t dropped = keeps_dims ? 0 : std::ranges::lower_bound(axes, cut.dim) - axes.begin();
  return CutOnly(node, input, cut, Cut{cut.dim - dropped, cut.runs});
}

Followed FollowExtremum(const Program& program, const Node& node, size_t input, Cut cut) {
  const Followed sharding = FollowReduction(program, node, input, cut);
  return sharding && !sharding->partial ? sharding : std::nullopt;
}

// Rows choose their experts apart from each other.
Followed FollowRouted(const Program& /*program*/, const Node& node, size_t input, Cut cut) {
  constexpr size_t kChoices = 2;
  if ((input != 0 && input != kChoices) || cut.dim != 0) return std::nullopt;
  Sharding sharding = CutOnly(node, 0, cut, cut);
  sharding.inputs[kChoices] = cut;
  return sharding;
}

// Of another axis of the mesh, which leaves a device's part of a dim to be divided further.
Followed FollowCollective(const Program& /*program*/, const Node& node, size_t input, Cut cut) {
  if (node.op != "AllToAll" && cut.dim == node.attrs.Int("axis", -1)) return std::nullopt;
  return CutOnly(node, input, cut, cut);
}

Followed FollowGather(const Program& /*program*/, const Node& node, size_t input, Cut cut) {
  if (input != 0 || cut != Cut{node.attrs.Int("axis")}) return std::nullopt;
  return CutOnly(node, input, cut, std::nullopt);
}

Followed FollowElements(const Program& program, const Node& node, size_t input, Cut cut) {
  if (cut.dim == node.attrs.Int("axis")) return FollowGather(program, node, input, cut);
  if (InputShape(program, node, 0)[cut.dim] != InputShape(program, node, 1)[cut.dim])
    return std::nullopt;
  return Sharding{{cut, cut}, cut};
}

}  // namespace

Shape ShapeOfPart(Shape whole, const MaybeCut& cut, int64_t devices) {
  constexpr int64_t kPaddedStep = 128;
  if (!cut) return whole;
  int64_t& size = whole[cut->dim];
  size = size % devices == 0 ? size / devices : RoundUp(CeilDiv(size, devices), kPaddedStep);
  return whole;
}

const ShardingRule* ShardingRuleFor(const OpDef& def) {
  static constexpr ShardingRule kBroadcast{FollowBroadcast};
  static const std::map<std::string_view, ShardingRule> rules = {
      {"AllGather", {FollowCollective}},
      {"AllToAll", {FollowCollective}},
      {"Cast", kBroadcast},
      {"Concat", {FollowConcat}},
      {kDotProductAttention, {FollowAttention}},
      {"DropElements", kBroadcast},
      {"Expand", kBroadcast},
      {"Gather", {FollowGather, GatherAcross}},
      {"GatherElements", {FollowElements, GatherAcross}},
      {"GroupedMatMul", {FollowRouted}},
      {"LayerNormalization", {FollowRowNorm}},
      {"LogSoftmax", {FollowSoftmax, LogSoftmaxAcross}},
      {"MaskedSoftmax", {FollowSoftmax}},
      {"MatMul", {FollowProduct}},
      {"Pad", {FollowPad}},
      {"RMSNormalization", {FollowRowNorm}},
      {"ReduceMax", {FollowExtremum}},
      {"ReduceMin", {FollowExtremum}},
      {"ReduceMean", {FollowReduction, ReduceAcross}},
      {"ReduceSum", {FollowReduction, ReduceAcross}},
      {"Reshape", {FollowReshape}},
      {"Slice", {FollowSlice, SliceAcross}},
      {"Softmax", {FollowSoftmax}},
      {"StopGradient", kBroadcast},
      {"TopK", {FollowSoftmax}},
      {"Transpose", {FollowTranspose}}};
  if (const auto rule = rules.find(def.name); rule != rules.end()) return &rule->second;
  const bool elementwise = def.converts && def.layout == LayoutRule::kFollowInputs && !def.internal;
  return elementwise ? &kBroadcast : nullptr;
}

}  // namespace costd
