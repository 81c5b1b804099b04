#include "runtime/parallel/context.h"

#include <algorithm>
#include <map>

#include "runtime/ops/attention.h"
#include "runtime/ops/registry.h"

namespace costd::parallel {
namespace {

// Of attention's tensors.
constexpr int64_t kHeads = 1;
constexpr int64_t kPositions = 2;
constexpr size_t kMask = 3;

bool Sums(const Node& node) { return node.op == "ReduceSum" || node.op == "ReduceMean"; }

std::optional<Sharding> Follow(const ForwardGraph& graph, const Node& node, size_t input, Cut cut) {
  if (node.op == kDotProductAttention) {
    if (cut != Cut{kPositions}) return std::nullopt;
    Sharding sharding{std::vector<MaybeCut>(node.inputs.size()), cut};
    std::fill_n(sharding.inputs.begin(), kMask, cut);
    return sharding;
  }
  const ShardingRule* rule = GetOp(node.op).sharding;
  if (rule == nullptr) return std::nullopt;
  std::optional<Sharding> sharding = rule->follow(graph.program(), node, input, cut);
  const bool reaches_along =
      sharding && (sharding->partial         ? !Sums(node)
                   : node.op == "LogSoftmax" ? cut.dim == node.attrs.Int("axis")
                                             : node.op == "Slice" && sharding->output != cut);
  return reaches_along ? std::nullopt : sharding;
}

// Whether it could be placed.
bool Place(const ForwardGraph& graph, const Node& node, ContextPlacement& placement) {
  std::optional<Sharding> sharding;
  const auto lead = std::ranges::find_if(
      node.inputs, [&](ValueId id) { return id != kNoValue && placement.cuts[id]; });
  if (lead != node.inputs.end()) {
    sharding = Follow(graph, node, lead - node.inputs.begin(), placement.cuts[*lead].value());
  } else if (graph.LooksUp(node) && graph.shape(node.inputs[1]).size() == 2) {
    sharding = {{std::nullopt, Cut{1}}, Cut{1}};
    if (placement.positions == 0) placement.positions = graph.shape(node.inputs[1])[1];
  } else {
    // All devices do this alike, and would each have the whole gradient of a weight.
    return std::ranges::none_of(node.inputs,
                                [&](ValueId id) { return graph.RoleOf(id) == Role::kWeight; });
  }
  if (!sharding) return false;
  for (size_t i = 0; const ValueId id : node.inputs) {
    const MaybeCut& wanted = sharding->inputs[i++];
    if (graph.IsActivation(id) && placement.cuts[id] != wanted) return false;
    if (wanted && graph.shape(id)[wanted->dim] != wanted->runs * placement.positions) return false;
  }
  for (const ValueId id : node.outputs) placement.cuts[id] = sharding->output;
  placement.shardings[graph.IndexOf(node)] = std::move(sharding);
  return true;
}

class ContextWriter {
 public:
  ContextWriter(const ForwardGraph& graph, const ContextPlacement& placement, const Mesh& mesh,
                const Evaluator& evaluate)
      : graph_(graph),
        placement_(placement),
        place_(mesh.context),
        tensor_devices_(mesh.tensor.devices),
        program_(graph.program()),
        emitter_(program_, evaluate, oracle_) {
    emitter_.set_kept_op(kDotProductAttention);
    // In a ring, an early piece and a late one give each device as much of a causal mask.
    pieces_ = {place_.device};
    if (!mesh.exchanges_heads) pieces_.push_back(2 * place_.devices - 1 - place_.device);
    piece_length_ = placement.positions / place_.devices / std::ssize(pieces_);
  }

  Program Write() && {
    program_.nodes.clear();
    for (const Node& node : graph_.nodes()) WriteNode(node);
    program_.outputs[0].value = Held(graph_.loss());
    return std::move(program_);
  }

 private:
  ValueId Held(ValueId id) const { return replaced_.contains(id) ? replaced_.at(id) : id; }

  Attributes InGroup(Attributes attrs) const {
    attrs.Set(kGroupAttribute, static_cast<int64_t>(MeshAxis::kContext));
    attrs.Set("devices", place_.devices);
    return attrs;
  }

  ValueId OwnPositions(OpContext& op, ValueId whole, Cut cut) {
    const auto [entry, is_new] = own_parts_.try_emplace({whole, cut});
    if (!is_new) return entry->second;
    Shape shape = op.ShapeOf(whole);
    const ValueId runs =
        op.Reshape(whole, {Product(shape, 0, cut.dim) * cut.runs, placement_.positions,
                           Product(shape, cut.dim + 1, std::ssize(shape))});
    ValueIds pieces;
    for (const int64_t piece : pieces_)
      pieces.push_back(op.Slice(runs, 1, piece * piece_length_, (piece + 1) * piece_length_));
    shape[cut.dim] /= place_.devices;
    return entry->second = op.Reshape(op.Emit("Concat", pieces, {{"axis", 1}}), shape);
  }

  // Of each tensor device's heads, which is what the trade divides.
  ValueId OwnHeads(OpContext& op, ValueId whole, int64_t dim) const {
    Shape shape = op.ShapeOf(whole);
    const ValueId parts =
        op.Reshape(whole, {Product(shape, 0, dim) * tensor_devices_, place_.devices, -1});
    shape[dim] /= place_.devices;
    return op.Reshape(op.Slice(parts, 1, place_.device, place_.device + 1), shape);
  }

