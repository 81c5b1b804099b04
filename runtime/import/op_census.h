#pragma once

#include <map>
#include <string>

namespace costd {

// Gathers the ops that costd lacks, so that one error names them all.
class OpCensus {
 public:
  void Count(const std::string& op);
  void RequireAllSupported() const;

 private:
  std::map<std::string, int> unsupported_;
};

}  // namespace costd
