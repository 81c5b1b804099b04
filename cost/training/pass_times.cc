#include "cost/training/pass_times.h"

#include <algorithm>
#include <cmath>

#include "cost/engines/torch.h"

namespace costd::parallel {
namespace {

// Assumed: what PCIe 4 moves, and what a host's cores read and write for each of its devices.
constexpr double kHostLinkBytesPerUs = 20e3;
constexpr double kHostMemoryBytesPerUs = 30e3;
// A row's scale needs a pass of its own before the cast, and a slower matmul.
constexpr double kRowScalesOverBlocks = 3;

// The larger of two, and more where they are alike, as neither side's work is even.
double Slower(double a, double b) { return std::hypot(a, b); }

// Over the best kernel of that GPU.
double SlowdownOf(AttentionKernel kernel, const std::string& architecture) {
  // That of the runs of FSDP on A100s.
  constexpr double kFlashAttention1 = 1.45;
  if (kernel == AttentionKernel::kNewest) return 1;
  return torch::FlashAttention2Slowdown(architecture) *
         (kernel == AttentionKernel::kFlashAttention1 ? kFlashAttention1 : 1);
}

}  // namespace

Spent& Spent::operator+=(const Spent& more) {
  compute_us += more.compute_us;
  communication_us += more.communication_us;
  host_us += more.host_us;
  return *this;
}

PassTimes::PassTimes(const ShardedModel& model, const Plan& plan, const Platform& platform)
    : model_(model),
      plan_(plan),
      platform_(platform),
      constants_(platform.constants),
      slowdown_(1 + constants_.straggle *
                        std::log2(std::ceil(
                            static_cast<double>(plan.devices()) /
                            static_cast<double>(platform.network.cluster().devices_per_node)))),
      attention_scale_(constants_.attention *
                       SlowdownOf(platform.stack.release.attention, platform.stack.architecture)),
      known_(model.parts.back().kind + 1) {}

double PassTimes::Time(const CollectiveCall& call) {
  if (call.group.ranks < 2 || call.bytes == 0) return 0;
  const Transfer transfer = platform_.network.Estimate(call);
  is_analytic_ |= transfer.curve == nullptr;
  return transfer.time_us;
}

Group PassTimes::GroupOf(int64_t ranks, int64_t stride) const {
  return platform_.network.cluster().GroupOf(ranks, stride, plan_.devices());
}

double PassTimes::AmongShards(Collective collective, bool of_experts, double bytes) {
  const Group group =
      GroupOf(plan_.zero == 0 ? plan_.replicas(of_experts) : plan_.shards(of_experts),
              plan_.stage_devices() / plan_.replicas(of_experts));
  return (group.nodes > 1 ? constants_.data_exchange : 1) * Time({collective, group, bytes});
}

double PassTimes::ReducedBytes(const Weights::Kind& weights) const {
  return weights.trained * std::max(platform_.framework().reduced_bytes, model_.element_bytes);
}

double PassTimes::ExchangeUs(const Exchange& exchange) {
  const auto among = [&](int64_t ranks, int64_t stride, double in_a_node, double across_nodes) {
    const Group group = GroupOf(ranks, stride);
    return (group.nodes > 1 ? across_nodes : in_a_node) *
           Time({exchange.collective, group, exchange.bytes});
  };
  switch (exchange.axis) {
    case MeshAxis::kContext:
      return among(plan_.cp, plan_.tp, constants_.context_exchange, constants_.context_exchange);
    case MeshAxis::kExpert:
      return among(plan_.ep, plan_.expert_tp, constants_.expert_exchange,
                   constants_.expert_network);
    case MeshAxis::kExpertTensor:
      return among(plan_.expert_tp, 1, constants_.expert_exchange, constants_.tensor_network);
    case MeshAxis::kTensor:
      break;
  }
  return among(plan_.tp, 1, constants_.tensor_exchange, constants_.tensor_network);
}

Spent PassTimes::OfPass(const PassWork& pass, double more_us) {
  const double finer = plan_.fp8 == Fp8::kBlock ? 1
                       : plan_.fp8 == Fp8::kRow ? kRowScalesOverBlocks
                                                : 0;
  const double products = plan_.fp8 == Fp8::kNo ? constants_.products
                                                : constants_.products * constants_.fp8_products *
                                                      (1 + finer * constants_.block_scales);
  const double matmul_us = products * pass.matmul_us;
  const double attention_us = attention_scale_ * pass.attention_us;
  const double kernels_us =
      slowdown_ * (matmul_us + products * constants_.expert_products * pass.expert_us +
                   attention_us + constants_.streams * pass.stream_us + more_us +
                   model_.us_per_byte * (constants_.loss_bytes / 2 * pass.logits +
                                         constants_.fp8_cast_bytes * pass.fp8_elements));
  // By MeshAxis.
  std::array<double, 4> exchanges_us{};
  for (const auto& [exchange, count] : pass.exchanges)
    exchanges_us.at(static_cast<size_t>(exchange.axis)) += count * ExchangeUs(exchange);
  auto& [tensor_us, context_us, expert_us, expert_tensor_us] = exchanges_us;
  if (plan_.tp_overlap)
    tensor_us -= std::max(1 - constants_.tensor_unhidden, 0.0) * std::min(tensor_us, matmul_us);
  // A ring passes on one block of keys while it attends to another.
  if (!plan_.exchanges_heads)
    context_us -= std::max(1 - constants_.unhidden, 0.0) * std::min(context_us, attention_us);
  const double waits_us = tensor_us + context_us + expert_us + expert_tensor_us;
  // Each exchange waits for the slowest of the group's hosts.
  const double host_us =
      (constants_.host_us * pass.launches + constants_.expert_host_us * pass.expert_launches) *
      (1 + constants_.host_wait * static_cast<double>(plan_.tp - 1));
  const double compute_us = Slower(kernels_us + waits_us, host_us) - waits_us;
  return {compute_us, waits_us, compute_us - kernels_us};
}

const Spent& PassTimes::OfPart(size_t at, bool backward) {
  const ShardedModel::Part& part = model_.parts[at];
  std::optional<Spent>& spent = known_.at(part.kind).at(backward ? 1 : 0).spent;
  if (spent) return *spent;
  if (!backward) return spent.emplace(OfPass(part.work->forward, 0));
  if (model_.IsLayer(at) && platform_.framework().BacksThroughFrozen(*part.work, plan_.recompute)) {
    // As in the last layer, but with no products for the weights' gradients.
    PassWork back = model_.parts[model_.first_layer + model_.layers - 1].work->backward;
    back.matmul_us = part.work->forward.matmul_us;
    back.expert_us = part.work->forward.expert_us;
    return spent.emplace(OfPass(back, 0) += OfPass(part.work->forward, 0));
  }
  // The first gradient of a step takes the place of none.
  const auto passes = static_cast<double>(plan_.micro_batches);
  const double added = platform_.framework().frees_gradients ? (passes - 1) / passes : 1;
  Spent sum = OfPass(part.work->backward, added * constants_.accumulation_bytes *
                                              part.weights.trained() * model_.us_per_byte);
  if (model_.IsLayer(at) && plan_.recompute != Recompute::kNone)
    sum += OfPass(part.work->with(plan_.recompute).work, 0);
  return spent.emplace(sum);
}

double PassTimes::ReplicasUs(size_t at, bool backward) {
  if (plan_.zero < 2) return 0;
  const ShardedModel::Part& part = model_.parts[at];
  std::optional<double>& known = known_.at(part.kind).at(backward ? 1 : 0).replicas_us;
  if (known) return *known;
  double time_us = 0;
  for (const bool of_experts : {false, true}) {
    const Weights::Kind& weights = part.weights.of(of_experts);
    if (plan_.zero == 3)
      time_us += AmongShards(Collective::kAllGather, of_experts,
                             weights.trained * model_.element_bytes + weights.frozen_bytes);
    if (backward)
      time_us += AmongShards(Collective::kReduceScatter, of_experts, ReducedBytes(weights));
    if (!plan_.offload) continue;
    // Divided gradients go to the host in each pass, and FSDP fetches its master weights from
    // there.
    constexpr double kMasterBytes = 4;
    const bool fetches = plan_.zero == 3 && platform_.framework().casts_on_gather;
    time_us +=
        ((backward ? ReducedBytes(weights) : 0) + (fetches ? kMasterBytes * weights.trained : 0)) /
        static_cast<double>(plan_.shards(of_experts)) / kHostLinkBytesPerUs;
  }
  return known.emplace(time_us);
}

double PassTimes::Unhidden(double communication_us, double compute_us) const {
  if (!plan_.overlap) return communication_us;
  return communication_us -
         std::max(1 - constants_.unhidden, 0.0) * std::min(communication_us, compute_us);
}

double PassTimes::SendUs(int64_t from_chunk, double bytes) {
  const int64_t domain = platform_.network.cluster().DomainOf(plan_.devices());
  const auto node_of = [&](int64_t chunk) {
    return chunk % plan_.pp * plan_.stage_devices() / domain;
  };
  const Group pair{2, node_of(from_chunk) == node_of(from_chunk + 1) ? 1 : 2};
  const double gather_us = plan_.sequence_parallel
                               ? 0
                               : Time({Collective::kAllGather, GroupOf(plan_.tp, 1),
                                       bytes * static_cast<double>(plan_.tp)});
  return gather_us + constants_.stage_exchange * Time({Collective::kSendRecv, pair, bytes});
}

double PassTimes::ReduceUs(const Weights& weights) {
  double time_us = 0;
  for (const bool of_experts : {false, true}) {
    const double bytes = ReducedBytes(weights.of(of_experts));
    if (plan_.zero < 2)
      time_us += AmongShards(plan_.zero == 0 ? Collective::kAllReduce : Collective::kReduceScatter,
                             of_experts, bytes);
    if (plan_.zero == 0) continue;
    // The copies of a shard then add theirs up.
    const int64_t shards = plan_.shards(of_experts);
    const int64_t copies = plan_.replicas(of_experts) / shards;
    time_us += constants_.data_exchange *
               Time({Collective::kAllReduce, GroupOf(copies, plan_.stage_devices() / copies),
                     bytes / static_cast<double>(shards)});
  }
  return time_us;
}

double PassTimes::EachTensorUs(int64_t layers) const {
  if (!platform_.framework().exchanges_each_tensor) return 0;
  return constants_.rank_us * static_cast<double>(layers * (plan_.replicas() - 1));
}

double PassTimes::TieUs(double parameters) {
  const Group ends{2,
                   plan_.devices() > platform_.network.cluster().DomainOf(plan_.devices()) ? 2 : 1};
  return Time({Collective::kAllReduce, ends, ReducedBytes({parameters})});
}

double PassTimes::UpdateUs(const Weights& weights) const {
  if (!model_.state_bytes) return 0;
  double parameters = 0;
  for (const bool of_experts : {false, true})
    parameters += weights.of(of_experts).trained /
                  static_cast<double>(plan_.zero > 0 ? plan_.shards(of_experts) : 1);
  // A weight is read and written, as each state is, and a gradient is read.
  constexpr double kWeightAndGradient = 12;
  constexpr double kOfAdamW = 28;
  const double bytes = kWeightAndGradient + 2 * *model_.state_bytes;
  if (plan_.offload)
    return parameters * (bytes / kHostMemoryBytesPerUs +
                         (plan_.zero < 2 ? 2 : 1) * model_.element_bytes / kHostLinkBytesPerUs);
  return parameters * constants_.update_bytes * bytes / kOfAdamW * model_.us_per_byte;
}

double PassTimes::GatherUs(const Weights& weights) {
  if (plan_.zero != 1 && plan_.zero != 2) return 0;
  return AmongShards(Collective::kAllGather, false, weights.dense.trained * model_.element_bytes) +
         AmongShards(Collective::kAllGather, true, weights.experts.trained * model_.element_bytes);
}

}  // namespace costd::parallel
