#include "cost/predict/plan_fixes.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "cost/predict/clusters.h"
#include "cost/predict/program_cost.h"
#include "cost/predict/workload.h"
#include "cost/training/risk.h"

namespace costd {
namespace {

constexpr int kUsualLoraRank = 16;
constexpr int64_t kShortestSample = 128;
constexpr double kNearlyFull = 0.9;
// For each device, as in a server with eight of them and 2 TB.
constexpr double kLargestHostBytes = 256e9;

struct Change {
  std::vector<std::string> flags;
  std::function<void(v1::PlanRequest&)> apply;
  bool changes_the_result = false;
};

Change Both(const Change& first, const Change& second) {
  Change both = {first.flags,
                 [=](v1::PlanRequest& request) {
                   first.apply(request);
                   second.apply(request);
                 },
                 first.changes_the_result || second.changes_the_result};
  both.flags.insert(both.flags.end(), second.flags.begin(), second.flags.end());
  return both;
}

Change FullRecomputation() {
  return {{"--only", "recompute=full"},
          [](v1::PlanRequest& to) { to.mutable_only()->set_recompute("full"); }};
}

Change SingleSamples() {
  return {{"--only", "micro_batch=1"},
          [](v1::PlanRequest& to) { to.mutable_only()->set_micro_batch(1); }};
}

class FixFinder {
 public:
  FixFinder(const Snapshot& snapshot, const ProgramSource& source, PlanJob& job)
      : snapshot_(snapshot), source_(source), job_(job), request_(job.request()) {}

  std::vector<v1::PlanFix> Find() && {
    TryPins();
    TryTuning();
    // Pins that keep too many activations then stand in the way of every other change.
    if (fixes_.empty() && LeanerPins()) {
      TryOffload();
      TryTuning();
    }
    TryShorterSamples();
    TryMoreDevices();
    std::ranges::stable_sort(fixes_, {}, [](const v1::PlanFix& fix) {
      return std::pair(fix.changes_the_result(), fix.device_us_per_sample());
    });
    return std::move(fixes_);
  }

 private:
  // Whether it fits then. `share` is how much of a sample one of its samples is.
  bool Try(const Change& own, double share = 1) {
    const Change change = Both(base_, own);
    v1::PlanRequest request = request_;
    change.apply(request);
    try {
      PlanJob job(snapshot_, source_, std::move(request));
      const parallel::EstimatedPlan best = job.Rank(1).plans[0];
      if (!best.fits || (!request_.only().offload() && best.memory.on_host > kLargestHostBytes))
        return false;
      v1::PlanFix& fix = fixes_.emplace_back();
      fix.mutable_flags()->Assign(change.flags.begin(), change.flags.end());
      *fix.mutable_time_us() =
          Around(best.time.total_us(),
                 SigmaOfStep(parallel::Calibration::Builtin(), job.stack(), best.sigma_of_terms));
      fix.set_peak_bytes(std::llround(best.memory.total()));
      fix.set_device_us_per_sample(best.time.total_us() * static_cast<double>(best.plan.devices()) /
                                   static_cast<double>(best.plan.global_batch()) / share);
      fix.set_changes_the_result(change.changes_the_result);
      return true;
    } catch (const Error& error) {
      // The model, the pins or the format do not allow that change.
      if (error.kind() != ErrorKind::kBadInput) throw;
      return false;
    }
  }

  void TryPins() {
    const v1::PlanPins& only = request_.only();
    const Change recompute = FullRecomputation();
    const Change smaller = SingleSamples();
    const bool may_recompute = !only.recompute().empty() && Lowercase(only.recompute()) != "full";
    const bool fits = may_recompute && Try(recompute);
    if (only.micro_batch() > 1 && !Try(smaller) && !fits && may_recompute)
      Try(Both(recompute, smaller));
    if (only.has_zero() && only.zero() < 3 && job_.problem().cluster.devices() > 1)
      Try({{"--only", "zero=3"}, [](v1::PlanRequest& to) { to.mutable_only()->set_zero(3); }});
    if (!job_.problem().pins.base.flash)
      Try({{"--only", "attention=flash"},
           [](v1::PlanRequest& to) { to.mutable_only()->set_attention("flash"); }});
    TryOffload();
  }

