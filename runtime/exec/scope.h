#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/ir/tensor.h"

namespace costd {

// What outlasts a run. Executables that are loaded in one scope share its variables' memory, so
// change a variable's contents in place. That memory is the back end's.
struct Scope {
  std::map<std::string, Tensor> variables;
  // Random ops draw other numbers when this changes.
  uint64_t run_number = 0;
};

}  // namespace costd
