#pragma once

#include <string>
#include <vector>

namespace costd {

struct ApiMethod {
  std::string name;
  // Whether sending it twice does no harm.
  bool is_repeatable = false;
};

// Those of costd.v1.CostService, as its .proto file has them.
std::vector<ApiMethod> ApiMethods();

}  // namespace costd
