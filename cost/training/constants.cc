#include "cost/training/constants.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/json.h"
#include "data/frameworks.json.h"

namespace costd::parallel {
namespace {

constexpr auto kConstants = std::to_array<Constant>({
    {"products", &Constants::products, 1, 0.1, 0.04, 0.12},
    {"fp8_products", &Constants::fp8_products, 1, 0.15, 0.05, 0.1},
    {"expert_products", &Constants::expert_products, 1.1, 0.2, 0.15, 0.1, 0.15},
    {"attention", &Constants::attention, 1, 0.2, 0.15, 0.2},
    {"streams", &Constants::streams, 1, 0.3, 0.3, 0.1, 0.1},
    {"fp8_cast_bytes", &Constants::fp8_cast_bytes, 3, 0.7, 0.5},
    {"block_scales", &Constants::block_scales, 0.08, 0.7, 0},
    {"loss_bytes", &Constants::loss_bytes, 24, 0.4, 0.6},
    {"accumulation_bytes", &Constants::accumulation_bytes, 6, 0.4, 0.6},
    {"update_bytes", &Constants::update_bytes, 40, 0.4, 0.6},
    {"host_us", &Constants::host_us, 30, 0.6, 0.7, 0, 0.5},
    {"host_wait", &Constants::host_wait, 0.02, 0.7, 0.8},
    {"expert_host_us", &Constants::expert_host_us, 8, 0.8, 0.5, 0, 1},
    {"tensor_exchange", &Constants::tensor_exchange, 1, 0.3, 0.3, 0.2},
    {"tensor_network", &Constants::tensor_network, 1, 0.3, 0.4},
    {"context_exchange", &Constants::context_exchange, 1, 0.4, 0.3},
    {"expert_exchange", &Constants::expert_exchange, 0.7, 0.4, 0.3, 0, 0.3},
    {"expert_network", &Constants::expert_network, 0.2, 0.4, 0.3},
    {"data_exchange", &Constants::data_exchange, 1, 0.3, 0.5},
    {"rank_us", &Constants::rank_us, 15, 0.7, 0},
    {"stage_exchange", &Constants::stage_exchange, 1, 0.4, 0.7},
    {"unhidden", &Constants::unhidden, 0.25, 0.5, 0.5},
    {"tensor_unhidden", &Constants::tensor_unhidden, 0.35, 0.5, 0.4},
    {"straggle", &Constants::straggle, 0.005, 0.7, 0.8},
});

// A framework that builds on another differs from it by this share of the usual.
constexpr double kChildScale = 0.6;

double Rounded(double value) { return std::round(1e4 * value) / 1e4; }

Calibration FromJson(const Json& json) {
  Calibration calibration{.unseen_sigma = json.at("unseen_sigma"),
                          .unseen_experts_sigma = json.at("unseen_experts_sigma")};
  for (const auto& [level, offsets] : json.at("levels").items()) {
    for (const Constant& each : kConstants)
      calibration.offsets[level].push_back(offsets.value(each.name, 0.0));
  }
  for (const auto& [name, runs] : json.at("runs").items()) {
    calibration.runs[name] = {runs.at("first_year"), runs.at("last_year"), runs.at("scale"),
                              runs.at("margin"), runs.at("settings")};
  }
  return calibration;
}

}  // namespace

std::span<const Constant> FittedConstants() { return kConstants; }

std::string Stack::Setting() const {
  const bool is_dated = release.year || release.is_newest;
  return fmt::format("{}{}{}{}", architecture, fp8 ? ", fp8" : "", experts ? ", experts" : "",
                     is_dated || release.framework->format != "megatron" ? "" : ", undated");
}

const Calibration& Calibration::Builtin() {
  static const Calibration calibration = FromJson(ParseJson(embedded::kFrameworks));
  return calibration;
}

std::string Calibration::ToJson() const {
  nlohmann::ordered_json json = {
      {"about",
       "Written by scripts/fit-frameworks. Each level adds to the logs of the constants. "
       "docs/planning.md explains them, and docs/accuracy.md credits the runs."},
      {"unseen_sigma", Rounded(unseen_sigma)},
      {"unseen_experts_sigma", Rounded(unseen_experts_sigma)},
      {"levels", Json::object()},
      {"runs", Json::object()}};
  for (const auto& [level, logs] : offsets) {
    for (size_t at = 0; at < logs.size(); ++at) {
      if (Rounded(logs[at]) != 0) json["levels"][level][kConstants.at(at).name] = Rounded(logs[at]);
    }
  }
  for (const auto& [name, each] : runs) {
    json["runs"][name] = {{"first_year", Rounded(each.first_year)},
                          {"last_year", Rounded(each.last_year)},
                          {"scale", Rounded(each.scale)},
                          {"margin", Rounded(each.margin)},
                          {"settings", each.settings}};
  }
  return json.dump(1) + "\n";
}

std::vector<Level> Calibration::LevelsOf(const Stack& stack) const {
  const Framework& framework = *stack.release.framework;
  std::vector<Level> levels = {{"all", 1, &Constant::sigma},
                               {stack.architecture, 1, &Constant::architecture_sigma},
                               {std::string(framework.name), 1, &Constant::framework_sigma,
                                framework.parent.empty() ? 1 : kChildScale}};
  if (!framework.parent.empty())
    levels.push_back({std::string(framework.parent), 1, &Constant::framework_sigma});
  // Nothing is carried on past the releases that have runs.
  if (const Runs& known = RunsOf(framework); known.last_year > known.first_year) {
    const double middle = (known.first_year + known.last_year) / 2;
    const double year =
        stack.release.year.value_or(stack.release.is_newest ? known.last_year : middle);
    levels.push_back({fmt::format("{}, each year", framework.name),
                      std::clamp(year, known.first_year, known.last_year) - middle,
                      &Constant::year_sigma});
  }
  return levels;
}

Constants Calibration::ConstantsOf(const Stack& stack) const {
  Constants constants;
  for (const Constant& each : kConstants) constants.*each.member = each.usual;
  for (const Level& level : LevelsOf(stack)) {
    const auto logs = offsets.find(level.name);
    for (size_t at = 0; logs != offsets.end() && at < kConstants.size(); ++at)
      constants.*kConstants.at(at).member *= std::exp(level.weight * logs->second[at]);
  }
  return constants;
}

const Calibration::Runs& Calibration::RunsOf(const Framework& framework) const {
  static const Runs none;
  const auto found = runs.find(framework.name);
  return found == runs.end() ? none : found->second;
}

bool Calibration::HasSeen(const Stack& stack) const {
  constexpr double kNearYears = 0.5;
  const Runs& known = RunsOf(*stack.release.framework);
  const std::optional<double>& year = stack.release.year;
  // A framework and one that builds on it run the same kernels.
  const auto has_run = [&, &own = *stack.release.framework](const Framework& each) {
    return (each.name == own.name || each.parent == own.name || each.name == own.parent) &&
           std::ranges::count(RunsOf(each).settings, stack.Setting()) > 0;
  };
  return !known.settings.empty() &&
         (has_run(*stack.release.framework) || std::ranges::any_of(Frameworks(), has_run)) &&
         (!year || (*year > known.first_year - kNearYears && *year < known.last_year + kNearYears));
}

}  // namespace costd::parallel
