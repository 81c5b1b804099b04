#include "cost/parallel/sharded_model.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "cost/engines/framework_ops.h"
#include "cost/engines/torch.h"
#include "runtime/exec/evaluate.h"
#include "runtime/ir/folded_layers.h"
#include "runtime/ops/registry.h"
#include "runtime/passes/passes.h"

namespace costd::parallel {
namespace {

// For each parameter.
std::optional<double> StateBytesOf(const Program& step) {
  if (std::ranges::none_of(step.nodes, [](const Node& node) { return GetOp(node.op).optimizer; }))
    return std::nullopt;
  double bytes = 0;
  double parameters = 0;
  for (const Value& value : step.values) {
    if (value.type.rank() == 0) continue;
    if (value.variable == Variable::kOptimizerState)
      bytes += static_cast<double>(StoredBytes(value));
    if (value.variable == Variable::kParameter)
      parameters += static_cast<double>(value.type.elements());
  }
  return bytes / std::max(parameters, 1.0);
}

void WeighKernels(const KernelTimes& times, ShardedModel& model) {
  std::vector<std::pair<const SegmentWork*, double>> uses;
  for (const ShardedModel::Part& part : model.parts) {
    uses.resize(std::max(uses.size(), part.kind + 1));
    uses[part.kind] = {part.work, uses[part.kind].second + 1};
  }
  std::vector<Share> shares;
  double total_us = 0;
  for (const auto& [work, count] : uses) {
    for (Share share : work->kernels) {
      total_us += share.time_us *= count;
      model.bases[share.basis] += share.time_us;
      shares.push_back(std::move(share));
    }
  }
  for (auto& [basis, share] : model.bases) share /= total_us;
  model.kernel_sigma = times.estimator().TotalSigma(times.target(), shares).above;
}

Mesh MeshOf(const Plan& plan) {
  return {{0, plan.tp},        {0, plan.cp},         {0, plan.ep},
          {0, plan.expert_tp}, plan.exchanges_heads, plan.imbalance};
}

}  // namespace

void Weights::Add(const Weights& more, double times) {
  for (const auto kind : {&Weights::dense, &Weights::experts}) {
    (this->*kind).trained += times * (more.*kind).trained;
    (this->*kind).frozen_bytes += times * (more.*kind).frozen_bytes;
    (this->*kind).cast_bytes += times * (more.*kind).cast_bytes;
  }
}

Sharder::Typed::Typed(std::unique_ptr<ForwardGraph> graph)
    : graph_(std::move(graph)), layers_(FindLayers(*graph_)), experts_(PlaceExperts(*graph_)) {
  for (const Segment& segment : layers_.segments)
    parameters_.push_back(ParametersOf(*graph_, segment.begin, segment.end));
}

const Placement& Sharder::Typed::placement(int64_t tp, bool by_sequence) {
  const auto [entry, is_new] = placements_.try_emplace(tp == 1 ? 0 : by_sequence ? 2 : 1);
  if (is_new)
    entry->second = tp == 1 ? WholePlacement(*graph_) : PlaceTensors(*graph_, by_sequence);
  return entry->second;
}

const ContextPlacement& Sharder::Typed::by_positions() {
  return by_positions_ ? *by_positions_ : by_positions_.emplace(PlaceContext(*graph_));
}

Sharder::Sharder(const Program& step, std::vector<BoundInput> inputs, LayerCode code,
                 const Machine& machine, KernelTimes& times)
    : forward_(WithoutBackwardPass(step)),
      inputs_(std::move(inputs)),
      code_(code),
      machine_(machine),
      times_(times),
      state_bytes_(StateBytesOf(step)) {
  const auto first =
      std::ranges::find_if(inputs_, [](const BoundInput& input) { return input.type.rank() > 0; });
  if (first == inputs_.end()) BadInput("the model has no input to divide among devices");
  const auto dims_of = [&](size_t input) {
    return forward_.inputs[input].dims.value_or(std::vector<Dim>(inputs_[input].type.rank()));
  };
  const size_t lead = first - inputs_.begin();
  const Dim batch = dims_of(lead).at(0);
  const int64_t given = first->type.shape[0];
  if (batch.size || first->data) {
    fixed_batch_ = std::max<int64_t>(given, 1);
    return;
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const Shape& shape = inputs_[input].type.shape;
    const std::vector<Dim> dims = dims_of(input);
    for (size_t dim = 0; dim < std::min(dims.size(), shape.size()) && !inputs_[input].data; ++dim) {
      const bool named_alike = !batch.symbol.empty() && dims[dim].symbol == batch.symbol;
      if (named_alike || (dim == 0 && !dims[0].size && shape[0] == given))
        batch_dims_.emplace_back(input, dim);
    }
  }
}

int64_t Sharder::tokens_per_sample() const {
  const TensorType& type = inputs_[0].type;
  return type.rank() == 2 && !IsFloat(type.dtype) ? type.shape[1] : 0;
}

std::unique_ptr<ForwardGraph> Sharder::WholeGraph(const Plan& plan) const {
  std::vector<BoundInput> inputs = inputs_;
  for (const auto& [input, dim] : batch_dims_) inputs[input].type.shape[dim] = plan.micro_batch;
  return std::make_unique<ForwardGraph>(forward_, inputs, machine_, [&](Program& program) {
    FuseLogSoftmax(program);
    if (code_ == LayerCode::kTransformers) {
      torch::TraceForward(
          {.machine = machine_,
           .setting = {.device = times_.target().spec(), .precision = times_.precision()},
           .autocasts = !IsHalf(forward_.checkpoint_dtype),
           .is_transformers = true},
          program);
      return;
    }
    RecognizeLayers(program);
    RecognizeAttention(program, machine_, /*only_exported=*/false);
    FoldConstants(program);
  });
}

Sharder::Typed& Sharder::TypedFor(const Plan& plan) {
  if (std::exchange(typed_batch_, plan.micro_batch) != plan.micro_batch) typed_.clear();
  if (typed_.empty()) typed_.emplace(std::pair(1, 0), WholeGraph(plan));
  const std::pair key(plan.cp, plan.cp > 1 && plan.exchanges_heads ? plan.tp : 0);
  if (!typed_.contains(key)) {
    Typed& whole = typed_.at({1, 0});
    typed_.emplace(key, std::make_unique<ForwardGraph>(
                            ContextProgram(whole.graph(), whole.by_positions(), MeshOf(plan),
                                           EvaluatorOn(machine_.backend))));
  }
  return typed_.at(key);
}

ModelFacts Sharder::FactsAt(int64_t micro_batch) {
  Typed& typed = TypedFor({.micro_batch = micro_batch});
  const ForwardGraph& graph = typed.graph();
  const ContextPlacement& context = typed.by_positions();
  const Placement& by_tensor = typed.placement(2, /*by_sequence=*/false);
  ModelFacts facts{
      .layers = static_cast<int64_t>(typed.layers().count),
      .parts = std::ssize(typed.layers().order),
      .repeats = typed.layers().repeats,
      .counts = by_tensor.counts,
      .sequence_counts = typed.placement(2, /*by_sequence=*/true).counts,
      .reach = typed.placement(2, /*by_sequence=*/!typed.experts().blocks.empty()).reach,
      .positions = context.positions,
      .context_obstacle = context.obstacle};
  auto macs = static_cast<double>(graph.work().macs);
  for (const Node& node : graph.nodes()) {
    for (const Origin& origin : node.origins)
      macs += static_cast<double>(origin.work.macs) *
              static_cast<double>(CopiesOf(graph.program(), origin.name) - 1);
  }
  facts.flops_per_sample = 2 * macs / static_cast<double>(micro_batch);
  for (const Divisible& heads : context.counts)
    facts.key_heads = std::gcd(facts.key_heads, heads.count);
  for (const ExpertBlock& block : typed.experts().blocks) {
    facts.experts = std::gcd(facts.experts, block.experts);
    facts.expert_width = std::gcd(facts.expert_width, block.width);
  }
  return facts;
}

Sharder::Key Sharder::KeyOf(const Plan& plan, bool with_experts) {
  return {{plan.micro_batch, plan.tp, plan.cp, with_experts ? plan.ep : 1,
           with_experts ? plan.expert_tp : 1},
          plan.imbalance,
          {plan.tp > 1 && plan.sequence_parallel, plan.cp > 1 && plan.exchanges_heads, plan.flash,
           plan.compile, plan.fp8 != Fp8::kNo}};
}

const ShardedModel& Sharder::ModelFor(const Plan& plan) {
  const Key key = KeyOf(plan, /*with_experts=*/true);
  const auto known = models_.find(key);
  return known != models_.end() ? known->second : models_[key] = Shard(plan);
}

const SegmentWork& Sharder::WorkFor(const Plan& plan, Typed& typed, const Segment& segment) {
  const bool has_experts =
      std::ranges::any_of(typed.experts().blocks, [&](const ExpertBlock& block) {
        return block.first >= segment.begin && block.first < segment.end;
      });
  const std::pair key(segment.kind, KeyOf(plan, has_experts));
  if (const auto known = works_.find(key); known != works_.end()) return known->second;
  return works_[key] =
             WorkOf(ProgramFor(typed.graph(), typed.placement(plan.tp, plan.sequence_parallel),
                               typed.experts(), segment.begin, segment.end, MeshOf(plan),
                               EvaluatorOn(machine_.backend), plan.flash),
                    typed.graph(), {code_, plan.compile, plan.fp8 != Fp8::kNo}, times_);
}

Weights Sharder::WeightsOf(const Plan& plan, Typed& typed, ValueId id) const {
  const Value& value = typed.graph().program().values[id];
  if (value.variable != Variable::kParameter) return {};
  const bool of_experts = typed.experts().weights.contains(id);
  const auto elements = static_cast<double>(
      Product(of_experts ? typed.experts().ShapeOfPart(typed.graph(), id, MeshOf(plan))
                         : ShapeOfPart(value.type.shape,
                                       typed.placement(plan.tp, plan.sequence_parallel).cuts[id],
                                       plan.tp)));
  Weights weights;
  Weights::Kind& kind = of_experts ? weights.experts : weights.dense;
  if (value.role != WeightRole::kFrozen) {
    kind.trained = elements;
  } else if (value.storage) {
    kind.frozen_bytes = elements * value.storage.bits_per_element / 8;
  } else {
    // Under autocast, a matrix's cast is kept beside it.
    const bool is_cast = code_ == LayerCode::kTransformers && !IsHalf(forward_.checkpoint_dtype) &&
                         IsHalf(times_.precision().dtype);
    kind.frozen_bytes = elements * (times_.element_bytes() + (is_cast ? sizeof(float) : 0));
    kind.cast_bytes = is_cast ? elements * times_.element_bytes() : 0;
  }
  return weights;
}

ShardedModel Sharder::Shard(const Plan& plan) {
  Typed& typed = TypedFor(plan);
  const Layers& layers = typed.layers();
  ShardedModel model{.first_layer = layers.first,
                     .layers = layers.count,
                     .repeats = layers.repeats,
                     .has_experts = !typed.experts().blocks.empty(),
                     .element_bytes = times_.element_bytes(),
                     .us_per_byte = times_.us_per_byte(),
                     .state_bytes = state_bytes_};
  const auto part_of = [&](size_t segment) {
    return static_cast<size_t>(std::ranges::find(layers.order, segment) - layers.order.begin());
  };
  std::vector<ShardedModel::Part> parts(layers.segments.size());
  std::map<ValueId, size_t> later_users;
  // From the last, as the first of some layers may get its input whole where the rest do not.
  for (size_t at = parts.size(); at-- > 0;) {
    const Segment& segment = layers.segments[at];
    ShardedModel::Part& part = parts[at] = {.work = &WorkFor(plan, typed, segment), .kind = at};
    model.has_attention |= part.work->has_attention;
    // Where all of a tensor group have the same, each sends its share.
    for (const ValueId id : segment.handed_on)
      part.handed_bytes += model.element_bytes *
                           static_cast<double>(Product(typed.graph().shape(id))) /
                           static_cast<double>(plan.tp);
    for (const ValueId id : typed.parameters(at)) {
      const Weights weights = WeightsOf(plan, typed, id);
      part.weights.Add(weights);
      if (const auto later = later_users.find(id); later != later_users.end())
        model.ties.push_back({part_of(later->second), part_of(at), weights});
      later_users[id] = at;
    }
  }
  for (const size_t segment : layers.order) model.parts.push_back(parts[segment]);
  WeighKernels(times_, model);
  return model;
}

}  // namespace costd::parallel