  // Whether there are any. All later changes come with them.
  bool LeanerPins() {
    const v1::PlanPins& only = request_.only();
    if (!only.recompute().empty() && Lowercase(only.recompute()) != "full")
      base_ = FullRecomputation();
    if (only.micro_batch() > 1) base_ = Both(base_, SingleSamples());
    return !base_.flags.empty();
  }

  void TryOffload() {
    if (!request_.only().offload())
      Try({{"--only", "offload=1"},
           [](v1::PlanRequest& to) { to.mutable_only()->set_offload(true); }});
  }

  // A cluster of several nodes is not there to fine-tune with less memory.
  void TryTuning() {
    if (job_.problem().cluster.nodes > 1) return;
    const v1::Workload& workload = request_.workload();
    const std::string optimizer = TrainingOf(workload).optimizer;
    const bool has_lora = workload.training().lora_rank() > 0;
    if (!has_lora && (optimizer.empty() || optimizer == "adamw"))
      Try({{"--optimizer", "adamw8bit"},
           [](v1::PlanRequest& to) {
             to.mutable_workload()->mutable_training()->set_optimizer("adamw8bit");
           },
           true});
    const Change lora = {{"--lora", std::to_string(kUsualLoraRank)},
                         [](v1::PlanRequest& to) {
                           to.mutable_workload()->mutable_training()->set_lora_rank(kUsualLoraRank);
                         },
                         true};
    const Change packed = {
        {"--weights", "int4"},
        [](v1::PlanRequest& to) { to.mutable_workload()->set_weight_format("int4"); },
        true};
    if (has_lora) {
      if (workload.weight_format() != "int4") Try(packed);
    } else if (!Try(lora) || static_cast<double>(fixes_.back().peak_bytes()) >
                                 kNearlyFull * job_.problem().cluster.memory_bytes) {
      Try(Both(lora, packed));
    }
  }

  void TryShorterSamples() {
    const auto& dims = request_.workload().dims();
    if (!dims.contains("seq") || job_.problem().cluster.nodes > 1) return;
    for (int64_t length = dims.at("seq") / 2; length >= kShortestSample; length /= 2) {
      const Change shorter = {
          {"--dim", fmt::format("seq={}", length)},
          [=](v1::PlanRequest& to) { (*to.mutable_workload()->mutable_dims())["seq"] = length; },
          true};
      if (Try(shorter, static_cast<double>(length) / static_cast<double>(dims.at("seq")))) return;
    }
  }

  void TryMoreDevices() {
    if (job_.problem().pins.narrows_the_search()) return;
    const std::optional<parallel::LargerCluster> larger = job_.SmallestClusterThatFits();
    if (!larger) return;
    const int64_t devices = larger->nodes * larger->devices_per_node;
    Change more = {{"--gpus", std::to_string(devices)}, [&](v1::PlanRequest& to) {
                     to.mutable_cluster()->set_devices(static_cast<int>(devices));
                     to.mutable_workload()->set_engine(job_.engine().name);
                     to.set_global_batch(larger->global_batch);
                   }};
    v1::PlanRequest typed = request_;
    typed.mutable_cluster()->set_devices(static_cast<int>(devices));
    if (&EngineOf(typed) != &job_.engine())
      more.flags.insert(more.flags.end(), {"--engine", std::string(job_.engine().name)});
    if (larger->global_batch != request_.global_batch())
      more.flags.insert(more.flags.end(), {"--global-batch", std::to_string(larger->global_batch)});
    Try(more);
  }

  const Snapshot& snapshot_;
  const ProgramSource& source_;
  PlanJob& job_;
  const v1::PlanRequest& request_;
  Change base_ = {{}, [](v1::PlanRequest&) {}};
  std::vector<v1::PlanFix> fixes_;
};

}  // namespace

std::vector<v1::PlanFix> FixesFor(const Snapshot& snapshot, const ProgramSource& source,
                                  PlanJob& job) {
  return FixFinder(snapshot, source, job).Find();
}

std::string FixesText(const std::vector<v1::PlanFix>& fixes) {
  std::vector<std::string> texts;
  for (const v1::PlanFix& fix : fixes) {
    texts.push_back(
        fmt::format("{} ({} a step, in {})", Join({fix.flags().begin(), fix.flags().end()}, " "),
                    FormatMicroseconds(fix.time_us().value()), FormatBytes(fix.peak_bytes())));
  }
  return Join(texts, "; or with ");
}

}  // namespace costd
