#pragma once

#include <set>

#include "tests/support/programs.h"

// A case for every op that has a gradient.
namespace costd::gradients {

// Inputs lie on a grid, and so are this far from each other and half as far from any kink.
inline constexpr double kGrid = 1.0 / 64;

// An input of a case: floats between `low` and `high`, or else constant integers.
struct Operand {
  Shape shape;
  double low = -2;
  double high = 2;
  Ints integers;
  DType dtype = DType::kI64;
};

struct Case {
  std::string op;
  std::vector<Operand> operands;
  Attributes attrs;
};

std::vector<Case> AllCases();

// The op, and the gradient of the sum of its result times `dy`.
struct Experiment {
  explicit Experiment(const Case& tested);

  std::vector<std::string> names;
  std::map<std::string, Tensor> inputs;
  Floats dy;
  Program source;
  Program forward;
  std::set<std::string> forward_ops;
};

}  // namespace costd::gradients
