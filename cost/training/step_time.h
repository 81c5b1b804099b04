#pragma once

#include <vector>

#include "cost/training/pass_times.h"
#include "cost/training/schedule.h"
#include "cost/training/stages.h"

namespace costd::parallel {

// The time of one optimizer step: the passes of all micro-batches, the exchange of gradients, and
// the update.
class StepTime {
 public:
  // The busiest stage's.
  struct Split {
    double compute_us = 0;
    double communication_us = 0;
    double bubble_us = 0;
    // These two are parts of the compute.
    double host_us = 0;
    double update_us = 0;

    double total_us() const { return compute_us + communication_us + bubble_us; }
  };

  // What a stage does after its last pass. All wait for each other before they update, since
  // gradients are clipped by their common norm.
  struct Ending {
    double reduce_us = 0;
    double update_us = 0;
    double gather_us = 0;
  };

  StepTime(const ShardedModel& model, const Plan& plan, const Stages& stages,
           const Platform& platform);

  // What Play gives is no less, and takes far longer to find.
  double LeastUs() const;
  Split Play(const PassObserver& observe = {}) const;
  const std::vector<Ending>& endings() const { return endings_; }
  // Whether any collective of it has no measured curve.
  bool is_analytic() const { return is_analytic_; }

 private:
  double BusyUs(int64_t stage) const;

  Plan plan_;
  std::vector<ChunkTimes> chunks_;
  // By stage, for one micro-batch.
  std::vector<Spent> spent_;
  std::vector<Ending> endings_;
  bool is_analytic_ = false;
};

}  // namespace costd::parallel
