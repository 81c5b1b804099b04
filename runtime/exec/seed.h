#pragma once

#include "runtime/ir/program.h"

namespace costd {

// Data drawn evenly from the value's seed range. The same name and type give the same data.
Tensor SeededTensor(const Value& value);

}  // namespace costd
