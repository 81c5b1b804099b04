#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cost/predict/plan_job.h"

// Fitting the constants of training frameworks to measured runs.
namespace costd::parallel {

struct Run {
  // Who measured it. A group's runs differ only in their plan.
  std::string source;
  std::string group;
  int fold = 0;
  std::unique_ptr<PlanJob> job;
  EstimatedPlan estimated;
  double time_us = 0;

  const Stack& stack() const { return job->stack(); }
  // With those constants.
  EstimatedPlan Priced(const Constants& constants) const;
};

using Runs = std::vector<const Run*>;

// A run as constants that have not seen it price it.
struct Residual {
  const Run* run = nullptr;
  // The log of predicted over measured.
  double miss = 0;
  double sigma_of_terms = 0;
  // Whether they had runs of its setting.
  bool is_seen = false;
};

// With the usual scales of sigmas.
Calibration FitConstants(const Runs& runs);
Residual ResidualOf(const Run& run, const Calibration& calibration);
// Sets those scales from runs whose groups were left out, and the sigma of unseen settings from
// runs whose sources were.
void SetSigmas(const std::vector<Residual>& by_group, const std::vector<Residual>& by_source,
               Calibration& calibration);

}  // namespace costd::parallel
