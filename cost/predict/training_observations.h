#pragma once

#include <array>
#include <string>
#include <vector>

#include "cost/training/constants.h"

// What the user's own training runs change in a plan's estimate.
namespace costd {

// A plan as its estimate stands before any observation.
struct PlanSummary {
  // Matmuls, attention, other kernels, the host, and the network.
  static constexpr size_t kKinds = 5;

  std::string device;
  std::string engine;
  std::string cluster;
  // The release and the precision.
  std::string settings;
  std::string program_id;
  // Its sizes and all its choices.
  std::string plan;
  double time_us = 0;
  // How much the step grows with each kind of time, in microseconds.
  std::array<double, kKinds> kinds_us{};
  // Of its log: what other plans on the stack share, and the rest.
  double shared_sigma = 0;
  double own_sigma = 0;
};

struct ObservedPlan {
  PlanSummary plan;
  double measured_us = 0;
};

struct PlanCorrection {
  std::array<double, PlanSummary::kKinds> scales{1, 1, 1, 1, 1};
  double sigma_scale = 1;
};

// The scales hold for all plans that differ from this one only in `plan`.
PlanCorrection CorrectPlan(const PlanSummary& plan, const std::vector<ObservedPlan>& observed);
// The measured times of this very plan. `observed` comes newest first.
std::vector<double> RepeatsOf(const PlanSummary& plan, const std::vector<ObservedPlan>& observed);

parallel::Constants Scaled(parallel::Constants constants,
                           const std::array<double, PlanSummary::kKinds>& scales);

}  // namespace costd
