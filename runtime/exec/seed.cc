#include "runtime/exec/seed.h"

#include <array>

#include "base/hash.h"
#include "runtime/ir/convert.h"

namespace costd {

Tensor SeededTensor(const Value& value) {
  Tensor tensor(value.type);
  uint64_t state = SeedFrom(value.name);
  const double low = value.seed.low;
  const double step = (value.seed.high - low) * 0x1p-32;
  VisitDType(value.type.dtype, [&]<typename T>(T) {
    // Knuth's MMIX generator: billions of draws must take seconds, and quality hardly matters.
    for (T& element : tensor.As<T>()) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      element = Convert<T>(low + step * static_cast<uint32_t>(state >> 32U));
    }
  });
  return tensor;
}

uint64_t SeedOfRun(uint64_t key, uint64_t run_number) {
  const std::array parts = {key, run_number};
  return SeedFrom({reinterpret_cast<const char*>(parts.data()), sizeof(parts)});
}

}  // namespace costd
