#include "cost/estimator/knowledge.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "cost/estimator/coverage.h"
#include "cost/estimator/engines.h"

namespace costd {
namespace {

// Older timings of a kernel tell less of today's machine.
constexpr size_t kMostRepeats = 5;
constexpr double kRooflineSigma = 0.55;

// Good kernels reach about this much of each limit.
Law RooflineLaw() {
  Law::Coefficients coefficients;
  coefficients[kArithmetic]["1"] = -std::log(0.75);
  coefficients[kMemory]["1"] = -std::log(0.6);
  return Law(std::move(coefficients));
}

MachineState UsualState(const std::vector<Record>& newest_first) {
  constexpr size_t kMostRuns = 1000;
  std::set<std::string_view> runs;
  std::vector<double> arithmetic;
  std::vector<double> exchange;
  for (const Record& record : newest_first) {
    if (runs.size() == kMostRuns) break;
    if (record.state.arithmetic_gflops == 0 || !runs.insert(record.run).second) continue;
    arithmetic.push_back(record.state.arithmetic_gflops);
    exchange.push_back(record.state.exchange_gb_per_s);
  }
  if (runs.empty()) return {};
  return {Quantile(arithmetic, 0.5), Quantile(exchange, 0.5)};
}

Load LoadOf(const MachineState& state, const MachineState& usual, int threads) {
  const auto slower = [](double rate, double usual_rate, double most) {
    return rate > 0 && usual_rate > 0 ? std::clamp(std::log(usual_rate / rate), -most, most) : 0;
  };
  return {slower(state.arithmetic_gflops, usual.arithmetic_gflops, 0.4),
          threads > 1 ? slower(state.exchange_gb_per_s, usual.exchange_gb_per_s, 1.5) : 0};
}

}  // namespace

Knowledge::Knowledge(Target target, const Library& library, FitCache& fits)
    : target_(std::move(target)), library_(library), fits_(fits) {
  const std::optional<Sheet> sheet = library.sheet(target_);
  has_sheet_ = sheet.has_value();
  sheet_ = sheet.value_or(PlaceholderSheet(target_.device));
  launch_us_ = LaunchUs(
      target_.engine_version == kKernelTimesVersion ? Engine{} : EngineNamed(target_.engine),
      sheet_);
  if (std::ranges::count(library.targets, target_) > 0) ReadRecords();
}

void Knowledge::ReadRecords() {
  std::vector<Record> records = library_.records(target_);
  const MachineState usual = UsualState(records);
  // Times from a busy machine count only where there are no others.
  std::ranges::stable_partition(records, [](const Record& record) { return !record.disturbed; });
  examples_.reserve(records.size());
  for (Record& record : records) {
    std::vector<const Example*>& repeats = by_key_[record.kernel.Key()];
    if (repeats.size() == kMostRepeats) continue;
    Geometry geometry;
    try {
      geometry = GeometryOf(record.kernel);
    } catch (const Error&) {
      // A kernel that was measured but cannot be described teaches nothing.
      continue;
    }
    std::vector<const Example*>& group = groups_[GroupOf(geometry, sheet_)];
    if (record.disturbed && !group.empty() && !group.front()->record.disturbed) continue;
    const Load load = LoadOf(record.state, usual, target_.threads);
    const Example& example =
        examples_.emplace_back(Example{std::move(record), std::move(geometry), load});
    repeats.push_back(&example);
    group.push_back(&example);
  }
}

std::vector<const Example*> Knowledge::Matches(const KernelCall& kernel) const {
  const auto entry = by_key_.find(kernel.Key());
  if (entry == by_key_.end()) return {};
  // A kernel whose weights stay in cache in one program is another kernel in a larger one.
  std::vector<const Example*> matches = entry->second;
  std::erase_if(matches, [&](const Example* example) {
    const auto here = static_cast<double>(kernel.footprint_bytes);
    const double there = example->geometry.footprint_bytes;
    return sheet_.is_cpu && here > 0 && there > 0 &&
           std::abs(Coldness(here, sheet_) - Coldness(there, sheet_)) > 0.3;
  });
  return matches;
}

Prior Knowledge::FindPrior(const std::string& group) const {
  if (sheet_.is_cpu) return {RooflineLaw(), kRooflineSigma};
  const size_t space = group.rfind(' ');
  const std::string family = group.substr(0, space);
  const std::string precision = space == std::string::npos ? "" : group.substr(space + 1);
  const std::string nearest = precision == "f32" || precision == "f64" ? " f32" : " half";
  // Each with the error that borrowing it adds.
  const std::vector<std::pair<std::string, double>> choices = {
      {group, 0},
      {family + nearest, 0.2},
      {(family == "convolution gradient" ? "convolution" : family) + nearest, 0.3},
      {"dense" + nearest, 0.4}};
  for (const auto& [other, doubt] : choices) {
    for (const std::string& device : {sheet_.id, std::string()}) {
      const Priors::Entry* entry =
          group.starts_with("op ") ? nullptr : library_.priors().Find(device, other);
      if (entry == nullptr) continue;
      const double other_engine = !device.empty() && entry->engine != target_.engine ? 0.08 : 0;
      return {entry->law, std::hypot(entry->sigma, doubt, other_engine), entry};
    }
  }
  return {RooflineLaw(), kRooflineSigma};
}

const Prior& Knowledge::PriorFor(const std::string& group) const {
  const std::scoped_lock lock(mutex_);
  if (!priors_.contains(group)) priors_.emplace(group, FindPrior(group));
  return priors_.at(group);
}

Setting Knowledge::SettingFor(const std::string& group) const {
  const Prior& prior = PriorFor(group);
  const bool trusted = prior.entry != nullptr && prior.entry->group == group && has_sheet_;
  return {sheet_, launch_us_, prior.law, trusted ? 0.5 : 1};
}

std::string Knowledge::CacheKey(const std::string& subject) const {
  return fmt::format("{}|{}|{}|{}", target_.device, target_.engine, target_.engine_version,
                     subject);
}

const Learner* Knowledge::LearnerFor(const std::string& group) const {
  const auto examples = groups_.find(group);
  if (examples == groups_.end() || examples->second.empty()) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (const auto fitted = learners_.find(group); fitted != learners_.end()) return &fitted->second;
  const std::string key = CacheKey(group);
  const Learner& learner =
      learners_.try_emplace(group, examples->second, SettingFor(group), fits_.FindLearner(key))
          .first->second;
  fits_.Keep(key, learner.memory());
  return &learner;
}

}  // namespace costd
