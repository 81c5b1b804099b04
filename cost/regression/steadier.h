#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "costd/v1/bench.pb.h"

namespace costd::regression {

// A shared CPU's speed moves by tens of percent within seconds. This learns how each case's time
// follows the fixed kernels that ran beside it, and takes that out.
class Steadier {
 public:
  explicit Steadier(const std::vector<std::vector<v1::CaseResult>>& runs);

  // Gives it the times that it would have had at the machine's usual speed.
  void Apply(v1::CaseResult& result) const;

 private:
  // In logs, for each of the two kernels.
  struct Response {
    std::array<double, 2> usual;
    std::array<double, 2> slopes;
  };

  std::map<std::string, Response> responses_;
};

}  // namespace costd::regression
