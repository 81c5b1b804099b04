#pragma once

#include <string_view>

#include "costd/v1/plan.pb.h"

namespace costd {

// What a log of Megatron-LM or torchtitan says of its run.
struct TrainingLog {
  // Without a program.
  v1::Workload workload;
  v1::TrainingRun run;
  // The median of its steps, without the first that it shows.
  double step_us = 0;
  // Where the last of them stands.
  int line = 0;
};

bool IsTrainingLog(std::string_view text);
TrainingLog ReadTrainingLog(std::string_view text);

}  // namespace costd
