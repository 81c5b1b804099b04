#include "runtime/parallel/device_program.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "runtime/compile/differentiate.h"
#include "runtime/ops/attention.h"
#include "runtime/ops/registry.h"

namespace costd::parallel {
namespace {

// The weights and constants that these nodes read, and all that those are made of.
std::set<ValueId> StoredValuesBehind(const ForwardGraph& graph,
                                     const std::vector<const Node*>& nodes) {
  std::set<ValueId> found;
  std::vector<const Node*> pending = nodes;
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const ValueId id : node->inputs) {
      const Role role = graph.RoleOf(id);
      const bool stored = id != kNoValue && (role == Role::kWeight || role == Role::kConstant);
      if (stored && found.insert(id).second && graph.Producer(id) != nullptr)
        pending.push_back(graph.Producer(id));
    }
  }
  return found;
}

std::vector<const Node*> NodesWithRole(const ForwardGraph& graph, Role role, size_t begin,
                                       size_t end) {
  std::vector<const Node*> nodes;
  for (size_t at = begin; at < end; ++at) {
    if (graph.RoleOf(graph.nodes()[at]) == role) nodes.push_back(&graph.nodes()[at]);
  }
  return nodes;
}

class DeviceWriter {
 public:
  DeviceWriter(const ForwardGraph& graph, const Placement& placement,
               const ExpertPlacement& experts, const Mesh& mesh, const Evaluator& evaluate,
               bool fuses_attention)
      : graph_(graph),
        placement_(placement),
        experts_(experts),
        mesh_(mesh),
        place_(mesh.tensor),
        emitter_(result_.program, evaluate, oracle_) {
    result_.program.differentiated = true;
    if (fuses_attention) emitter_.set_kept_op(kDotProductAttention);
  }

  DeviceProgram Write(size_t begin, size_t end) && {
    std::vector<const Node*> nodes = NodesWithRole(graph_, Role::kActivation, begin, end);
    if (begin == 0) {
      std::ranges::copy(NodesWithRole(graph_, Role::kData, 0, graph_.nodes().size()),
                        std::back_inserter(nodes));
    }
    std::set<const Node*> setup;
    for (const ValueId id : StoredValuesBehind(graph_, nodes)) {
      const Node* producer = graph_.Producer(id);
      if (producer == nullptr) continue;
      if (graph_.RoleOf(id) == Role::kConstant) {
        setup.insert(producer);
      } else {
        nodes.push_back(producer);
      }
    }
    for (const Node* node : setup) WriteSetup(*node);
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    for (const Node* node : nodes) {
      const ExpertBlock* block = experts_.BlockAt(graph_.IndexOf(*node));
      if (block != nullptr && graph_.RoleOf(*node) == Role::kActivation) {
        WriteInExperts(*node, *block);
      } else {
        WriteNode(*node);
      }
    }
    for (const Node* node : nodes) {
      for (const ValueId id : node->outputs) {
        if (graph_.RoleOf(id) != Role::kWeight && graph_.LastUse(id) >= end)
          result_.outputs.push_back({id, parts_.at(id)});
      }
    }
    WriteBackwardPass();
    return std::move(result_);
  }

 private:
  TensorType TypeOfPart(ValueId id, const MaybeCut& cut) const {
    return {graph_.program().type(id).dtype, ShapeOfPart(graph_.shape(id), cut, place_.devices)};
  }

  ValueId AddInput(const std::string& name, TensorType type) {
    const ValueId id = result_.program.AddValue(
        fmt::format("{}:{}", result_.program.inputs.size(), name), std::move(type));
    result_.program.inputs.push_back({id});
    return id;
  }

  // As the device holds it.
  ValueId Part(ValueId id) {
    if (id == kNoValue) return id;
    if (const auto known = parts_.find(id); known != parts_.end()) return known->second;
    const Value& whole = graph_.program().values[id];
    if (whole.constant) return parts_[id] = result_.program.AddValue(whole);
    TensorType type = TypeOfPart(id, placement_.cuts[id]);
    if (experts_.weights.contains(id)) type.shape = experts_.ShapeOfPart(graph_, id, mesh_);
    if (!IsVariable(whole))
      return parts_[id] = result_.inputs.emplace_back(id, AddInput(whole.name, type)).part;
    const ValueId part = result_.program.AddValue({.name = whole.name,
                                                   .type = type,
                                                   .variable = whole.variable,
                                                   .role = whole.role,
                                                   .storage = whole.storage});
    return parts_[id] = result_.parameters.emplace_back(id, part).part;
  }

