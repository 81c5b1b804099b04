#pragma once

#include <functional>
#include <string>

#include "client/bench/checkouts.h"

namespace costd::bench {

struct BisectOptions {
  std::string range;
  // A shell command that prints Google Benchmark's JSON, a costd report, or a time as its last
  // line. If it prints none of those, its own time counts.
  std::string run;
  // Default: the one that is most surely slower.
  std::string case_name;
  double threshold = 0;
  std::function<void(const std::string&)> tell;
};

v1::Bisection Bisect(Checkouts& checkouts, const BisectOptions& options);

}  // namespace costd::bench
