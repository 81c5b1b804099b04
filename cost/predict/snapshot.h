#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cost/estimator/estimator.h"
#include "cost/parallel/network.h"
#include "cost/predict/local_devices.h"
#include "cost/predict/observations.h"
#include "cost/predict/serving_observations.h"
#include "cost/predict/training_observations.h"
#include "cost/serving/priors.h"
#include "cost/store/store.h"

namespace costd {

// Gives the priors when they are first needed.
struct PriorsSource {
  std::function<const Priors&()> of_ops = Priors::Builtin;
  std::function<const RunPriors&()> of_runs = RunPriors::Builtin;
  std::function<const serving::Priors&()> of_serving = serving::Priors::Builtin;
};

// The estimator and the devices, for one state of the store.
class Snapshot {
 public:
  // It takes over what an earlier one knew of targets that have not changed.
  Snapshot(Store& store, PriorsSource priors, GpuFinder find_gpu,
           const std::filesystem::path& fits_folder, const Snapshot* earlier);

  // Fits for this CPU, and for the changed targets that the earlier one had been asked about.
  void Prepare() const;

  int64_t revision() const { return summary_.revision; }
  const Estimator& estimator() const { return estimator_; }
  const RunPriors& run_priors() const { return run_priors_(); }
  const serving::Priors& serving_priors() const { return serving_priors_(); }
  Store& store() const { return store_; }
  // The quickest variant of each of costd's kernels that has rivals, by its signature.
  std::map<std::string, std::string> KernelChoices(const Target& target) const {
    return store_.FindFacts(target).variants;
  }
  // For StoredRunsFor to fill in.
  const Lazy<std::vector<ObservedRun>>& observed_runs(const Target& target) const;
  // The same for CorrectServing.
  const Lazy<std::vector<ObservedServingRun>>& observed_serving_runs(const Target& target) const;
  // And for CorrectPlan.
  const Lazy<std::vector<ObservedPlan>>& observed_plans(const Target& target) const;
  // All that have records, of kernels or of collectives.
  std::vector<Target> Targets() const;
  // Those of the cluster with that name, if it has any, and else those of no cluster.
  const parallel::Curves& CurvesOf(const std::string& device,
                                   const std::string& cluster = "") const;
  // Those that users added come first.
  const std::vector<DeviceSpec>& specs() const { return specs_; }

  // Spells a device and an engine as the store does, and fills in their defaults. `new_sheets`
  // count too. It takes any name, as records may be of any device.
  Target Canonical(Target target, const std::vector<DeviceSpec>& new_specs = {}) const;
  // The same for a question, which needs a device and an engine that something is known of.
  const FittedModel& Find(const Target& target) const;
  // An engine's version picks its records, if it has any of its own.
  const FittedModel& Find(const v1::Workload& workload) const;
  bool HasSpec(const Target& canonical) const { return SpecOf(canonical).has_value(); }
  // Tells the targets that a user names. An empty name takes all, and a CPU without its threads any
  // number of them.
  std::function<bool(const Target&)> Filter(const std::string& device,
                                            const std::string& engine) const;

 private:
  std::optional<DeviceSpec> SpecOf(const Target& target) const;

  Store& store_;
  RecordTable& records_;
  std::function<const RunPriors&()> run_priors_;
  std::function<const serving::Priors&()> serving_priors_;
  GpuFinder find_gpu_;
  RecordTable::Summary summary_;
  std::vector<DeviceSpec> specs_;
  Target local_;
  int usable_cores_;
  std::shared_ptr<FitCache> fits_;
  Estimator estimator_;
  std::vector<Target> changed_;
  // By device and cluster.
  std::map<std::pair<std::string, std::string>, Lazy<parallel::Curves>> curves_;
  mutable std::mutex observed_mutex_;
  // By device and engine.
  mutable std::map<std::pair<std::string, std::string>, Lazy<std::vector<ObservedRun>>> observed_;
  mutable std::map<std::pair<std::string, std::string>, Lazy<std::vector<ObservedServingRun>>>
      observed_serving_;
  mutable std::map<std::pair<std::string, std::string>, Lazy<std::vector<ObservedPlan>>>
      observed_plans_;
};

}  // namespace costd