  ValueId AddPart(ValueId id, TensorType type) {
    return parts_[id] = result_.program.AddValue(graph_.program().values[id].name, std::move(type));
  }

  void WriteSetup(Node node) {
    for (ValueId& id : node.inputs) id = Part(id);
    for (ValueId& id : node.outputs) id = Part(id);
    result_.program.setup.push_back(std::move(node));
  }

  Attributes AttributesOf(Cut cut) const {
    return {{"axis", cut.dim}, {"runs", cut.runs}, {"devices", place_.devices}};
  }

  ValueId OwnPartOf(OpContext& op, ValueId whole, Cut cut) const {
    const Shape shape = op.ShapeOf(whole);
    const Shape part = ShapeOfPart(shape, cut, place_.devices);
    const int64_t padding = part[cut.dim] * place_.devices - shape[cut.dim];
    if (padding > 0)
      whole = op.Emit("Pad", {whole}, {{"axes", cut.dim}, {"pads", Ints{0, padding}}});
    const ValueId runs = op.Reshape(whole, {Product(part, 0, cut.dim) * cut.runs, place_.devices,
                                            Product(part, cut.dim, std::ssize(part)) / cut.runs});
    return op.Reshape(op.Slice(runs, 1, place_.device, place_.device + 1), part);
  }

  // As a node wants it. With `alike`, all devices do the same work on it.
  ValueId Operand(OpContext& op, ValueId id, const MaybeCut& wanted, bool alike) {
    ValueId x = Part(id);
    if (id == kNoValue) return x;
    const MaybeCut& held = placement_.cuts[id];
    if (held == wanted && (held || alike)) return x;
    const auto [entry, is_new] = operands_.try_emplace({id, wanted, alike});
    if (!is_new) return entry->second;
    if (held) {
      Attributes attrs = AttributesOf(*held);
      attrs.Set("used_alike", alike ? 1 : 0);
      x = op.Emit("AllGather", {x}, attrs);
      if (op.ShapeOf(x) != graph_.shape(id))
        x = op.Slice(x, held->dim, 0, graph_.shape(id)[held->dim]);
    } else if (graph_.HasGradient(id)) {
      x = op.Emit("Replicate", {x});
    }
    return entry->second = wanted ? OwnPartOf(op, x, *wanted) : x;
  }

  void WriteNode(const Node& whole) {
    const std::optional<Sharding>& sharding = placement_.shardings[graph_.IndexOf(whole)];
    Node node = whole;
    if (node.origins.empty()) node.origins = {OriginOf(node)};
    emitter_.set_origin(OriginOf(node));
    OpContext op(emitter_, node);
    for (size_t i = 0; i < node.inputs.size(); ++i)
      node.inputs[i] =
          Operand(op, whole.inputs[i], sharding ? sharding->inputs[i] : std::nullopt, !sharding);
    const MaybeCut output = sharding ? sharding->output : std::nullopt;
    ValueId result = kNoValue;
    if (const MaybeCut first = sharding ? sharding->inputs[0] : std::nullopt;
        first && GetOp(node.op).sharding->rewrite != nullptr) {
      Shard shard(emitter_, node, place_, *first, graph_.shape(whole.inputs[0]));
      result = GetOp(node.op).sharding->rewrite(shard);
    }
    if (node.op == kDotProductAttention) {
      // Under a name of its own, so that its gradient is told from that of the views around it.
      emitter_.set_origin({node.origins.front().name + "/scores", node.op});
      result = op.Emit(node.op, node.inputs, node.attrs);
    }
    if (result != kNoValue) {
      result = op.Reshape(result, TypeOfPart(whole.output(), output).shape);
    } else {
      for (ValueId& id : node.outputs) id = AddPart(id, TypeOfPart(id, output));
      result = node.output();
      result_.program.nodes.push_back(node);
    }
    if (sharding && sharding->partial) {
      const MaybeCut& scattered = placement_.cuts[whole.output()];
      result = scattered ? op.Emit("ReduceScatter", {result}, AttributesOf(*scattered))
                         : op.Emit("AllReduce", {result});
    }
    parts_[whole.output()] = result;
  }

