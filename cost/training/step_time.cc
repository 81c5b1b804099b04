#include "cost/training/step_time.h"

#include <algorithm>
#include <cmath>

namespace costd::parallel {

StepTime::StepTime(const ShardedModel& model, const Plan& plan, const Stages& stages,
                   const Platform& platform)
    : plan_(plan), chunks_(plan.chunks()), spent_(plan.pp) {
  PassTimes times(model, plan, platform);
  for (const bool backward : {false, true}) {
    for (int64_t chunk = 0; chunk < plan.chunks(); ++chunk) {
      Spent spent;
      double replicas_us = 0;
      for (size_t at = stages.begin(chunk); at < stages.end(chunk); ++at) {
        spent += times.OfPart(at, backward);
        replicas_us += times.ReplicasUs(at, backward);
      }
      spent.communication_us += times.Unhidden(replicas_us, spent.compute_us);
      // A stage waits for what it sends.
      if (const int64_t link = backward ? chunk - 1 : chunk; link >= 0 && link + 1 < plan.chunks())
        spent.communication_us +=
            times.SendUs(link, model.parts[stages.end(link) - 1].handed_bytes);
      (backward ? chunks_[chunk].backward_us : chunks_[chunk].forward_us) = spent.total_us();
      spent_[chunk % plan.pp] += spent;
    }
  }
  const auto interleave = static_cast<double>(plan.interleave);
  for (int64_t stage = 0; stage < plan.pp; ++stage) {
    const Weights& weights = stages.weights(stage);
    const bool at_an_end = stage == 0 || stage + 1 == plan.pp;
    const double latency_us = times.EachTensorUs(plan.interleave * stages.layers()[stage]);
    endings_.push_back({times.Unhidden(times.ReduceUs(weights) + latency_us,
                                       interleave * chunks_[stage].backward_us) +
                            times.TieUs(at_an_end ? stages.tied_parameters() : 0),
                        times.UpdateUs(weights),
                        times.Unhidden(times.GatherUs(weights) + (plan.zero > 0 ? latency_us : 0),
                                       interleave * chunks_[stage].forward_us)});
  }
  is_analytic_ = times.is_analytic();
}

double StepTime::BusyUs(int64_t stage) const {
  return static_cast<double>(plan_.micro_batches) * spent_[stage].total_us();
}

double StepTime::LeastUs() const {
  double least_us = 0;
  double before_us = 0;
  for (int64_t stage = 0; stage < plan_.pp; ++stage) {
    least_us = std::max(least_us, before_us + BusyUs(stage));
    before_us += chunks_[stage].forward_us + chunks_[stage].backward_us;
  }
  return least_us + endings_[0].reduce_us + endings_[0].update_us + endings_[0].gather_us;
}

StepTime::Split StepTime::Play(const PassObserver& observe) const {
  const std::vector<double> ends_us = PlayPipeline(plan_, chunks_, observe);
  double reduced_us = 0;
  double after_us = 0;
  int64_t busiest = 0;
  for (int64_t stage = 0; stage < plan_.pp; ++stage) {
    reduced_us = std::max(reduced_us, ends_us[stage] + endings_[stage].reduce_us);
    after_us = std::max(after_us, endings_[stage].update_us + endings_[stage].gather_us);
    if (BusyUs(stage) > BusyUs(busiest)) busiest = stage;
  }
  const Ending& ending = endings_[busiest];
  const auto passes = static_cast<double>(plan_.micro_batches);
  const Spent& spent = spent_[busiest];
  Split split{
      .compute_us = passes * spent.compute_us + ending.update_us,
      .communication_us = passes * spent.communication_us + ending.reduce_us + ending.gather_us,
      .host_us = passes * spent.host_us,
      .update_us = ending.update_us};
  if (plan_.pp > 1) split.bubble_us = std::max(reduced_us + after_us - split.total_us(), 0.0);
  return split;
}

}  // namespace costd::parallel