  // Each device attends with some of the heads, over all positions.
  ValueId AttendByHeads(OpContext& op) const {
    const auto trade = [&](ValueId x, int64_t split, int64_t joined) {
      return op.Emit("AllToAll", {x}, InGroup({{"axis", split}, {"joined_axis", joined}}));
    };
    ValueIds inputs = op.node().inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i < kMask) {
        inputs[i] = trade(inputs[i], kHeads, kPositions);
      } else if (op.has(i)) {
        // A mask's heads come before its queries and keys, and sinks have only heads.
        const int64_t dim = i == kMask ? op.rank(i) - 3 : 0;
        if (dim >= 0 && op.shape(i)[dim] > 1) inputs[i] = OwnHeads(op, inputs[i], dim);
      }
    }
    return trade(op.Emit(op.node().op, inputs, op.attrs()), kPositions, kHeads);
  }

  // Keys and values go round the ring, and each piece of the queries meets those that it may see.
  ValueId AttendInARing(OpContext& op) const {
    const Attributes ring = InGroup({{"axis", kPositions}, {"runs", 1}, {"zigzag", 1}});
    const ValueId keys = op.Emit("AllGather", {op.input(1)}, ring);
    const ValueId values = op.Emit("AllGather", {op.input(2)}, ring);
    ValueIds results;
    for (const int64_t piece : pieces_) {
      const int64_t first = piece * piece_length_;
      const int64_t own = std::ssize(results) * piece_length_;
      const int64_t seen =
          op.attrs().Flag("is_causal") ? first + piece_length_ : placement_.positions;
      ValueIds inputs = op.node().inputs;
      inputs[0] = op.Slice(inputs[0], kPositions, own, own + piece_length_);
      inputs[1] = op.Slice(keys, kPositions, 0, seen);
      inputs[2] = op.Slice(values, kPositions, 0, seen);
      if (op.has(kMask)) {
        const int64_t last = op.rank(kMask) - 1;
        if (op.shape(kMask)[last] > 1) inputs[kMask] = op.Slice(inputs[kMask], last, 0, seen);
        if (last > 0 && op.shape(kMask)[last - 1] > 1)
          inputs[kMask] = op.Slice(inputs[kMask], last - 1, first, first + piece_length_);
      }
      Attributes attrs = op.attrs();
      attrs.Set("new_keys", seen - first);
      results.push_back(op.Emit(op.node().op, inputs, attrs));
    }
    return op.Emit("Concat", results, {{"axis", kPositions}});
  }

  void WriteNode(const Node& whole) {
    const std::optional<Sharding>& sharding = placement_.shardings[graph_.IndexOf(whole)];
    Node node = whole;
    emitter_.set_origin(OriginOf(node));
    OpContext op(emitter_, node);
    for (size_t i = 0; ValueId& id : node.inputs) {
      const MaybeCut wanted = sharding ? sharding->inputs[i++] : std::nullopt;
      id = wanted && !placement_.cuts[id] ? OwnPositions(op, id, *wanted) : Held(id);
    }
    if (sharding && node.op == kDotProductAttention) {
      replaced_[node.output()] = pieces_.size() == 1 ? AttendByHeads(op) : AttendInARing(op);
      return;
    }
    for (const ValueId id : node.outputs) {
      if (const MaybeCut& cut = placement_.cuts[id])
        program_.values[id].type.shape[cut->dim] /= place_.devices;
    }
    program_.nodes.push_back(node);
    if (!sharding || !sharding->partial) return;
    const ValueId sum = op.Emit("AllReduce", {node.output()}, InGroup({}));
    replaced_[node.output()] = node.op == "ReduceSum"
                                   ? sum
                                   : op.WithNumber("Div", sum, static_cast<double>(place_.devices));
  }

  const ForwardGraph& graph_;
  const ContextPlacement& placement_;
  Shard::Place place_;
  int64_t tensor_devices_;
  // Which equal pieces of the positions the device has.
  Ints pieces_;
  int64_t piece_length_ = 0;
  Program program_;
  NoDecisions oracle_;
  Emitter emitter_;
  std::map<ValueId, ValueId> replaced_;
  std::map<std::pair<ValueId, Cut>, ValueId> own_parts_;
};

}  // namespace

ContextPlacement PlaceContext(const ForwardGraph& graph) {
  ContextPlacement placement{WholePlacement(graph)};
  for (const Node& node : graph.nodes()) {
    if (graph.RoleOf(node) != Role::kActivation) continue;
    if (!Place(graph, node, placement)) {
      placement.obstacle = fmt::format("{} needs all of a sample at once", Describe(node));
      break;
    }
    if (node.op == kDotProductAttention)
      placement.counts.push_back(
          {graph.shape(node.inputs[1])[kHeads], "heads", OriginOf(node).name});
  }
  if (placement.obstacle.empty() && placement.counts.empty())
    placement.obstacle = "the model has no attention over tokens";
  return placement;
}

Program ContextProgram(const ForwardGraph& graph, const ContextPlacement& placement,
                       const Mesh& mesh, const Evaluator& evaluate) {
  return ContextWriter(graph, placement, mesh, evaluate).Write();
}

}  // namespace costd::parallel
