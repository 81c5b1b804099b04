#include "runtime/parallel/experts.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/ops/registry.h"

namespace costd::parallel {
namespace {

// A grouped matmul's inputs.
constexpr size_t kWeights = 1;
constexpr size_t kChoices = 2;
constexpr size_t kBias = 3;

std::optional<size_t> EndOfBlock(const ForwardGraph& graph, const Node& first) {
  std::set<ValueId> inside = {first.output()};
  for (size_t at = graph.IndexOf(first) + 1; at < graph.nodes().size(); ++at) {
    const Node& node = graph.nodes()[at];
    if (graph.RoleOf(node) != Role::kActivation) continue;
    if (node.op == first.op) {
      const bool ends =
          node.inputs[kChoices] == first.inputs[kChoices] && inside.contains(node.inputs[0]) &&
          std::ranges::all_of(inside, [&](ValueId id) { return graph.LastUse(id) <= at; });
      return ends ? std::optional(at) : std::nullopt;
    }
    const bool reads_rows = std::ranges::all_of(node.inputs, [&](ValueId id) {
      return id == kNoValue || inside.contains(id) ||
             (graph.RoleOf(id) == Role::kConstant && graph.shape(id).empty());
    });
    if (!reads_rows || (node.op != "Slice" && GetOp(node.op).layout != LayoutRule::kFollowInputs))
      break;
    inside.insert(node.output());
  }
  return std::nullopt;
}

// A gate and what it multiplies are two runs, unless their columns alternate.
int64_t RunsOf(const ForwardGraph& graph, const ExpertBlock& block) {
  for (size_t at = block.first; at < block.last; ++at) {
    const Node& node = graph.nodes()[at];
    if (node.op == "Slice" && node.attrs.IntList("steps").back() > 1) return 1;
  }
  return graph.shape(graph.nodes()[block.first].output()).back() / block.width;
}

}  // namespace

const ExpertBlock* ExpertPlacement::BlockAt(size_t node) const {
  const auto block = std::ranges::lower_bound(blocks, node, {}, &ExpertBlock::last);
  return block != blocks.end() && block->first <= node ? &*block : nullptr;
}

Shape ExpertPlacement::ShapeOfPart(const ForwardGraph& graph, ValueId id, const Mesh& mesh) const {
  Shape shape = costd::ShapeOfPart(graph.shape(id), weights.at(id), mesh.expert_tensor.devices);
  shape[0] /= mesh.expert.devices;
  return shape;
}

ExpertPlacement PlaceExperts(const ForwardGraph& graph) {
  ExpertPlacement placement;
  for (const Node& first : graph.nodes()) {
    if (first.op != "GroupedMatMul" || placement.BlockAt(graph.IndexOf(first)) != nullptr) continue;
    const std::optional<size_t> end = EndOfBlock(graph, first);
    if (!end) continue;
    const Node& last = graph.nodes()[*end];
    const ExpertBlock block{graph.IndexOf(first), *end, graph.shape(first.inputs[kWeights])[0],
                            graph.shape(last.inputs[0]).back()};
    const int64_t runs = RunsOf(graph, block);
    std::map<ValueId, MaybeCut> weights = {
        {first.inputs[kWeights], Cut{first.attrs.Flag("transB") ? 1 : 2, runs}},
        {last.inputs[kWeights], Cut{last.attrs.Flag("transB") ? 2 : 1}}};
    if (first.HasInput(kBias)) weights[first.inputs[kBias]] = Cut{1, runs};
    if (last.HasInput(kBias)) weights[last.inputs[kBias]] = std::nullopt;
    if (std::ranges::any_of(weights, [&](const auto& weight) {
          return !IsVariable(graph.program().values[weight.first]);
        }))
      continue;
    placement.blocks.push_back(block);
    placement.weights.merge(weights);
  }
  return placement;
}

// Each device is sent the same number of rows. Those that no token takes are copies of the first,
// and nothing reads their results.
Dispatch::Dispatch(OpContext& op, const Mesh& mesh, int64_t experts, ValueId x, ValueId choices)
    : mesh_(mesh) {
  const Shape shape = op.ShapeOf(choices);
  const int64_t picks = Product(shape);
  const int64_t devices = mesh.expert.devices;
  const int64_t room = std::min<int64_t>(
      picks, std::llround(std::ceil(mesh.expert_load * static_cast<double>(picks) /
                                    static_cast<double>(devices))));
  const auto with = [&](const char* name, ValueId id, int64_t number) {
    return op.Emit(name, {id, op.Integer(number)});
  };
  const ValueId chosen = op.Reshape(op.Cast(choices, DType::kI64), {picks, 1});
  const ValueId owners = with("Div", chosen, experts / devices);
  const ValueId goes = op.Cast(op.Emit("Equal", {owners, op.Arange(devices)}), DType::kI64);
  const ValueId earlier = op.Emit("CumSum", {goes}, {{"axis", 0}, {"exclusive", 1}});
  const ValueId turns = op.Emit("GatherElements", {earlier, owners}, {{"axis", 1}});
  slots_ = op.Reshape(op.Emit("Add", {with("Mul", owners, room), turns}), shape);
  const ValueId sources =
      op.Emit("ScatterElements", {op.Filled({DType::kI64, {devices * room}}, 0),
                                  op.Reshape(slots_, {picks}), op.Arange(picks)});
  const ValueId tokens = op.ShapeOf(x).size() == 2 ? with("Div", sources, shape[1]) : sources;
  rows_ = Send(op, op.Emit("Gather", {op.Reshape(x, {-1, 1, op.ShapeOf(x).back()}), tokens}));
  choices_ = Send(op, op.Emit("Gather", {with("Mod", chosen, experts / devices), sources}));
}

ValueId Dispatch::Combine(OpContext& op, ValueId results) const {
  if (mesh_.expert_tensor.devices > 1) results = op.Emit("ReduceScatter", {results}, AmongParts());
  return op.Emit("Gather",
                 {op.Reshape(Trade(op, results), {-1, op.ShapeOf(results).back()}), slots_});
}

ValueId Dispatch::Send(OpContext& op, ValueId x) const {
  x = Trade(op, x);
  return mesh_.expert_tensor.devices > 1 ? op.Emit("AllGather", {x}, AmongParts()) : x;
}

ValueId Dispatch::Trade(OpContext& op, ValueId x) const {
  if (mesh_.expert.devices == 1) return x;
  return op.Emit("AllToAll", {x},
                 {{"axis", 0},
                  {"joined_axis", 0},
                  {"devices", mesh_.expert.devices},
                  {std::string(kGroupAttribute), static_cast<int64_t>(MeshAxis::kExpert)}});
}

Attributes Dispatch::AmongParts() const {
  return {{"axis", 0},
          {"runs", 1},
          {"devices", mesh_.expert_tensor.devices},
          {std::string(kGroupAttribute), static_cast<int64_t>(MeshAxis::kExpertTensor)}};
}

}  // namespace costd::parallel