  void WriteInExperts(const Node& whole, const ExpertBlock& block) {
    constexpr size_t kChoices = 2;
    constexpr size_t kBias = 3;
    const size_t at = graph_.IndexOf(whole);
    const int64_t parts = mesh_.expert_tensor.devices;
    Node node = whole;
    OpContext op(emitter_, node);
    const Origin routing = {OriginOf(node).name + "/dispatch", std::string(kDispatch)};
    emitter_.set_origin(routing);
    for (ValueId& id : node.inputs) id = Part(id);
    if (at == block.first) {
      // The devices of a tensor group must not send the same token twice.
      const std::optional<Sharding>& sharding = placement_.shardings[at];
      if (place_.devices > 1 && !sharding)
        BadInput("experts under tensor parallelism need sequence_parallel=1");
      const auto own = [&](size_t i) {
        return Operand(op, whole.inputs[i], sharding ? sharding->inputs[i] : std::nullopt,
                       !sharding);
      };
      node.inputs[0] = dispatch_.emplace(op, mesh_, block.experts, own(0), own(kChoices)).rows();
    }
    const Dispatch& dispatch = dispatch_.value();
    if (at == block.first || at == block.last) node.inputs[kChoices] = dispatch.choices();
    if (at == block.last && node.HasInput(kBias) && parts > 1)
      node.inputs[kBias] = op.WithNumber("Div", node.inputs[kBias], static_cast<double>(parts));
    if (node.op == "Slice" && node.attrs.IntList("steps").back() == 1) {
      Ints starts = node.attrs.IntList("starts");
      starts.back() /= parts;
      node.attrs.Set("starts", starts);
    }
    TensorType type = graph_.program().type(whole.output());
    type.shape = {op.ShapeOf(dispatch.rows())[0], 1,
                  type.shape.back() / (at == block.last ? 1 : parts)};
    node.outputs = {AddPart(whole.output(), std::move(type))};
    result_.program.nodes.push_back(node);
    if (at == block.last) parts_[whole.output()] = dispatch.Combine(op, node.output());
  }

  void WriteBackwardPass() {
    Program& program = result_.program;
    const auto varies = [&](const Port& port) { return graph_.HasGradient(port.whole); };
    std::vector<Cotangent> results;
    for (Port& port : result_.outputs) {
      program.outputs.push_back({.value = port.part});
      if (!varies(port)) continue;
      if (port.whole != graph_.loss())
        port.gradient = AddInput("gradient", program.type(port.part));
      results.push_back({port.part, port.gradient});
    }
    std::vector<Port*> sources;
    ValueIds xs;
    for (std::vector<Port>* ports : {&result_.inputs, &result_.parameters}) {
      for (Port& port : *ports) {
        if (varies(port)) xs.push_back(sources.emplace_back(&port)->part);
      }
    }
    const ValueIds gradients =
        Differentiate(emitter_, results, xs, [](const Origin&, const ValueIds&) {});
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!emitter_.IsUnreached(gradients[i]))
        program.outputs.push_back({.value = sources[i]->gradient = gradients[i]});
    }
  }

  const ForwardGraph& graph_;
  const Placement& placement_;
  const ExpertPlacement& experts_;
  Mesh mesh_;
  Shard::Place place_;
  DeviceProgram result_;
  NoDecisions oracle_;
  Emitter emitter_;
  std::unordered_map<ValueId, ValueId> parts_;
  std::optional<Dispatch> dispatch_;
  // So that the products which read one value share its collective.
  std::map<std::tuple<ValueId, MaybeCut, bool>, ValueId> operands_;
};

}  // namespace

DeviceProgram ProgramFor(const ForwardGraph& graph, const Placement& placement,
                         const ExpertPlacement& experts, size_t begin, size_t end, const Mesh& mesh,
                         const Evaluator& evaluate, bool fuses_attention) {
  return DeviceWriter(graph, placement, experts, mesh, evaluate, fuses_attention).Write(begin, end);
}

bool IsInAttention(const Node& node) {
  return !node.origins.empty() && node.origins.front().op.starts_with(kDotProductAttention);
}

ValueIds ParametersOf(const ForwardGraph& graph, size_t begin, size_t end) {
  ValueIds parameters;
  for (const ValueId id :
       StoredValuesBehind(graph, NodesWithRole(graph, Role::kActivation, begin, end))) {
    if (IsVariable(graph.program().values[id])) parameters.push_back(id);
  }
  return parameters;
}

}  // namespace costd::parallel
