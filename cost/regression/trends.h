#pragma once

#include <ankerl/unordered_dense.h>

#include <string>
#include <vector>

#include "costd/v1/bench.pb.h"

namespace costd::regression {

// Gathers each case's times over a series of runs, and finds where they changed.
class Trends {
 public:
  // Runs must come in order.
  void Add(int run, const v1::CaseResult& result);
  // Fills in a history that has its runs, with the cases that have `filter` in their names.
  void Write(const std::string& filter, double threshold, bool include_times,
             v1::History& history) const;

 private:
  struct Series {
    std::vector<int> runs;
    std::vector<double> logs;
  };

  std::vector<double> MachineMoves(size_t runs, double least_step) const;

  ankerl::unordered_dense::map<std::string, Series> cases_;
};

}  // namespace costd::regression
