#pragma once

#include <string>

#include "runtime/ir/program.h"

namespace costd {

struct TrainingOptions {
  // "sgd", "momentum", "adamw", "adamw8bit", "none", or empty for the program's default.
  std::string optimizer;
  double learning_rate = 0;
};

// Turns an imported model into one training step, whose one output is the loss. Its weights become
// variables. A program that takes gradients already is left as it is, with a notice.
void AddTrainingStep(Program& program, const TrainingOptions& options);

}  // namespace costd
