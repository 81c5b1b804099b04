#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "cost/training/frameworks.h"

namespace costd::parallel {

// What training adds to kernels and collectives that were timed alone. docs/planning.md explains
// each.
struct Constants {
  double products = 0;
  double fp8_products = 0;
  double expert_products = 0;
  double attention = 0;
  double streams = 0;
  double fp8_cast_bytes = 0;
  double block_scales = 0;
  double loss_bytes = 0;
  double accumulation_bytes = 0;
  double update_bytes = 0;
  double host_us = 0;
  double host_wait = 0;
  double expert_host_us = 0;
  double tensor_exchange = 0;
  double tensor_network = 0;
  double context_exchange = 0;
  double expert_exchange = 0;
  double expert_network = 0;
  double data_exchange = 0;
  double rank_us = 0;
  double stage_exchange = 0;
  double unhidden = 0;
  double tensor_unhidden = 0;
  double straggle = 0;
};

struct Constant {
  const char* name;
  double Constants::* member;
  // What it would be with no run.
  double usual;
  // How far its log may lie from that: for all, and on top of that for one framework, for one
  // architecture, and for each year of a framework's releases.
  double sigma;
  double framework_sigma;
  double architecture_sigma = 0;
  double year_sigma = 0;
};

std::span<const Constant> FittedConstants();

// Constants belong to levels of a hierarchy. Each adds to their logs.
struct Level {
  std::string name;
  double weight = 1;
  double Constant::* sigma = nullptr;
  double sigma_scale = 1;
};

// What a run was of, as far as constants and intervals go.
struct Stack {
  // With the framework whose code runs.
  Release release;
  std::string architecture;
  bool fp8 = false;
  bool experts = false;

  // Runs with the same text speak for each other.
  std::string Setting() const;
};

// The constants that were fitted to measured runs, and how far those lay from them.
struct Calibration {
  struct Runs {
    // The span of its releases, or 0 where none had a date.
    double first_year = 0;
    double last_year = 0;
    // On the sigma of a step's log, so that intervals hold 9 in 10.
    double scale = 1;
    // Two plans whose logs differ by this much are in the wrong order one time in four.
    double margin = 0.04;
    std::vector<std::string> settings;
  };

  // By level, and then as FittedConstants.
  std::map<std::string, std::vector<double>, std::less<>> offsets;
  // By framework.
  std::map<std::string, Runs, std::less<>> runs;
  // What a setting with no runs adds to the sigma, without experts and with them.
  double unseen_sigma = 0.2;
  double unseen_experts_sigma = 0.4;

  // That of data/frameworks.json.
  static const Calibration& Builtin();
  std::string ToJson() const;

  std::vector<Level> LevelsOf(const Stack& stack) const;
  Constants ConstantsOf(const Stack& stack) const;
  const Runs& RunsOf(const Framework& framework) const;
  bool HasSeen(const Stack& stack) const;
};

}  // namespace costd::parallel
