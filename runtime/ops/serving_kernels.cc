#include "runtime/ops/serving_kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/checked_math.h"
#include "base/csv.h"
#include "runtime/ops/attention.h"
#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

Shape QuantizedShape(const Operands& op) {
  op.RequireRank(0, 2, 2);
  op.RequireRank(1, 2, 2);
  const bool turned = op.attrs().Flag("transB", true);
  if (op.shape(1)[turned ? 1 : 0] != op.shape(0)[1])
    BadInput("weights of {} do not fit rows of {}; write them as MxK;NxK", ToString(op.shape(1)),
             ToString(op.shape(0)));
  return {op.shape(0)[0], op.shape(1)[turned ? 0 : 1]};
}

void DescribeQuantized(const Operands& op, CostDescriptor& cost) {
  ParseFormat(op.attrs().Text("weights", ""));
  const Shape output = QuantizedShape(op);
  cost.rows = static_cast<double>(output[0]);
  cost.columns = static_cast<double>(output[1]);
  cost.depth = static_cast<double>(op.shape(0)[1]);
  cost.has_weights = true;
  cost.SetWork(MultiplyAdds(CheckedMul(Product(output), op.shape(0)[1])));
}

constexpr CostRule kQuantizedCost = {CostKind::kGemm, DescribeQuantized, QuantizedShape};

// How evenly tokens are routed.
struct Routing {
  // Of all experts, those that get a token.
  double share_used = 1;
  // Of one expert's number of tokens, over the square of its mean.
  double variance = 0;
  double skew = 0;
};

// Experts' popularity has a density of x^-skew, from 1 to the number of tokens.
Routing PowerLaw(double skew, double tokens, double tokens_each) {
  constexpr double kLeastRange = 100;
  std::array<double, 32> loads{};
  const double power = std::abs(1 - skew) < 1e-3 ? 1e-3 : 1 - skew;
  const double top = std::pow(tokens_each > 1 ? std::max(tokens, 2.0) : kLeastRange, power);
  for (double at = 0.5; double& load : loads)
    load = std::pow(std::lerp(1.0, top, at++ / loads.size()), 1 / power);
  const double mean = std::reduce(loads.begin(), loads.end()) / loads.size();
  Routing routing{.share_used = 0, .skew = skew};
  for (const double load : loads) {
    routing.share_used += std::min(load / mean * tokens_each, 1.0) / loads.size();
    routing.variance += std::pow(load / mean - 1, 2) / loads.size();
  }
  routing.variance += std::max(1 / tokens_each - 1, 0.0) / 2;
  return routing;
}

Routing RoutingOf(const Attributes& attrs, int64_t tokens, int64_t top_k, int64_t experts) {
  constexpr std::string_view kPowerLaw = "power_law_";
  constexpr double kMaxSkew = 10;
  const double each = static_cast<double>(std::max<int64_t>(tokens, 1)) *
                      static_cast<double>(top_k) / static_cast<double>(experts);
  const std::string name = attrs.Text("routing", "random");
  if (name == "random") return {ShareOfGroupsRead(tokens, top_k, experts), 1 / each};
  if (name == "balanced") return {std::min(each, 1.0)};
  const double skew =
      name.starts_with(kPowerLaw) ? ParseNumber(name.substr(kPowerLaw.size())).value_or(0) : 0;
  if (skew <= 0 || skew > kMaxSkew)
    BadInput("routing is '{}'; use random, balanced, or one such as power_law_1.2", name);
  return PowerLaw(skew, static_cast<double>(tokens), each);
}

Shape ExpertsShape(const Operands& op) {
  op.RequireRank(0, 2, 2);
  return op.shape(0);
}

void DescribeExperts(const Operands& op, CostDescriptor& cost) {
  const Attributes& attrs = op.attrs();
  const auto size = [&](std::string_view name, int64_t fallback) {
    if (attrs.Int(name, fallback) < 1) BadInput("it needs '{}', of 1 or more", name);
    return attrs.Int(name, fallback);
  };
  const Shape shape = ExpertsShape(op);
  const int64_t experts = size("experts", 0);
  const int64_t top_k = std::min(size("top_k", 0), experts);
  const auto ranks = static_cast<double>(std::min(size("ep", 1), experts));
  const Routing routing = RoutingOf(attrs, shape[0], top_k, experts);
  const double held = static_cast<double>(experts) / ranks;
  // The largest of that many normal draws lies about this many sigmas above their mean.
  const double lead = std::sqrt(std::log(ranks));
  const double picks = static_cast<double>(shape[0]) * static_cast<double>(top_k);
  const double rows =
      std::min(picks / ranks * (1 + lead * std::sqrt(routing.variance / held)), picks);
  const double used = held * routing.share_used;
  const double spread = routing.variance > 0 ? std::sqrt(used * (1 - routing.share_used)) : 0;
  cost.batch = std::max(std::min({used + lead * spread, held, rows}), 1.0);
  cost.rows = std::max(rows / cost.batch, 1.0);
  cost.columns =
      static_cast<double>(CheckedMul(CeilDiv(size("ffn", 0), size("tp", 1)), size("matrices", 3)));
  cost.depth = static_cast<double>(shape[1]);
  cost.unlisted_weights = cost.batch * cost.columns * cost.depth;
  cost.macs = cost.unlisted_weights * cost.rows;
  cost.flops = 2 * cost.macs;
  cost.ranks = ranks;
  cost.experts = {.all = static_cast<double>(experts), .picks = picks, .skew = routing.skew};
  cost.has_weights = cost.may_skip_work = true;
}

constexpr CostRule kExpertsCost = {CostKind::kGroupedGemm, DescribeExperts, ExpertsShape};

OpDef Kernel(std::string_view name, const CostRule& cost) {
  return {.name = name,
          .max_inputs = kVariadic,
          .infer = [&cost](OpContext& op) { op.Output({op.dtype(0), cost.output_shape(op)}); },
          .cost = &cost,
          .internal = true,
          .opaque = true};
}

}  // namespace

OpDefs ServingKernelOps() {
  return {Kernel("DecodeAttention", kDecodeAttentionCost), Kernel("MlaDecode", kLatentDecodeCost),
          Kernel("MlaPrefill", kLatentPrefillCost), Kernel(kMoE, kExpertsCost),
          Kernel("QuantizedGemm", kQuantizedCost)};
}

}  // namespace costd
