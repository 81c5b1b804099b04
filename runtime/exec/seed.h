#pragma once

#include "runtime/ir/program.h"

namespace costd {

// Data drawn evenly from the value's seed range. The same name and type give the same data.
Tensor SeededTensor(const Value& value);

// What a random op draws from, given its key.
uint64_t SeedOfRun(uint64_t key, uint64_t run_number);

}  // namespace costd
