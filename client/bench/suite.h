#pragma once

#include <optional>
#include <string>
#include <vector>

#include "costd/v1/bench.pb.h"
#include "costd/v1/program.pb.h"

// docs/nightly.md has the format.
namespace costd::bench {

struct Case {
  std::string name;
  // As a command takes it. Empty for an op, which has a program.
  std::string model;
  v1::Program program;
  // All but the program.
  v1::Workload workload;
  double budget_seconds = 0;
  std::optional<v1::StaticCase> static_case;
};

struct Suite {
  std::string name;
  int rounds = 0;
  std::string device;
  std::vector<Case> cases;
  // Equal for suites that time the same things in the same way.
  std::string digest;
};

// What takes the place of a suite's own settings, where it is given.
struct Overrides {
  int rounds = 0;
  double budget_seconds = 0;
  int threads = 0;
  std::string device;
};

// A file, or one of the names smoke, ops and models.
Suite LoadSuite(const std::string& name, const Overrides& overrides);

}  // namespace costd::bench
