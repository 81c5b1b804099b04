#include "cost/estimator/estimator.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "cost/estimator/coverage.h"

namespace costd {
namespace {

constexpr size_t kMostEvidence = 4;
constexpr size_t kMostDonors = 3;
constexpr size_t kMostTestRuns = 200;
// What a busy machine adds.
constexpr double kDisturbedSigma = 0.3;

// Another target whose records teach this one, and the error that borrowing them adds.
struct Kin {
  Target target;
  Basis basis;
  double doubt;
};

std::optional<Kin> KinshipOf(const Target& own, const Target& other) {
  const std::string cpu = CpuOf(own.device);
  Kin kin{other, Basis::kOwnRecords, 0};
  const auto differs = [&](Basis basis, double doubt) {
    kin.basis = std::max(kin.basis, basis);
    kin.doubt = std::hypot(kin.doubt, doubt);
  };
  if (own.device != other.device) {
    if (cpu.empty() || CpuOf(other.device).empty()) return std::nullopt;
    if (cpu == CpuOf(other.device)) {
      differs(Basis::kOtherThreads,
              0.1 + 0.1 * std::abs(std::log(std::max(own.threads, 1) /
                                            std::max<double>(other.threads, 1))));
    } else {
      differs(Basis::kOtherDevices, 0.4);
    }
  }
  if (own.engine != other.engine) {
    differs(Basis::kOtherEngine, cpu.empty() ? 0.1 : 0.35);
  } else if (own.engine_version != other.engine_version) {
    differs(Basis::kOtherVersion, 0.08);
  }
  return kin;
}

std::string ReasonFor(const Kin& kin, const Learner& learner, const std::string& group) {
  std::string records = fmt::format("{} record{} of {} kernels", learner.examples().size(),
                                    learner.examples().size() == 1 ? "" : "s", group);
  const Target& from = kin.target;
  if (kin.basis == Basis::kOwnRecords) return records;
  if (kin.basis == Basis::kOtherVersion)
    return fmt::format("{} from version '{}'", records, from.engine_version);
  return fmt::format("{} from {} on {}", records, from.engine, from.device);
}

void SetEvidence(std::vector<std::pair<const Example*, double>> weights, KernelEstimate& estimate) {
  std::ranges::stable_sort(weights, std::greater(), [](const auto& entry) { return entry.second; });
  weights.resize(std::min(weights.size(), kMostEvidence));
  estimate.evidence.clear();
  for (const auto& [example, weight] : weights)
    estimate.evidence.emplace_back(&example->record, weight);
}

double Likeness(const Sheet& a, const Sheet& b, const std::string& dtype) {
  const auto ridge = [&](const Sheet& sheet) {
    return sheet.FlopsPerUs(dtype) / sheet.BytesPerUs(1);
  };
  const double distance =
      std::abs(std::log(ridge(a) / ridge(b))) + std::abs(std::log(a.units / b.units));
  return std::exp(-distance) * (a.architecture == b.architecture ? 4 : 1) *
         (a.vendor == b.vendor ? 1 : 0.1);
}

double SumSigma(const std::vector<Share>& shares) {
  // How far the errors of two kernels go together.
  constexpr double kInAGroup = 0.35;
  constexpr double kAcrossGroups = 0.15;
  std::map<std::string, double> groups;
  double all = 0;
  double variance = 0;
  for (const Share& share : shares) {
    const double error = share.time_us * share.sigma;
    variance += (1 - kInAGroup) * error * error;
    groups[share.group] += error;
    all += error;
  }
  for (const auto& [group, error] : groups) variance += (kInAGroup - kAcrossGroups) * error * error;
  return std::sqrt(variance + kAcrossGroups * all * all);
}

}  // namespace

std::string CpuOf(const std::string& device) {
  const size_t threads = device.rfind(" thread");
  const size_t comma = threads == std::string::npos ? threads : device.rfind(", ", threads);
  return comma == std::string::npos ? "" : device.substr(0, comma);
}

const Knowledge& Estimator::About(Target target) const {
  if (target.engine_version.empty() && std::ranges::count(library_.targets, target) == 0) {
    const auto newest = std::ranges::find_if(library_.targets, [&](const Target& each) {
      return each.device == target.device && each.engine == target.engine;
    });
    if (newest != library_.targets.end()) target = *newest;
  }
  const std::scoped_lock lock(mutex_);
  return knowledge_.try_emplace(target, target, library_, *fits_).first->second;
}

KernelEstimate Estimator::Estimate(const Knowledge& target, const KernelCall& kernel) const {
  KernelEstimate estimate{.geometry = GeometryOf(kernel)};
  estimate.group = GroupOf(estimate.geometry, target.sheet());
  const Features features = FeaturesOf(estimate.geometry, target.sheet(), target.launch_us());
  estimate.arithmetic_us = features.arithmetic_us;
  estimate.memory_us = features.memory_us;

  const std::vector<const Example*> matches = target.Matches(kernel);
  if (const Learner* learner = matches.empty() ? nullptr : target.LearnerFor(estimate.group)) {
    std::vector<double> times;
    for (const Example* match : matches) {
      times.push_back(match->record.time_us);
      estimate.evidence.emplace_back(&match->record, 1 / static_cast<double>(matches.size()));
    }
    const Law::Value shape = learner->memory().law.PlainAt(features);
    estimate.time_us = Quantile(times, 0.5);
    estimate.launch_us = estimate.time_us * shape.launch_us / shape.time_us;
    estimate.sigma = std::hypot(learner->RepeatSigma(*matches[0]),
                                matches[0]->record.disturbed ? kDisturbedSigma : 0);
    estimate.basis = Basis::kExact;
    estimate.reason = matches.size() == 1
                          ? "a record of this kernel"
                          : fmt::format("the median of {} records of this kernel", matches.size());
    return estimate;
  }
  if (BorrowFromKin(target, estimate)) return estimate;
  if (!estimate.geometry.known) {
    Fail(
        ErrorKind::kNotFound,
        "costd cannot tell the work of {} from its shapes; import records of it, or give its flops",
        kernel.op);
  }
  if (!target.has_sheet()) {
    Fail(ErrorKind::kNotFound,
         "the device '{}' has no sheet, and no records of {} kernels; import one or the other",
         target.target().device, estimate.group);
  }
  UsePrior(target, estimate);
  return estimate;
}

// Takes the surest of the target's own learner and those of its kin. What is borrowed is how far
// the kin's time lies from its own prior.
bool Estimator::BorrowFromKin(const Knowledge& target, KernelEstimate& estimate) const {
  std::vector<Kin> all;
  for (const Target& other : library_.targets) {
    if (std::optional<Kin> kin = KinshipOf(target.target(), other)) all.push_back(std::move(*kin));
  }
  std::ranges::stable_sort(all, {}, &Kin::doubt);
  double best = std::numeric_limits<double>::infinity();
  for (const Kin& kin : all) {
    if (kin.doubt >= best) break;
    const Knowledge& source = About(kin.target);
    const Learner* learner = source.LearnerFor(estimate.group);
    if (learner == nullptr) continue;
    Learner::Prediction prediction = learner->Predict(estimate.geometry);
    const double sigma = std::hypot(prediction.sigma, kin.doubt,
                                    learner->examples()[0]->record.disturbed ? kDisturbedSigma : 0);
    if (sigma >= best) continue;
    const auto prior_at = [&](const Knowledge& where) {
      return target.PriorFor(estimate.group)
          .law.PlainAt(FeaturesOf(estimate.geometry, where.sheet(), where.launch_us()));
    };
    const Law::Value here = prior_at(target);
    const Law::Value there = prior_at(source);
    estimate.sigma = best = sigma;
    estimate.launch_us = prediction.launch_us * here.launch_us / there.launch_us;
    estimate.time_us = estimate.launch_us + (prediction.time_us - prediction.launch_us) *
                                                (here.time_us - here.launch_us) /
                                                (there.time_us - there.launch_us);
    estimate.basis = kin.basis;
    estimate.reason = ReasonFor(kin, *learner, estimate.group);
    SetEvidence(std::move(prediction.weights), estimate);
  }
  return std::isfinite(best);
}

void Estimator::UsePrior(const Knowledge& target, KernelEstimate& estimate) const {
  const Prior& prior = target.PriorFor(estimate.group);
  const auto features_on = [&](const Knowledge& where) {
    return FeaturesOf(estimate.geometry, where.sheet(), where.launch_us());
  };
  const Law::Value value = prior.law.At(features_on(target));
  estimate.time_us = value.time_us;
  estimate.launch_us = value.launch_us;
  estimate.sigma = prior.sigma;
  if (prior.entry == nullptr) {
    estimate.reason = "the roofline, with no record";
    return;
  }
  const bool own = !prior.entry->device.empty();
  estimate.sigma = own ? std::sqrt(prior.sigma * prior.sigma + value.variance) : prior.sigma;
  estimate.basis = own ? Basis::kDevicePrior : Basis::kOtherDevices;
  estimate.reason = fmt::format("a prior from {} records of {} kernels on {}", prior.entry->records,
                                prior.entry->group, own ? "this device" : "other devices");
  if (own) return;

  // The most alike GPUs in the store show how this very shape misses the prior.
  std::vector<std::pair<double, Target>> donors;
  for (const Target& other : library_.targets) {
    const std::optional<Sheet> sheet = library_.sheet(other);
    if (!sheet || sheet->is_cpu) continue;
    donors.emplace_back(Likeness(target.sheet(), *sheet, estimate.geometry.dtype), other);
  }
  std::ranges::sort(donors, std::greater());
  // The prior counts as a donor that is this alike.
  double weight = 0.5;
  double miss = 0;
  size_t used = 0;
  std::vector<std::pair<const Example*, double>> weights;
  for (const auto& [likeness, other] : donors) {
    const Knowledge& donor = About(other);
    const Learner* learner = donor.LearnerFor(estimate.group);
    if (learner == nullptr) continue;
    const Learner::Prediction prediction = learner->Predict(estimate.geometry);
    const double say = likeness / (1 + std::pow(prediction.sigma / 0.2, 2));
    miss += say * std::log(prediction.time_us / prior.law.PlainAt(features_on(donor)).time_us);
    weight += say;
    for (const auto& [example, share] : prediction.weights)
      weights.emplace_back(example, share * say);
    if (++used == kMostDonors) break;
  }
  if (used == 0) return;
  for (auto& [example, share] : weights) share /= weight;
  SetEvidence(std::move(weights), estimate);
  estimate.time_us *= std::exp(miss / weight);
  estimate.launch_us *= std::exp(miss / weight);
  estimate.reason += fmt::format(", and the records of {} in the store", used);
}

// From the target's own runs, each predicted without its records.
Spread Estimator::ScaleOfTotals(const Knowledge& target) const {
  const std::scoped_lock lock(scales_mutex_);
  if (const auto known = total_scales_.find(target.target()); known != total_scales_.end())
    return known->second;
  std::map<uint64_t, std::vector<std::pair<std::string, const Example*>>> runs;
  for (const auto& [group, examples] : target.groups()) {
    for (const Example* example : examples) {
      if (!example->record.run.empty()) runs[example->Fold()].emplace_back(group, example);
    }
  }
  const std::string key = target.CacheKey("totals");
  if (const std::optional<TotalScale> kept = fits_->FindTotalScale(key);
      kept && IsAboutAsMany(runs.size(), kept->runs))
    return total_scales_[target.target()] = kept->scale;
  // A run's fold is a hash, so the first ones are a fair sample.
  std::vector<double> ratios;
  for (auto& [fold, kernels] : runs) {
    if (runs.size() < 2 || ratios.size() == kMostTestRuns) break;
    // The few dearest are most of the total.
    std::ranges::stable_sort(kernels, std::greater(),
                             [](const auto& each) { return each.second->record.time_us; });
    kernels.resize(std::min<size_t>(kernels.size(), 12));
    std::vector<Share> shares;
    double measured = 0;
    double predicted = 0;
    for (const auto& [group, example] : kernels) {
      const Learner::Prediction prediction =
          target.LearnerFor(group)->Predict(example->geometry, fold);
      shares.push_back({.time_us = prediction.time_us, .sigma = prediction.sigma, .group = group});
      measured += example->record.time_us;
      predicted += prediction.time_us;
    }
    ratios.push_back(std::log(measured / predicted) * predicted / SumSigma(shares));
  }
  const Spread scale = SpreadToCover(ratios, 1.3);
  if (runs.size() >= 2) fits_->Keep(key, TotalScale{scale, runs.size()});
  return total_scales_[target.target()] = scale;
}

Spread Estimator::TotalSigma(const Knowledge& target, const std::vector<Share>& shares) const {
  std::vector<Share> learned;
  std::map<std::string, double> borrowed;
  double total = 0;
  for (const Share& share : shares) {
    total += share.time_us;
    if (share.basis <= Basis::kOwnRecords) {
      learned.push_back(share);
    } else {
      // What is borrowed for a group is wrong in one direction, and on a CPU for all groups.
      borrowed[target.sheet().is_cpu ? "" : share.group] += share.time_us * share.sigma;
    }
  }
  if (total <= 0) return {};
  double variance = 0;
  for (const auto& [group, error] : borrowed) variance += error * error;
  const Spread scale = learned.empty() ? Spread{} : ScaleOfTotals(target);
  // The law has seen the runs that test it, and they are nearer to each other than to a later one.
  constexpr double kFlattery = 1.25;
  const double own = (target.sheet().is_cpu ? kFlattery : 1) * SumSigma(learned);
  return {std::hypot(scale.below * own, std::sqrt(variance)) / total,
          std::hypot(scale.above * own, std::sqrt(variance)) / total};
}

void Estimator::Prepare(const Knowledge& target) const {
  ScaleOfTotals(target);
  for (const Target& other : library_.targets) {
    const std::optional<Kin> kin = KinshipOf(target.target(), other);
    if (!kin || kin->basis > Basis::kOtherThreads) continue;
    const Knowledge& source = About(other);
    for (const auto& [group, examples] : source.groups()) source.LearnerFor(group);
  }
}

}  // namespace costd
