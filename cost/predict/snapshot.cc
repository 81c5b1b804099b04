#include "cost/predict/snapshot.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "cost/engines/engines.h"
#include "kernels/cpu/host.h"

namespace costd {
namespace {

std::vector<DeviceSpec> AllSpecs(const RecordTable::Summary& summary) {
  std::vector<DeviceSpec> specs;
  for (const std::string& json : summary.specs) specs.push_back(ReadSpecs(json).at(0));
  for (const DeviceSpec& spec : BuiltinSpecs()) {
    if (std::ranges::count(specs, spec.id, &DeviceSpec::id) == 0) specs.push_back(spec);
  }
  return specs;
}

// On a CPU each engine has its own kernels, and a framework's records hold its overhead too.
// costd's own records show what the machine can do.
bool TeachesOnCpu(const std::string& from, const std::string& to) {
  const Engine::Facts& teacher = EngineNamed(from).facts();
  return from == to || teacher.is_own ||
         (!teacher.family.empty() && teacher.family == EngineNamed(to).facts().family);
}

int64_t NewestRecordOf(const Target& target, const RecordTable::Summary& summary) {
  const auto entry = std::ranges::find(summary.targets, target, &std::pair<Target, int64_t>::first);
  return entry == summary.targets.end() ? 0 : entry->second;
}

}  // namespace

Snapshot::Snapshot(Store& store, PriorsSource priors, GpuFinder find_gpu,
                   const std::filesystem::path& fits_folder, const Snapshot* earlier)
    : store_(store),
      records_(store.records()),
      run_priors_(std::move(priors.of_runs)),
      serving_priors_(std::move(priors.of_serving)),
      find_gpu_(std::move(find_gpu)),
      summary_(records_.Summarize()),
      specs_(AllSpecs(summary_)),
      local_(LocalTarget(0)),
      usable_cores_(cpu::UsableCores()),
      // What was tuned on records that have since been removed must not outlive them.
      fits_(earlier != nullptr && earlier->summary_.prunes == summary_.prunes
                ? earlier->fits_
                : std::make_shared<FitCache>(fits_folder,
                                             fmt::format("{} {}", COSTD_VERSION, summary_.prunes))),
      estimator_(
          {.targets = Targets(),
           .records = std::bind_front(&RecordTable::ReadNewest, &records_),
           .spec = [this](const Target& target) { return SpecOf(target); },
           .priors = std::move(priors.of_ops),
           .launch_us = [](const std::string& engine,
                           const DeviceSpec& spec) { return LaunchUs(EngineNamed(engine), spec); },
           .teaches_on_cpu = TeachesOnCpu},
          fits_) {
  for (const auto& [target, newest] : summary_.targets) {
    if (target.engine == kCollectivesEngine)
      curves_.try_emplace({target.device, ClusterNameOf(target)});
  }
  if (earlier == nullptr) return;
  changed_ = estimator_.Inherit(earlier->estimator_, [&](const FittedModel& known) {
    const int64_t newest = NewestRecordOf(known.target(), summary_);
    // One with no records is quickly made again, and clients can name any number of them.
    return newest != 0 && newest == NewestRecordOf(known.target(), earlier->summary_) &&
           summary_.prunes == earlier->summary_.prunes &&
           SpecOf(known.target()) == earlier->SpecOf(known.target());
  });
}

std::vector<Target> Snapshot::Targets() const {
  std::vector<Target> targets;
  for (const auto& [target, newest] : summary_.targets) targets.push_back(target);
  return targets;
}

const parallel::Curves& Snapshot::CurvesOf(const std::string& device,
                                           const std::string& cluster) const {
  static const parallel::Curves none;
  const auto entry = curves_.find({device, cluster});
  if (entry == curves_.end()) return cluster.empty() ? none : CurvesOf(device);
  return entry->second.Get([&] {
    return parallel::CurvesFrom([&](const RecordSink& use) {
      for (const Target& target : Targets()) {
        if (target.device == device && target.engine == kCollectivesEngine &&
            ClusterNameOf(target) == cluster)
          records_.ReadNewest(target, use);
      }
    });
  });
}

void Snapshot::Prepare() const {
  estimator_.Prepare(Find(Target{}));
  for (const Target& stored : estimator_.targets()) {
    const auto stands_for_it = [&](const Target& asked) {
      return asked == stored || asked == Target{stored.device, stored.threads, stored.engine};
    };
    if (std::ranges::any_of(changed_, stands_for_it)) estimator_.Prepare(estimator_.About(stored));
  }
}

// A CPU's limits are those measured at the nearest thread count.
std::optional<DeviceSpec> Snapshot::SpecOf(const Target& target) const {
  const Device device = DeviceOf(target.device);
  if (!device.is_cpu()) {
    const DeviceSpec* spec = FindSpec(specs_, target.device);
    return spec == nullptr ? std::nullopt : std::optional(*spec);
  }
  const bool is_local = device.IsSameCpu(DeviceOf(local_.device));
  const int most_cores = is_local ? usable_cores_ : std::numeric_limits<int>::max();
  const double cores = std::min(target.threads, most_cores);
  DeviceSpec spec = NominalCpuSpec(target.device, static_cast<int>(cores));
  if (is_local) {
    spec.cache_bytes = static_cast<double>(cpu::CacheBytes());
    spec.memory_bytes = static_cast<double>(cpu::TotalMemoryBytes());
  }
  double nearest = INFINITY;
  for (const auto& [where, roofline] : summary_.rooflines) {
    const double ratio = cores / std::min(where.threads, most_cores);
    if (!device.IsSameCpu(DeviceOf(where.device)) || std::abs(std::log(ratio)) >= nearest) continue;
    nearest = std::abs(std::log(ratio));
    const double scale = ratio / 1000;
    spec.tflops = {{"f32", scale * roofline.f32_gflops()},
                   {"f64", scale * roofline.f32_gflops() / 2},
                   {"i8", scale * roofline.i8_gflops()}};
    if (roofline.has_bf16_gflops()) spec.tflops["bf16"] = scale * roofline.bf16_gflops();
    spec.gb_per_s.clear();
    for (const v1::Bandwidth& each : roofline.bandwidths()) {
      const auto bytes = static_cast<double>(each.working_set_bytes());
      // Cores share the way to memory.
      spec.gb_per_s[bytes] =
          each.gb_per_s() * (bytes > spec.cache_bytes ? std::sqrt(ratio) : ratio);
    }
  }
  return spec;
}

Target Snapshot::Canonical(Target target, const std::vector<DeviceSpec>& new_specs) const {
  if (target.device.empty() || Lowercase(target.device) == "cpu")
    target.device = target.threads == 0 ? local_.device : LocalTarget(target.threads).device;
  target.threads = DeviceOf(target.device).threads;
  const bool is_cpu = target.threads > 0;
  if (!is_cpu) {
    const DeviceSpec* spec = FindSpec(new_specs, target.device);
    // Records that were stored before their device had a spec stay under the name that they have.
    const bool is_stored =
        std::ranges::count(estimator_.targets(), Lowercase(target.device), &Target::device) > 0;
    if (spec == nullptr && !is_stored) spec = FindSpec(specs_, target.device);
    target.device = spec != nullptr ? spec->id : Lowercase(target.device);
  }
  target.engine =
      target.engine.empty() ? (is_cpu ? "costd" : "pytorch") : CanonicalEngine(target.engine);
  return target;
}

const FittedModel& Snapshot::Find(const Target& target) const {
  Target wanted = Canonical(target);
  if (GpuNumber(target.device)) {
    wanted = find_gpu_(target.device);
    if (!target.engine.empty() && CanonicalEngine(target.engine) != wanted.engine)
      wanted = {wanted.device, 0, CanonicalEngine(target.engine)};
  }
  const std::vector<Target>& stored = estimator_.targets();
  if (wanted.threads == 0 && FindSpec(specs_, wanted.device) == nullptr &&
      std::ranges::count(stored, wanted.device, &Target::device) == 0) {
    Fail(ErrorKind::kNotFound,
         "the device '{}' has no spec and no records; `costctl devices` lists those that have, "
         "and `costctl import` adds one",
         GpuNumber(target.device) ? wanted.device : target.device);
  }
  if (!IsListedEngine(wanted.engine) && wanted.engine != kCollectivesEngine &&
      std::ranges::count(stored, wanted.engine, &Target::engine) == 0) {
    Fail(ErrorKind::kNotFound, "the engine '{}' is unknown and has no records; use one of {}",
         target.engine, ListedEngines());
  }
  if (wanted.engine == "costd" && wanted.engine_version.empty() &&
      DeviceOf(wanted.device).IsSameCpu(DeviceOf(local_.device)))
    wanted.engine_version = local_.engine_version;
  return estimator_.About(wanted);
}

const FittedModel& Snapshot::Find(const v1::Workload& workload) const {
  const FittedModel& newest =
      Find(Target{workload.device(), workload.threads(), workload.engine()});
  Target own = newest.target();
  own.engine_version = workload.engine_version();
  const bool has_records =
      !own.engine_version.empty() && std::ranges::count(estimator_.targets(), own) > 0;
  return has_records ? estimator_.About(own) : newest;
}

const Lazy<std::vector<ObservedRun>>& Snapshot::observed_runs(const Target& target) const {
  const std::scoped_lock lock(observed_mutex_);
  return observed_[{target.device, target.engine}];
}

const Lazy<std::vector<ObservedPlan>>& Snapshot::observed_plans(const Target& target) const {
  const std::scoped_lock lock(observed_mutex_);
  return observed_plans_[{target.device, target.engine}];
}

const Lazy<std::vector<ObservedServingRun>>& Snapshot::observed_serving_runs(
    const Target& target) const {
  const std::scoped_lock lock(observed_mutex_);
  return observed_serving_[{target.device, target.engine}];
}

std::function<bool(const Target&)> Snapshot::Filter(const std::string& device,
                                                    const std::string& engine) const {
  return [=, wanted = Canonical({device, 0, engine})](const Target& target) {
    const Device stored = DeviceOf(target.device);
    const bool on_device =
        device.empty() || target.device == wanted.device ||
        (stored.is_cpu() && device == stored.hardware) ||
        (Lowercase(device) == "cpu" && stored.IsSameCpu(DeviceOf(wanted.device)));
    return on_device && (engine.empty() || target.engine == wanted.engine);
  };
}

}  // namespace costd
