#include "cost/predict/training_observations.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/quantiles.h"
#include "cost/predict/factor_fit.h"
#include "cost/records/record.h"

namespace costd {
namespace {

// How much more than the whole each kind of time may be off by itself.
constexpr std::array<double, PlanSummary::kKinds> kRoomOfKinds = {0.5, 1, 1.5, 3, 3};
constexpr size_t kNetwork = 4;

struct Level {
  std::string name;
  // As a share of the plan's shared sigma.
  double sigma;
};

std::vector<TimePart> PartsOf(const PlanSummary& plan, double least_sigma) {
  const double shared_sigma = std::max(plan.shared_sigma, least_sigma);
  const std::string stack = fmt::format("{}\n{}", plan.device, plan.engine);
  const std::string setup = fmt::format("{}\n{}\n{}", stack, plan.cluster, plan.settings);
  const std::array levels = {Level{"device " + plan.device, 0.3}, Level{"stack " + stack, 0.5},
                             Level{"setup " + setup, 0.55},
                             Level{fmt::format("program {}\n{}", setup, plan.program_id), 0.55}};
  std::vector<TimePart> parts;
  for (size_t kind = 0; kind < PlanSummary::kKinds; ++kind) {
    TimePart& part = parts.emplace_back(plan.kinds_us.at(kind));
    for (const Level& level : levels) {
      part.factors.push_back({level.name, shared_sigma, level.sigma});
      // One cluster's network says nothing of another's.
      part.factors.push_back(
          {fmt::format("{}\n{} {}", level.name, kind, kind == kNetwork ? plan.cluster : ""),
           shared_sigma, level.sigma * kRoomOfKinds.at(kind)});
    }
  }
  const double rest_us = plan.time_us - std::reduce(plan.kinds_us.begin(), plan.kinds_us.end());
  if (rest_us > 0) parts.push_back({rest_us});
  return parts;
}

// A site may lie much further from the published runs than they do from each other. Its runs would
// then all pass for mistakes, so what they share beyond their noise widens the prior.
double SigmaOfSite(const std::vector<ObservedPlan>& observed) {
  constexpr double kNoiseSigmas = 2;
  constexpr double kWidest = 0.4;
  std::vector<double> misses;
  double noise = 0;
  for (const auto& [plan, measured_us] : observed) {
    misses.push_back(std::log(measured_us / plan.time_us));
    noise += std::pow(kNoiseSigmas * plan.own_sigma / static_cast<double>(observed.size()), 2);
  }
  return std::min(std::sqrt(std::max(std::pow(Quantile(misses, 0.5), 2) - noise, 0.0)), kWidest);
}

}  // namespace

PlanCorrection CorrectPlan(const PlanSummary& plan, const std::vector<ObservedPlan>& observed) {
  PlanCorrection correction;
  if (observed.empty()) return correction;
  const double least_sigma = SigmaOfSite(observed);
  std::vector<FactoredRun> runs;
  for (const auto& [each, measured_us] : observed)
    runs.push_back({PartsOf(each, least_sigma), measured_us, each.own_sigma});
  const FactorFit fit(runs);
  const std::vector<TimePart> parts = PartsOf(plan, least_sigma);
  for (size_t kind = 0; kind < PlanSummary::kKinds; ++kind)
    correction.scales.at(kind) = std::exp(LogScaleOf(parts[kind].factors, fit.coefficients()));
  const auto [before, after] = fit.VarianceOf(parts);
  const double shared = std::pow(plan.shared_sigma, 2);
  const double own = std::pow(plan.own_sigma, 2);
  correction.sigma_scale = std::sqrt(
      (own + std::max(shared, least_sigma * least_sigma) * after / before) / (own + shared));
  return correction;
}

std::vector<double> RepeatsOf(const PlanSummary& plan, const std::vector<ObservedPlan>& observed) {
  const auto key = [](const PlanSummary& each) {
    return std::tie(each.device, each.engine, each.cluster, each.settings, each.program_id,
                    each.plan);
  };
  std::vector<double> repeats;
  for (const ObservedPlan& each : observed) {
    if (key(each.plan) == key(plan) && std::ssize(repeats) < kMaxRepeats)
      repeats.push_back(each.measured_us);
  }
  return repeats;
}

parallel::Constants Scaled(parallel::Constants constants,
                           const std::array<double, PlanSummary::kKinds>& scales) {
  using C = parallel::Constants;
  const auto& [matmuls, attention, streams, host, network] = scales;
  constants.products *= matmuls;
  constants.attention *= attention;
  for (const auto each :
       {&C::streams, &C::fp8_cast_bytes, &C::loss_bytes, &C::accumulation_bytes, &C::update_bytes})
    constants.*each *= streams;
  for (const auto each : {&C::host_us, &C::expert_host_us}) constants.*each *= host;
  for (const auto each :
       {&C::tensor_exchange, &C::tensor_network, &C::context_exchange, &C::expert_exchange,
        &C::expert_network, &C::data_exchange, &C::rank_us, &C::stage_exchange})
    constants.*each *= network;
  return constants;
}

}  // namespace costd
