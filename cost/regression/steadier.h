#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "cost/regression/run_levels.h"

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

// The levels of runs that a Steadier has been applied to. A CPU flips between states, in which
// times follow no one line and scatter unequally. So each round is held against the rounds that met
// the most alike speeds, and counts by how well those agree.
std::vector<RunLevels> LevelsByLikeRounds(const std::vector<std::vector<v1::CaseResult>>& runs);

}  // namespace costd::regression
